from tests.support.pages import text_of


def test_the_demo_shows_six_bots_and_leaves_the_users_folders_alone(hermes, hermarium, tmp_path):
    hermes.turn(hermes.session(), "my private words", "yes")
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    hermarium.variables |= {"TMPDIR": str(scratch), "STATE_DB": str(hermes.home / "state.db")}
    with hermarium.serving("demo") as client:
        bots = client.get("/api/bots").json()
        assert [(bot["errors"], bot["messages"] > 50) for bot in bots] == [([], True)] * 6
        assert client.get("/api/search?q=private").json() == []
        relations = {session["relation"] for session in client.get("/api/sessions?all=1").json()}
        assert relations == {None, "reset", "branch", "subagent", "continuation"}
        listed = text_of(client.get("/apps/bots"))
        for alert in (
            "“Backup check” has been failing",
            "Piccolo changed MEMORY.md",
            "Forge spent",
            "Ledger is usually busy",
        ):
            assert alert in listed
        assert "At the word of Rui" in text_of(client.get("/apps/bots/b-piccolo/memory"))
        assert len(client.get("/api/jobs").json()) == 5
    assert not hermarium.folder.exists()
    assert list(scratch.iterdir()) == []
