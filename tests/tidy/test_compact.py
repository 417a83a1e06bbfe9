import errno
import json
import os
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import apsw
import psutil
import pytest
from filelock import FileLock

from hermarium import disk
from hermarium.tidy.undo import bundles
from tests.support.commands import Hermarium
from tests.tidy.homes import DAY, REQUEST, claude_code_session, digest, listed, resends, session, tables, text_of

MODES = pytest.mark.parametrize("mode", [[], ["--delete-originals"]], ids=["hide", "delete"])
SECRET = "sk-" + "Ab3" * 12


def test_a_dry_run_changes_nothing(hermes, hermarium):
    pair, before = resends(hermes), tables(hermes.home)
    [outcome] = hermarium.json("compact", "--preview-synthesis")
    assert (outcome["sessions"], outcome["merged"], outcome["bundle"]) == (pair, None, None)
    assert "~/letters/renewal.odt" in outcome["draft"]
    assert tables(hermes.home) == before and not (hermarium.folder / "archive").exists()


def test_a_joined_transcript_drops_nothing_and_ends_on_the_assistant(hermes, hermarium):
    first = session(hermes, REQUEST, "Looking.")
    hermes.tool(first, "read_file", {"path": "lease.txt"}, "Rent: 4,200")
    hermes.turn(first, "shred the old lease", "Shredded.")
    hermes.undo(first)
    second = session(hermes, REQUEST, "Drafted \0 it.", "and post it")
    [outcome] = hermarium.json("compact", "--apply")
    said, roles = text_of(hermes, outcome["merged"]), [row["role"] for row in hermes.context(outcome["merged"])]
    assert all(text in said for text in (REQUEST, "Looking.", "lease.txt", "Rent: 4,200", "and post it", first, second))
    assert "shred" not in said
    assert roles == ["user", "assistant"] * (len(roles) // 2)
    assert listed(hermes) == [outcome["merged"]] and outcome["resume"] == f"hermes -r {outcome['merged']}"
    assert second in Path(outcome["digest"]).read_text(encoding="utf-8").splitlines()[-1]


def test_a_merge_of_chat_sessions_belongs_to_their_profile_and_to_no_chat(profile, hermarium):
    piccolo = profile("piccolo")
    resends(piccolo, source="telegram", chat=("7", "Ana"))
    piccolo.session("telegram", chat=("7", "Ana"))
    [outcome] = hermarium.json("compact", "--apply")
    [row] = piccolo.select("sessions", "id = ?", outcome["merged"])
    assert row["source"] == "import" and outcome["resume"].startswith("hermes -p piccolo -r ")
    assert not any(row[name] for name in ("chat_id", "session_key", "parent_session_id", "system_prompt"))


@MODES
def test_what_a_merge_repeats_is_counted_and_found_once_in_any_vault(each_engine, hermes, hermarium, tmp_path, mode):
    pair = resends(hermes)
    [before] = hermarium.json("bots")
    merged = hermarium.json("compact", "--apply", *mode)[0]["merged"]
    hermes.now = time.time()
    hermes.turn(merged, "now translate it", "Traduzido.")
    hermarium.run("sync", "--full")
    assert hermarium.json("bots")[0]["messages"] == before["messages"] + 2
    assert [(each["id"], each["merged"]) for each in hermarium.json("sessions")] == [(merged, True)]
    assert {each["id"] for each in hermarium.json("sessions", "--all") if each["merged_into"] == merged} == {*pair}
    assert hermarium.said(pair[1])[-1] == "You are welcome."
    for vault, holder in [(hermarium, pair[1]), (Hermarium(tmp_path / "fresh"), merged if mode else pair[1])]:
        assert [hit["session"] for hit in vault.json("search", "welcome")] == [holder]
        assert [hit["session"] for hit in vault.json("search", "traduzido")] == [merged]


def test_tidy_takes_its_own_output_only_when_asked_and_then_archives_its_digest(hermes, hermarium, advisor):
    hermarium.configure(llm=advisor.llm, archive={"min_idle_seconds": 0})
    resends(hermes)
    [first] = hermarium.json("compact", "--apply")
    session(hermes, "is the lease renewal letter posted?", "Yes.")
    assert hermarium.json("compact", "--apply") == []
    [second] = hermarium.json("compact", "--apply", "--include-compacted")
    assert first["merged"] in second["sessions"] and second["title"] == "Lease renewal (2)"
    assert not Path(first["digest"]).exists() and Path(first["bundle"]).with_suffix(".md").exists()
    assert second["bundle"] in hermarium.run("restore", first["bundle"], status=1).stderr
    hermarium.run("restore", second["bundle"])
    assert Path(first["digest"]).exists()


def test_another_harness_joins_the_target_profiles_terminal_sessions(hermes, hermarium):
    own = session(hermes, REQUEST, None, cwd="/office")
    claude_code_session(hermarium, hermes.now, "/office", f"I wrote renewal.md, with the key {SECRET}.")
    [outcome] = hermarium.json("compact", "--apply", "--delete-originals")
    assert outcome["sessions"] == [own, "other"]
    assert "I wrote renewal.md, with the key [REDACTED]" in text_of(hermes, outcome["merged"])
    assert [each["id"] for each in hermarium.json("sessions")] == [outcome["merged"]]
    hermarium.run("restore", outcome["bundle"])
    assert {own, "other"} <= {each["id"] for each in hermarium.json("sessions")}


def write_json(path, document):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(document), encoding="utf-8")


HOLDS = {
    "recently": lambda hermes, id: hermes.update(id, ended_at=time.time()),
    "routed to it": lambda hermes, id: hermes.insert(
        "gateway_routing", {"session_key": "k", "entry_json": json.dumps({"session_id": id}), "updated_at": 0}
    ),
    "still routed": lambda hermes, id: write_json(hermes.home / "sessions/sessions.json", {"k": {"session_id": id}}),
    "locked": lambda hermes, id: hermes.insert("compression_locks", {"session_id": id, "expires_at": 4e9}),
    "locked by": lambda hermes, id: hermes.insert("session_turn_leases", {"conversation_id": id, "expires_at": 4e9}),
    "pinned": lambda hermes, id: hermes.update(id, pinned=1),
    "open": lambda hermes, id: write_json(
        hermes.home / "runtime/active_sessions.json", {"entries": [{"session_id": id, "pid": os.getpid()}]}
    ),
}
CHANGES = {
    "changed": lambda hermes, id: hermes.row(id, "user", "one more thing"),
    "has changed": lambda hermes, id: hermes.prune(id),
}


@pytest.mark.parametrize("reason", HOLDS)
def test_a_session_in_use_is_skipped_with_the_reason_and_the_rest_are_merged(newer, hermarium, reason):
    pair, held = resends(newer), session(newer, REQUEST, None)
    newer.insert("compression_locks", {"session_id": pair[0], "expires_at": 1})
    HOLDS[reason](newer, held)
    skipped, done = hermarium.json("compact", "--apply")
    assert skipped["skipped"][0]["session"] == held and reason in skipped["skipped"][0]["reason"]
    assert done["sessions"] == pair and listed(newer) == [held, done["merged"]]


@pytest.mark.parametrize("reason", [*HOLDS, *CHANGES])
def test_sessions_are_checked_again_inside_the_transaction(newer, hermarium, monkeypatch, reason):
    pair, save, then = resends(newer), bundles.save, []

    def save_and_meddle(*arguments):
        save(*arguments)
        (HOLDS | CHANGES)[reason](newer, pair[1])
        then.append(tables(newer.home))

    monkeypatch.setattr(bundles, "save", save_and_meddle)
    [outcome] = hermarium.json("compact", "--apply", "--delete-originals")
    assert outcome["merged"] is None and reason in outcome["skipped"][-1]["reason"]
    assert [tables(newer.home)] == then
    assert [path.name for path in (hermarium.folder / "archive").glob("*.json")] == ["manifest.json"]


def test_a_session_that_gains_a_message_while_the_model_writes_is_skipped(hermes, hermarium, advisor):
    pair = resends(hermes)
    advisor.digest = lambda material: hermes.row(pair[0], "user", "wait") and digest()
    [outcome] = hermarium.json("compact", "--apply")
    assert outcome["skipped"] == [{"session": pair[0], "reason": "it has changed since it was judged", "until": None}]
    assert listed(hermes) == pair


@pytest.mark.parametrize("filesystem", ["virtiofs", "9p", "nfs4", "cifs", "fuse.sshfs"])
@pytest.mark.parametrize("command", ["compact", "rename-titles"])
def test_a_shared_filesystem_is_refused(hermes, hermarium, home, monkeypatch, filesystem, command):
    resends(hermes)
    mounts = [("/", "ext4"), (str(home.resolve()), filesystem)]
    partitions = [SimpleNamespace(mountpoint=place, fstype=kind, opts="rw") for place, kind in mounts]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: partitions)
    before, error = tables(hermes.home), hermarium.run(command, "--apply", status=1).stderr
    assert filesystem in error and "beside Hermes" in error and tables(hermes.home) == before


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("UPDATE schema_version SET version = 34", "its version is 34"),
        ("DROP TABLE schema_version", "its version is missing"),
        ("ALTER TABLE sessions DROP message_count", "lacks the column `message_count`"),
        ("ALTER TABLE sessions DROP archived", "Upgrade it to 0.16"),
    ],
)
def test_a_schema_that_is_not_understood_is_refused_and_other_profiles_go_on(profile, hermarium, change, cause):
    root, piccolo = profile(), profile("piccolo")
    resends(root), resends(piccolo)
    root.database.execute(change)
    before = tables(root.home)
    assert cause in hermarium.run("compact", "--apply", status=1).stderr
    assert tables(root.home) == before and len(listed(piccolo)) == 1
    assert cause in (hermarium.folder / "archive" / "failures.jsonl").read_text(encoding="utf-8")


def test_a_delete_that_hermes_forbids_is_refused_and_hiding_still_works(newer, hermarium):
    pair = resends(newer)
    newer.insert("session_admissions", {"target_session_id": pair[0], "status": "terminal"})
    before = tables(newer.home)
    assert "session_admissions" in hermarium.run("compact", "--apply", "--delete-originals", status=1).stderr
    assert tables(newer.home) == before
    assert hermarium.json("compact", "--apply")[0]["merged"]


def test_an_index_that_needs_hermes_own_tokenizer_refuses_merges_but_not_titles(hermes, hermarium):
    pair = resends(hermes)
    hermes.database.register_fts5_tokenizer("cjk", lambda connection, arguments: lambda *text: [])
    hermes.database.execute(
        """CREATE VIRTUAL TABLE messages_fts_cjk USING fts5(content, tokenize=cjk);
        CREATE TRIGGER cjk AFTER INSERT ON messages BEGIN INSERT INTO messages_fts_cjk VALUES (new.content); END"""
    )
    assert hermarium.json("compact")[0]["verdict"] == "refused"
    assert "CJK tokenizer" in hermarium.run("compact", "--apply", status=1).stderr
    assert listed(hermes) == pair
    assert all(each["bundle"] for each in hermarium.json("rename-titles", "--apply"))


@pytest.mark.parametrize("fault", ["full", "garbled"])
def test_originals_are_untouched_unless_their_bundle_is_whole(hermes, hermarium, monkeypatch, fault):
    resends(hermes)
    before, write = tables(hermes.home), disk.write_durably

    def write_badly(path, content):
        if b"restore-bundle" in content and fault == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, content.replace(b"4,200", b"4,201"))

    monkeypatch.setattr(disk, "write_durably", write_badly)
    [outcome] = hermarium.json("compact", "--apply", "--delete-originals", status=1)
    assert outcome["error"] and outcome["merged"] is None and tables(hermes.home) == before


def test_only_one_process_tidies_at_a_time(hermes, hermarium):
    pair = resends(hermes)
    with FileLock(hermarium.folder / "archive" / "tidy.lock"):
        assert "Another Hermarium process is tidying" in hermarium.run("compact", "--apply", status=1).stderr
        assert hermarium.json("compact")[0]["sessions"] == pair
    assert listed(hermes) == pair


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_an_impatient_hermes_that_writes_throughout_loses_no_turn(newer, hermarium, journal):
    for number in range(6):
        resends(newer, f"{REQUEST} for site {number}")
    live, stop, sent, failures = newer.session(), threading.Event(), [], []
    newer.database.pragma("journal_mode", journal)

    def write():
        while not stop.wait(0.005):
            try:
                sent.append(newer.row(live, "user", f"turn {len(sent)}"))
            except apsw.Error as error:
                failures.append(error)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        outcomes = hermarium.json("compact", "--apply", "--delete-originals")
        for outcome in outcomes:
            hermarium.run("restore", outcome["bundle"])
    finally:
        stop.set()
        writer.join()
    assert len(outcomes) == 6 and sent and failures == []
    assert [row["id"] for row in newer.context(live)] == sent and newer.database.pragma("journal_mode") == journal


def test_a_merge_keeps_its_originals_place_in_time_and_their_size(hermes, hermarium):
    resends(hermes)
    later = session(hermes, "boil an egg", "Seven minutes.", after=DAY)
    merged = hermarium.json("compact", "--apply")[0]["merged"]
    assert [(each["id"], each["message_count"]) for each in hermarium.json("sessions")] == [(later, 2), (merged, 6)]


def test_chosen_sessions_are_merged_without_a_judge_but_with_every_guard(profile, hermarium):
    hermes = profile()
    egg, bike, tax = (session(hermes, text, "Done.") for text in ("boil an egg", "fix my bike", "do my taxes"))
    assert "at least two" in hermarium.run("compact", egg, egg, status=2).stderr
    assert "different profiles" in hermarium.run("compact", egg, session(profile("rui"), "hi"), status=2).stderr
    hermes.update(tax, ended_at=time.time())
    assert "is free from" in hermarium.run("compact", egg, tax, "--apply", status=1).stdout
    [outcome] = hermarium.json("compact", bike, egg, "--apply")
    assert outcome["sessions"] == [egg, bike] and listed(hermes) == [tax, outcome["merged"]]


def test_a_merge_that_would_be_refused_is_not_proposed(hermes, hermarium):
    resends(hermes)
    hermes.database.execute("ALTER TABLE sessions DROP archived")
    [outcome] = hermarium.json("compact")
    assert outcome["verdict"] == "refused" and "0.16" in outcome["reason"]


@MODES
def test_one_original_is_restored_by_itself(hermes, hermarium, mode):
    pair, before = resends(hermes), tables(hermes.home)
    [outcome] = hermarium.json("compact", "--apply", *mode)
    assert pair[0] in hermarium.run("restore", outcome["bundle"], "--session", "other", status=1).stderr
    assert hermarium.json("restore", outcome["bundle"], "--session", pair[1])["sessions"] == [pair[1]]
    assert {*listed(hermes)} == {each["id"] for each in hermarium.json("sessions")} == {pair[1], outcome["merged"]}
    hermarium.run("restore", outcome["bundle"], "--session", pair[0])
    assert tables(hermes.home) == before


@pytest.mark.parametrize("with_model", [False, True])
def test_a_merge_writes_no_forgotten_text_and_its_undo_is_exact_or_refused(hermes, hermarium, advisor, with_model):
    hermarium.configure(llm=advisor.llm if with_model else {})
    pair = resends(hermes)
    hermes.turn(pair[1], "the safe opens with zebrafish", "Noted.")
    hermarium.run("forget", "--message", hermarium.json("show", pair[1])["messages"][-2]["id"], "--confirm")
    before = tables(hermes.home)
    assert "could not be undone" in hermarium.run("compact", "--apply", "--delete-originals", status=1).stderr
    hermarium.run("restore", hermarium.json("compact", "--apply")[0]["bundle"])
    assert tables(hermes.home) == before
    [outcome] = hermarium.json("compact", "--apply")
    assert not [path for path in hermarium.folder.rglob("*.*") if path.is_file() and b"zebrafish" in path.read_bytes()]
    hermes.prune(pair[1])
    assert "forgotten part of it" in hermarium.run("restore", outcome["bundle"], status=1).stderr
    hermarium.run("restore", outcome["bundle"], "--session", pair[0])
    assert listed(hermes) == [pair[0], outcome["merged"]]
