"""A better parser mends what an older one misread, from the vault alone."""

import shutil
from contextlib import contextmanager
from unittest import mock

from hermarium.harnesses.hermes.parser import HermesParser
from tests.remote.conftest import hub, push, pusher  # noqa: F401
from tests.support.agents import save
from tests.support.commands import Hermarium
from tests.support.homes import chatter

WRAPPED = '[Replying to: "The lease"]\n\nSign it'


@contextmanager
def an_older_parser():
    """It knows no wrapper, and takes no two rows for the same."""
    parse = HermesParser.parse

    def naively(self, row, following):
        parsed = parse(self, row, following)
        for said in parsed.says:
            said.message.text, said.message.reply_to, said.identity = row.content or "", None, f"row {row.number}"
        return parsed

    with mock.patch.object(HermesParser, "parse", naively), mock.patch.object(HermesParser, "VERSION", 0):
        yield


def a_misread_history(hermes):
    hermes.turn(session := hermes.session("telegram"), WRAPPED, "Signed.")
    said = ["Sign it", "Signed.", *chatter(hermes, session, 3)]
    hermes.compress(session, "Summary", head=2)
    return session, said


def test_a_new_version_mends_the_history_without_its_source_and_every_old_id_resolves(hermes, hermarium):
    session, said = a_misread_history(hermes)
    with an_older_parser():
        before = hermarium.json("show", session)["messages"]
    assert (before[0]["text"], len(before)) == (WRAPPED, len(said) + 7)
    hermes.close()
    shutil.rmtree(hermes.home)

    assert hermarium.said(session) == said
    assert hermarium.json("show", session)["messages"][0]["id"] == before[0]["id"]
    assert hermarium.json("forget", "--message", before[-1]["id"], "--confirm")["messages"] == 1
    hermarium.run("check", "--rebuild")
    assert hermarium.said(session) == said[:-1]


def test_a_server_is_mended_too(hermes, hermarium, hub):  # noqa: F811
    session, said = a_misread_history(hermes)
    with an_older_parser():
        hermarium.run("sync")
    with hub.serving() as server:
        with an_older_parser():
            push(hermarium, server, pusher(hub))
        push(hermarium, server)
    assert hub.json("show", session)["messages"] == hermarium.json("show", session)["messages"]
    assert hub.said(session) == said


def test_new_keys_for_a_generic_source_are_applied_to_what_was_read(hermarium, home):
    save(home / "logs/a.json", {"id": "a", "messages": [{"role": "user", "text": "Short", "whole": "The whole of it"}]})
    for key, expected in (("text", "Short"), ("whole", "The whole of it")):
        hermarium.configure(sources={"generic": [{"name": "scribe", "path": home / "logs", "text_key": key}]})
        assert hermarium.said("a") == [expected]
        (home / "logs/a.json").unlink(missing_ok=True)


def test_two_vaults_give_one_message_one_id_although_only_one_saw_it_before_a_retry(hermes, hermarium, tmp_path):
    chatter(hermes, session := hermes.session("telegram"), 3)
    hermarium.run("sync")
    hermes.retry(session, "Another answer")
    early, late = (each.json("show", session)["messages"] for each in (hermarium, Hermarium(tmp_path / "late")))
    assert [each["id"] for each in early if each["state"] == "kept"] == [each["id"] for each in late]


def test_a_reply_stamped_hours_ahead_hides_no_later_repeat(hermes, hermarium):
    hermes.row(session := hermes.session(), "user", "Hello")
    hermes.row(session, "assistant", "Hi.", timestamp=hermes.now + 3 * 3600)
    for _ in range(3):
        hermes.now += 1800
        hermes.turn(session, "status?", "All systems normal.")
        hermes.turn(session, "thanks", "You're welcome.")
    assert len(hermarium.said(session)) == 14
