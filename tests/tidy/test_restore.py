import json
import os
import shutil
from pathlib import Path

import pytest

from hermarium.harnesses.hermes.writeback.database import Writer
from hermarium.vault import Transaction
from tests.support.commands import Hermarium
from tests.tidy.homes import REQUEST, listed, resends, session, tables

MODES = pytest.mark.parametrize("mode", [[], ["--delete-originals"]], ids=["hide", "delete"])


@pytest.fixture
def tangled(newer):
    """Re-sends with a chain, a child, usage, a stored prompt, compacted turns and awkward values."""
    newer.insert("system_prompts", {"hash": "h", "prompt": "Be brief."})
    parent = session(newer, "unrelated", "Yes.")
    newer.end(parent, "new_session")
    first = session(newer, REQUEST, None, title="Lease", system_prompt_hash="h", parent_session_id=parent)
    second = session(newer, REQUEST, "Drafted.", *["more", "Done."] * 5, estimated_cost_usd=0.1 + 0.2)
    newer.row(second, "user", '\0json:[{"type": "text", "text": "倉庫 🙂"}]', display_identity=b"\0\xff")
    newer.compress(second, "A letter was drafted.")
    later = newer.compress(second, "It was polished.", rotate=True)
    newer.insert("session_model_usage", {"session_id": second, "model": "m", "input_tokens": 2**53 + 1})
    newer.database.execute("UPDATE messages SET message_uid = NULL WHERE session_id = ?", (first,))
    newer.originals, newer.child = [first, second, later], newer.branch(first)
    return newer


def merge(hermarium, *mode):
    [outcome] = hermarium.json("compact", "--apply", *mode)
    return outcome


@MODES
def test_restore_leaves_every_table_as_it_was(each_engine, tangled, hermarium, mode):
    before, counts = tables(tangled.home), hermarium.json("bots")
    outcome = merge(hermarium, *mode)
    assert outcome["sessions"] == tangled.originals and tangled.child in listed(tangled)
    assert not {*tangled.originals} & {*listed(tangled)} and tables(tangled.home) != before
    for _ in range(2):
        assert hermarium.json("restore", outcome["bundle"])["notes"] == []
        assert tables(tangled.home) == before
    assert hermarium.json("bots") == counts and not Path(outcome["digest"]).exists()
    assert {*tangled.originals} <= {each["id"] for each in hermarium.json("sessions") if not each["gone"]}


def test_restore_brings_back_what_hermes_has_pruned_since(tangled, hermarium):
    before, outcome = tables(tangled.home), merge(hermarium)
    for original in tangled.originals:
        tangled.prune(original)
    tangled.database.execute("DELETE FROM system_prompts; DELETE FROM session_model_usage")
    hermarium.run("restore", Path(outcome["bundle"]).name)
    assert tables(tangled.home) == before


def test_a_bundle_alone_restores_a_home_that_has_moved(tangled, hermarium, tmp_path):
    before, outcome = tables(tangled.home), merge(hermarium, "--delete-originals")
    bundle, moved = tmp_path / "saved again.json", tmp_path / "moved"
    document = json.loads(Path(outcome["bundle"]).read_bytes())
    bundle.write_text(json.dumps(document, indent=2), encoding="utf-8-sig", newline="\r\n")
    tangled.close()
    shutil.move(tangled.home, moved)
    Hermarium(tmp_path / "fresh", HERMES_HOME=moved).run("restore", bundle)
    assert tables(moved) == before


@MODES
def test_restore_keeps_a_merged_session_that_the_owner_has_continued(hermes, hermarium, mode):
    pair = resends(hermes)
    outcome = merge(hermarium, *mode)
    hermes.turn(outcome["merged"], "now translate it", "Traduzido.")
    assert "continued" in hermarium.json("restore", outcome["bundle"])["notes"][0]
    assert {*listed(hermes)} == {*pair, outcome["merged"]} == {each["id"] for each in hermarium.json("sessions")}
    assert hermes.context(outcome["merged"])[-1]["content"] == "Traduzido."


def test_restore_adds_no_copies_to_a_hidden_original_that_hermes_has_rewritten(hermes, hermarium):
    pair = resends(hermes)
    outcome = merge(hermarium)
    hermes.retry(pair[1], "Any time.")
    rows = hermes.context(pair[1])
    hermarium.run("restore", outcome["bundle"])
    assert hermes.context(pair[1]) == rows and listed(hermes) == pair


def test_restore_copes_with_an_id_and_a_title_that_are_in_use_again(hermes, hermarium):
    first, second = resends(hermes)
    hermes.update(first, title="Lease")
    rows, outcome = hermes.context(second), merge(hermarium, "--delete-originals")
    session(hermes, "still there?", "Yes.", id=second, title="Lease")
    assert len(hermarium.json("restore", outcome["bundle"])["notes"]) == 2
    assert hermes.context(second)[:4] == rows and hermes.context(second)[4]["content"] == "still there?"
    assert hermes.select("sessions", "id = ?", first)[0]["title"] == "Lease (2)"


@pytest.mark.parametrize("order", [1, -1])
def test_a_link_between_two_merges_returns_whichever_is_restored_first(hermes, hermarium, order):
    parent = resends(hermes)[1]
    hermes.end(parent, "new_session")
    resends(hermes, "find a plumber who can come on Monday", parent_session_id=parent)
    before = tables(hermes.home)
    for outcome in hermarium.json("compact", "--apply", "--delete-originals")[::order]:
        hermarium.run("restore", outcome["bundle"])
    assert tables(hermes.home) == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('"version":1', '"version":3', "Upgrade Hermarium"), ("4,200", "4,201", "damaged"), ('"content"', "", "damaged")],
)
def test_a_damaged_or_newer_bundle_is_refused(hermes, hermarium, old, new, message):
    resends(hermes)
    bundle = Path(merge(hermarium, "--delete-originals")["bundle"])
    bundle.write_bytes(bundle.read_bytes().replace(old.encode(), new.encode()))
    before = tables(hermes.home)
    assert message in hermarium.run("restore", bundle, status=1).stderr and tables(hermes.home) == before


def test_purge_needs_confirmation_and_a_real_age(hermes, hermarium):
    resends(hermes)
    outcome = merge(hermarium)
    for age in ("-1", "nan"):
        hermarium.run("purge-archive", "--older-than", age, "--confirm", status=2)
    assert hermarium.json("purge-archive", "--older-than", 1, "--confirm")["bundles"] == []
    assert hermarium.json("purge-archive", "--older-than", 0)["bundles"] == [outcome["bundle"]]
    assert Path(outcome["bundle"]).stat().st_mode & 0o077 == 0
    hermarium.run("purge-archive", "--older-than", 0, "--confirm")
    assert not Path(outcome["bundle"]).exists() and Path(outcome["digest"]).exists()


def dies_at(step, hermarium, *arguments):
    """Runs a command in a child that is killed before its `step`th write. False if it finished first."""
    if child := os.fork():
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert status in (0, -9)
        return status == -9
    steps = iter(range(step, -1, -1))

    def mortal(function):
        return lambda *given, **named: function(*given, **named) if next(steps) else os.kill(os.getpid(), 9)

    try:
        for owner, name in [(os, "fsync"), (Path, "unlink"), (Writer, "run"), (Transaction, "__init__")]:
            setattr(owner, name, mortal(getattr(owner, name)))
        hermarium.run(*arguments)
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.skipif(os.name != "posix", reason="It forks.")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@MODES
@pytest.mark.parametrize("command", ["compact", "restore"])
def test_a_kill_at_any_step_leaves_the_old_state_or_the_new_and_the_next_run_recovers(
    hermes, hermarium, tmp_path, mode, command
):
    pair, folders = resends(hermes), [hermes.home, hermarium.folder]
    hermes.close()  # SQLite's locks don't survive a fork.
    original, counts = tables(hermes.home), hermarium.json("bots")
    arguments = (
        ["compact", "--apply", *mode] if command == "compact" else ["restore", merge(hermarium, *mode)["bundle"]]
    )
    for folder in folders:
        shutil.copytree(folder, tmp_path / "saved" / folder.name)
    step, seen = 0, set()
    while dies_at(step, hermarium, *arguments):
        undone = tables(hermes.home) == original
        seen.add(undone)
        assert bool(hermarium.json("compact")) == undone
        shown = [each for each in hermarium.json("sessions") if not each["gone"]]
        assert [each["merged"] for each in shown] == ([False] * len(pair) if undone else [True])
        assert len(list(hermarium.folder.glob("digests/*.md"))) == (not undone) and hermarium.json("bots") == counts
        if not undone:
            [bundle] = hermarium.folder.glob("archive/2*.json")
            hermarium.run("restore", bundle)
            assert tables(hermes.home) == original
        for folder in folders:
            shutil.rmtree(folder)
            shutil.copytree(tmp_path / "saved" / folder.name, folder)
        step += 1
    assert seen == {True, False} and step > 10
