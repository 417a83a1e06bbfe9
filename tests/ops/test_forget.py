from pathlib import Path

import pytest

from hermarium.vault import OWNER, schema
from hermarium.vault.storage.texts import inflate
from tests.support.homes import PDF, chatter
from tests.tidy.homes import resends

SECRET = "quetzalcoatlus"


def traces(vault):
    """How often the word stands anywhere in the database, compressed or not."""
    with vault.read(OWNER) as view:
        values = [
            value for table in schema.metadata.tables.values() for row in view.all(table.select()) for value in row
        ]
        values += [inflate(row.compressed) for row in view.all(schema.blocks.select())]
    values += [path.read_bytes() for path in vault.folder.glob("blobs/*/*")]
    return repr(values).count(SECRET)


@pytest.fixture
def history(hermes):
    """The secret is in a message, its tool call and its file, and in copies of them."""
    session = hermes.session("telegram")
    hermes.turn(session, hermes.document("a.pdf", SECRET.encode()) + f"{SECRET} " * 40, "Read.")
    hermes.now += 86_400
    kept = chatter(hermes, session, 5, "long " * 60)
    hermes.compress(session, "Summary", head=2)
    child = hermes.branch(session)
    hermes.turn(child, hermes.document("b.pdf", PDF) + "On the branch", "Yes.")
    return session, child, kept


@pytest.mark.parametrize("what", ["message", "session", "before", "bot"])
def test_what_is_forgotten_leaves_no_trace_and_never_comes_back(each_engine, hermes, hermarium, vault, history, what):
    session, child, kept = history
    first = hermarium.json("show", session)["messages"][0]["id"]
    target = [f"--{what}", {"message": first, "session": session, "before": "2026-06-23", "bot": "default"}[what]]
    planned = hermarium.json("forget", *target)
    assert (planned["confirmed"], traces(vault) > 0) == (False, True)
    assert hermarium.json("forget", *target, "--confirm") == planned | {"confirmed": True}
    assert traces(vault) == 0

    hermes.compress(child, "Again", head=2)
    hermarium.run("sync", "--full")
    assert traces(vault) == 0
    assert hermarium.json("search", SECRET) == hermarium.json("check")["faults"] == []
    if what != "bot":
        assert hermarium.said(child) == ["On the branch", "Yes."]
        assert [file["size"] for file in hermarium.json("export", "default")["files"]] == [len(PDF)]
    if what in ("message", "before"):
        assert hermarium.said(session) == ["Read."] * (what == "message") + kept


def test_the_databases_own_file_keeps_nothing_either(hermes, hermarium):
    session = hermes.session(title=SECRET)
    hermes.turn(session, SECRET, "Yes.")
    hermarium.run("forget", "--session", session, "--confirm")
    assert not any(SECRET.encode() in path.read_bytes() for path in hermarium.folder.glob("vault.db*"))


def test_an_old_session_that_is_resumed_keeps_its_new_turns(hermes, hermarium):
    session = hermes.session(title="Old")
    hermes.turn(session, SECRET, "Yes.")
    hermarium.run("forget", "--before", "2026-06-23", "--confirm")
    hermarium.run("sync", "--full")
    assert hermarium.json("sessions") == []
    hermes.now += 86_400
    hermes.turn(session, "Back again", "Welcome.")
    assert hermarium.said(session) == ["Back again", "Welcome."]


@pytest.mark.parametrize("arguments", [[], ["--session", "a", "--message", "b"], ["--before", "2999-01-01"]])
def test_a_vague_or_endless_request_is_a_wrong_call(hermes, hermarium, arguments):
    hermarium.run("forget", *arguments, "--confirm", status=2)


def test_forgetting_a_merged_original_names_what_still_repeats_it_and_removes_its_digest(hermes, hermarium):
    original, _ = resends(hermes)
    [merge] = hermarium.json("compact", "--apply")
    done = hermarium.json("forget", "--session", original, "--confirm")
    assert done["still_in"] == [f"merged session {merge['merged']}", f"restore bundle {merge['bundle']}"]
    assert not Path(merge["digest"]).exists()
