KEY = "sk-" + "Ab1" * 12


def test_secrets_are_listed_masked_with_the_ids_that_forget_takes(hermes, hermarium):
    session = hermes.session()
    hermes.turn(
        session, f"Use {KEY}. The password is hunter2", "Done.", [("terminal", {"command": f"K={KEY}\nls"}, "ok")]
    )
    found = hermarium.json("secrets")
    assert [(each["kind"], each["masked"], [place["part"] for place in each["places"]]) for each in found] == [
        ("API key", "sk-A…", ["text", "terminal call"]),
        ("password", "…", ["text"]),
    ]
    assert not any(secret in hermarium.run("secrets").stdout for secret in (KEY, "hunter2"))
    for place in found[0]["places"]:
        hermarium.run("forget", "--message", place["message"], "--confirm")
    assert hermarium.json("secrets") == []
