from tests.support.commands import eventually


def test_a_server_imports_in_the_background_and_then_follows_changes(hermes, profile, hermarium):
    session = hermes.session()
    hermes.turn(session, "Before the start", "Noted.")
    with hermarium.serving() as server:
        eventually(lambda: server.get("/api/search", params={"q": "before"}).json())
        hermes.turn(session, "While it runs", "Noted.")
        eventually(lambda: server.get("/api/search", params={"q": "runs"}).json())
        piccolo = profile("piccolo")
        piccolo.turn(piccolo.session(), "A new bot", "Hello.")
        [hit] = eventually(lambda: server.get("/api/search", params={"q": "hello"}).json())
        assert hit["bot"] == "b-piccolo"
        assert server.get("/api/search", params={"q": "noted"}).json() == hermarium.json("search", "noted")
