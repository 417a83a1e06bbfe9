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


class Following:
    """Syncs as a server does, and counts how often all sessions are listed."""

    def __init__(self, vault):
        self.vault, self.sources = vault, harnesses.discover(vault.settings)
        sync(vault)
        sync(vault, sources=self.sources, audit="any session")

    def surveys_after(self, change):
        change()
        [source] = self.sources
        with mock.patch.object(source, "survey", wraps=source.survey) as survey:
            assert sync(self.vault, sources=self.sources, audit=None).errors == []
        return survey.call_count

    def shown(self, session):
        with self.vault.read(OWNER) as view:
            return show_session(view, session)


def test_a_change_to_a_session_in_use_is_taken_without_listing_the_others(hermes, vault):
    old, busy = hermes.session(title="Old"), hermes.session()
    hermes.turn(old, "Long ago", "Yes.")
    chatter(hermes, busy, 30)
    following = Following(vault)
    surveys_after, shown = following.surveys_after, following.shown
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


def test_sessions_that_come_and_go_are_taken_without_listing_the_others(hermes, vault):
    chat = ("1001", "Rafa")
    doomed, parent, talk = hermes.session(), hermes.session(), hermes.session("telegram", chat=chat)
    for session in (doomed, parent, talk):
        chatter(hermes, session, 6)
    chatter(hermes, hermes.session(), 30)
    following, new = Following(vault), {}

    def reset():
        hermes.end(talk, "session_reset")
        new["reset"] = hermes.session("telegram", chat=chat)
        hermes.turn(new["reset"], "A fresh start", "Hello.")

    def rotate():
        new["continuation"] = hermes.compress(parent, "So far", tail=4, rotate=True)

    for change in (reset, rotate, lambda: hermes.prune(doomed)):
        assert following.surveys_after(change) == 0
    after_reset, continued = map(following.shown, new.values())
    assert (after_reset.parent, after_reset.relation) == (talk, "reset")
    assert [each.text for each in after_reset.messages] == ["A fresh start", "Hello."]
    assert (continued.parent, continued.relation) == (parent, "continuation")
    assert [each.role for each in continued.messages] == ["notice"]
    assert following.shown(doomed).gone
    assert sync(vault).sessions == 0
