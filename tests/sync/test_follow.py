from unittest import mock

from hermarium import harnesses
from hermarium.history.sessions import show_session
from hermarium.sync import sync
from hermarium.vault import OWNER
from tests.support.commands import eventually
from tests.support.homes import chatter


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


def test_a_change_to_a_session_in_use_is_taken_without_listing_the_others(hermes, vault):
    old, busy = hermes.session(title="Old"), hermes.session()
    hermes.turn(old, "Long ago", "Yes.")
    chatter(hermes, busy, 30)
    [source] = sources = harnesses.discover(vault.settings)

    def surveys_after(change):
        change()
        with mock.patch.object(source, "survey", wraps=source.survey) as survey:
            assert sync(vault, sources=sources, audit=None).errors == []
        return survey.call_count

    def shown(session):
        with vault.read(OWNER) as view:
            return show_session(view, session)

    sync(vault, sources=sources)
    assert surveys_after(lambda: hermes.turn(busy, "One more", "Noted.")) == 0
    assert surveys_after(lambda: hermes.undo(busy)) == 0
    assert [(each.text, each.state) for each in shown(busy).messages[-2:]] == [
        ("One more", "undone"),
        ("Noted.", "undone"),
    ]
    assert surveys_after(lambda: hermes.update(old, title="Renamed")) == 1
    assert shown(old).title == "Renamed"

    hermes.update(old, title="Renamed beside a turn")
    assert surveys_after(lambda: hermes.turn(busy, "Again", "Yes.")) == 0
    sync(vault)
    assert (shown(old).title, shown(old).gone) == ("Renamed beside a turn", False)
