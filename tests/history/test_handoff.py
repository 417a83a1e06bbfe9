"""Picking a conversation out, and handing it to another agent."""

KEY = "ghp_" + "A1b2C3d4" * 4


def test_markdown_has_the_whole_conversation_with_its_tools_and_no_secret(hermes, hermarium):
    first = hermes.session(title=f"Deploy {KEY}")
    tool = ("terminal", {"command": "ls", "password": "hunter"}, f"```\n{KEY}")
    hermes.turn(first, f"Use {KEY}\n## Default, today\x1b[2J", "Done.", [tool])
    last = hermes.compress(first, "A summary.", rotate=True)
    hermes.turn(last, "Go on", "Going.")
    hermes.turn(last, "A mistake", "Oops.")
    hermes.undo(last)
    text = hermarium.run("show", last, "--markdown").stdout
    assert [line.split(",")[0] for line in text.splitlines() if line.startswith("## ")] == [
        f"## {name}" for name in ("User", "Default", "Default", "User", "Default")
    ]
    assert 'Tool call: terminal\n\n```\n{"command":"ls","password":"[REDACTED]"}\n```' in text
    assert "````\n```\n[REDACTED]\n````" in text
    assert not any(part in text for part in ("ghp_", "mistake", "summary", "\x1b"))


def test_sessions_are_listed_by_the_days_on_which_they_spoke_and_by_channel(hermes, hermarium):
    def listed(*options):
        return sorted(session["id"] for session in hermarium.json("sessions", *options))

    hermes.turn(hermes.session("telegram", chat=("1", "Ada"), id="chat"), "Monday", "Yes.")
    hermes.now += 86_400
    for source in ("cli", "cron"):
        hermes.turn(hermes.session(source, id=source), "Tuesday", "Yes.")
    hermes.now += 86_400
    hermes.turn("chat", "Wednesday", "Yes.")
    assert listed("--since", "2026-06-23", "--until", "2026-06-23") == ["cli"]
    assert listed("--until", "2026-06-22") == listed("--channel", "telegram") == ["chat"]
    assert listed("--channel", "cron", "--since", "2026-06-23") == ["cron"]
