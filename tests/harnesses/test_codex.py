from hermarium.harnesses.jsonl import zstd
from tests.support.agents import Codex, append, iso, read, text


def test_a_thread_may_be_renamed_archived_and_compressed(enable, hermarium, home):
    codex = enable(Codex)
    codex.turn(thread := codex.start(), "One", "Two")
    hermarium.run("sync")
    append(home / ".codex/session_index.jsonl", {"id": thread, "thread_name": "Totals"})
    assert hermarium.json("show", thread)["title"] == "Totals"
    (archive := home / ".codex/archived_sessions").mkdir()
    (archive / f"{codex.paths[thread].name}.zst").write_bytes(zstd.compress(codex.paths[thread].read_bytes()))
    codex.delete(thread)
    assert [(each["id"], each["archived"], each["gone"]) for each in hermarium.json("sessions", "--all")] == [
        (thread, True, False)
    ]
    assert hermarium.said(thread) == ["One", "Two"]


def test_a_fork_by_reference_keeps_words_that_it_says_again(enable, hermarium):
    codex = enable(Codex)
    codex.turn(parent := codex.start(), "One", "Two")
    codex.turn(fork := codex.start(forked_from_id=parent, history_base={"thread_id": parent}), "One", "Two")
    assert (hermarium.json("show", fork)["parent"], hermarium.said(fork)) == (parent, ["One", "Two"])


def test_a_subagent_begins_at_its_ordinal(enable, hermarium):
    codex = enable(Codex)
    codex.turn(parent := codex.start(), "One", "Two")
    copied = read(codex.paths[parent])
    child = codex.start(parent, subagent_history_start_ordinal=2 + len(copied))
    append(codex.paths[child], *copied)
    codex.turn(child, "Three", "Four")
    said = [(each["kind"], each["text"]) for each in hermarium.json("show", child)["messages"]]
    assert said[-2:] == [("brief", "Three"), (None, "Four")]
    assert hermarium.said(child) == ["Four"]


def test_typed_markup_is_not_taken_for_injected_context(enable, hermarium):
    codex = enable(Codex)
    codex.turn(thread := codex.start(), "<my_task>Add it up</my_task>", "Done")
    assert hermarium.said(thread) == ["<my_task>Add it up</my_task>", "Done"]


def test_a_rollout_without_envelopes_has_a_local_time(enable, hermarium, home):
    codex = enable(Codex)
    hermarium.configure(sources=codex.settings, timezone="Europe/Berlin")
    prompt = {"type": "message", "role": "user", "content": [text("One")]}
    append(home / ".codex/sessions/rollout-old.jsonl", {"id": "old", "timestamp": iso(1_782_129_600)}, prompt)
    assert hermarium.json("show", "old")["started_at"] == "2026-06-22T10:00:00Z"
    assert hermarium.said("old") == ["One"]
