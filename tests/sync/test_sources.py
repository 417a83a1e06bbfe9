"""Sync beside sources that are busy, damaged, replaced or moved."""

import json
import os
import shutil
import subprocess
import sys
import threading

import pytest
from filelock import FileLock

from hermarium.harnesses.hermes.synthetic import SyntheticHome
from tests.support.homes import PDF, a_bit_of_everything, chatter

NOTHING = {"sessions": 0, "messages": 0, "files": 0, "errors": []}


def test_a_sync_reports_what_it_added_and_one_with_no_change_writes_nothing(hermes, hermarium):
    session = hermes.session()
    hermes.turn(session, hermes.document("a.pdf", PDF) + "Here", "Thanks.")
    os.utime(hermes.home / "state.db-wal", (hermes.now, hermes.now))  # A commit that is just made gets a second look.
    os.utime(hermes.home / "state.db", (hermes.now, hermes.now))
    assert hermarium.json("sync") == {"sessions": 1, "messages": 2, "files": 1, "errors": []}
    before = (hermarium.folder / "vault.db").read_bytes()
    assert hermarium.json("sync") == NOTHING
    assert (hermarium.folder / "vault.db").read_bytes() == before
    hermes.row(session, "user", "One more")
    assert hermarium.json("sync") == NOTHING | {"sessions": 1, "messages": 1}


def test_a_sync_with_unchanged_sources_still_notices_a_lost_vault_or_new_settings(hermes, hermarium):
    hermes.turn(hermes.session(), "Hello", "Hi.")
    hermes.close()
    os.utime(hermes.home / "state.db", (hermes.now, hermes.now))
    hermarium.run("sync")
    (hermarium.folder / "vault.db").unlink()
    assert hermarium.json("sync")["messages"] == 2
    hermarium.configure(bots={"default": {"name": "Skander"}})
    hermarium.run("sync")
    with hermarium.app() as client:
        assert client.get("/api/bots").json()[0]["id"] == "b-skander"


def test_reading_leaves_the_log_of_a_writer_that_has_lost_its_locks(hermes, hermarium):
    session = hermes.session()
    chatter(hermes, session, 3)
    database, log = hermes.home / "state.db", hermes.home / "state.db-wal"
    before = database.read_bytes(), log.read_bytes()  # Which drops this process's locks.
    for command in (["sync"], ["bots"], ["sessions"], ["show", session], ["search", "point"], ["export", "default"]):
        assert hermarium.start(*command, stdout=subprocess.DEVNULL).wait() == 0
    assert (database.read_bytes(), log.read_bytes()) == before


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_a_writer_with_little_patience_never_fails_beside_two_commands_and_a_server(hermes, hermarium, mode):
    hermes.database.pragma("journal_mode", mode)
    with hermes.database:
        for number in range(20):
            chatter(hermes, hermes.session(), 100, f"old{number}")
    session, said, done = hermes.session(), [], threading.Event()
    with hermarium.serving() as server:
        commands = [hermarium.start(*each, stdout=subprocess.DEVNULL) for each in (["sync"], ["search", "old3"])]
        while any(command.poll() is None for command in commands):
            said += chatter(hermes, session, 1, f"live{len(said)}")
            assert server.get("/api/search", params={"q": "old3"}).status_code == 200
            done.wait(0.02)
        assert [command.returncode for command in commands] == [0, 0]
    assert hermarium.said(session) == said
    assert hermarium.json("bots")[0]["messages"] == 4000 + len(said)
    assert hermarium.json("check")["ok"]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:5000], lambda data: b"", lambda data: b"not a database" * 99, None]
)
def test_a_damaged_profile_is_named_and_keeps_its_history_while_the_others_work(profile, hermarium, damage):
    homes = [profile(name) for name in (None, "hurt", "well")]
    for home in homes:
        home.turn(home.session(), "Hello", "Hi.")
    hermarium.run("sync")
    homes[1].close()
    path = homes[1].home / "state.db"
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    homes[2].turn(homes[2].session(), "Again", "Hi.")
    report = hermarium.json("sync", status=1)
    assert report["messages"] == 2
    assert [error["source"] for error in report["errors"]] == [str(homes[1].home)]
    bots = hermarium.json("bots", status=1)
    assert [(bot["id"], bot["messages"], bool(bot["errors"])) for bot in bots] == [
        ("b-default", 2, False),
        ("b-hurt", 2, True),
        ("b-well", 4, False),
    ]
    assert not any(session["gone"] for session in hermarium.json("sessions", status=1))


def test_a_database_swapped_for_an_older_copy_is_reported_and_both_histories_are_kept_once(hermes, hermarium, tmp_path):
    session = hermes.session()
    said = chatter(hermes, session, 2, "old")
    hermes.database.execute("VACUUM INTO ?", (str(tmp_path / "older.db"),))
    said += chatter(hermes, session, 2, "lost")
    lost = hermes.context(session)[4:]
    hermarium.run("sync")
    hermes.close()
    shutil.copy(tmp_path / "older.db", hermes.home / "state.db")
    restored = SyntheticHome(hermes.home, hermes.now)
    said += chatter(restored, session, 3, "new")
    assert "replaced" in hermarium.json("sync", status=1)["errors"][0]["message"]
    assert hermarium.said(session) == said
    restored.copy(session, lost, keep_times=True)  # The owner recovers the lost rows.
    restored.close()
    assert [(each["text"], each["gone"]) for each in hermarium.json("show", session)["messages"]] == [
        (text, False) for text in said
    ]


def test_a_moved_home_is_the_same_bot_and_its_paths_still_resolve(hermes, hermarium, tmp_path, monkeypatch):
    session = hermes.session()
    hermes.turn(session, "Before", "Yes.")
    hermarium.run("sync")
    hermes.turn(session, hermes.document("a.pdf", PDF) + "After", "Yes.")
    hermes.close()
    monkeypatch.setenv("HERMES_HOME", str(shutil.move(hermes.home, tmp_path / "mounted é")))
    assert [(bot["id"], bot["messages"], bot["files"]) for bot in hermarium.json("bots")] == [("b-default", 4, 1)]
    assert hermarium.json("show", session)["messages"][2]["files"][0]["size"] == len(PDF)


def test_ids_are_the_same_in_every_vault(hermes, hermarium, tmp_path):
    a_bit_of_everything(hermes)
    other = type(hermarium)(tmp_path / "other")
    assert hermarium.json("export", "default") == other.json("export", "default")


def test_a_reader_that_finds_the_lock_taken_answers_and_says_that_it_is_behind(hermes, hermarium):
    session = hermes.session()
    hermes.turn(session, "Seen", "Yes.")
    hermarium.run("sync")
    hermes.turn(session, "Not yet", "No.")
    with FileLock(hermarium.folder / "sync.lock"):
        result = hermarium.run("bots", "--json")
    assert json.loads(result.stdout)[0]["messages"] == 2
    assert "behind" in result.stderr


def test_a_writer_that_died_without_a_checkpoint_has_its_rows_read(hermes, hermarium):
    session = hermes.session()
    hermes.close()
    insert = (
        f"INSERT INTO messages (session_id, role, content, timestamp) VALUES ('{session}', 'user', 'Last words', 2e9)"
    )
    script = "import apsw, os, sys; held = apsw.Connection(sys.argv[1]); held.execute(sys.argv[2]); os._exit(0)"
    subprocess.run([sys.executable, "-c", script, hermes.home / "state.db", insert], check=True)
    assert hermarium.said(session) == ["Last words"]


def test_invalid_bytes_in_a_row_keep_nothing_from_being_imported(hermes, hermarium):
    good, bad = hermes.session(), hermes.session()
    hermes.turn(good, "Fine", "Yes.")
    hermes.turn(bad, "Broken", "Yes.")
    hermes.database.execute("UPDATE messages SET reasoning = CAST(x'ff' AS TEXT) WHERE session_id = ?", (bad,))
    assert hermarium.json("sync")["messages"] == 4
    assert hermarium.said(bad) == ["Broken", "Yes."]
