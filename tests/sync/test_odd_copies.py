"""Compactions as Hermes 0.19 writes them when its memory and its store have drifted apart."""

import json

import pytest

from hermarium.harnesses.hermes.synthetic import SUMMARY_END, SUMMARY_START
from tests.support.homes import chatter

SUMMARY = {"role": "assistant", "content": f"{SUMMARY_START}\nSo far.\n\n{SUMMARY_END}"}
TASKS = {"role": "user", "content": "[Your active task list was preserved across context compression]\n- [ ] 1. Sign"}


@pytest.fixture(params=["at the end", "at each step"])
def compact(request, hermes, hermarium):
    """Replaces a session's context. A row keeps its time unless it has been through `restamped`."""

    def replace(session, rows):
        if request.param == "at each step":
            hermarium.run("sync")
        hermes.now += 5
        hermes.database.execute("UPDATE messages SET active = 0, compacted = 1 WHERE session_id = ?", (session,))
        hermes.copy(session, rows, keep_times=True)

    return replace


def restamped(rows):
    return [{name: value for name, value in row.items() if name != "id"} for row in rows]


def merged_with_summary(row):
    prior = f"[PRIOR CONTEXT]\n{row['content']}\n\n[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]\n\n"
    return row | {"content": prior + SUMMARY["content"]}


def test_turns_that_a_partial_compression_did_not_write_are_copies_later(hermes, hermarium, compact):
    session = hermes.session()
    said = chatter(hermes, session, 8)
    rows = hermes.context(session)
    compact(session, [SUMMARY, *restamped(rows[8:12])])
    said += chatter(hermes, session, 1, "more")
    compact(session, [SUMMARY, *restamped(rows[12:] + hermes.context(session)[-2:])])
    assert hermarium.said(session) == said


def test_a_tail_may_keep_some_times_and_renew_others(hermes, hermarium, compact):
    session = hermes.session()
    said = chatter(hermes, session, 8)
    rows = hermes.context(session)
    compact(session, [merged_with_summary(rows[9]), *rows[10:12], *restamped(rows[12:])])
    assert hermarium.said(session) == said


def test_a_summary_may_be_merged_into_a_row_that_already_has_one(hermes, hermarium, compact):
    session = hermes.session()
    said = chatter(hermes, session, 6)
    rows = hermes.context(session)
    once = merged_with_summary(rows[9])
    compact(session, restamped([once, *rows[10:]]))
    compact(session, restamped([merged_with_summary(once), *rows[10:]]))
    assert hermarium.said(session) == said
    assert [each["kind"] for each in hermarium.json("show", session)["messages"][-3:]] == [None, *["compaction"] * 2]


def test_a_turn_that_is_stamped_all_at_once_is_no_part_of_the_copy_before_it(hermes, hermarium):
    parent = hermes.session()
    for said, reply in [("yes", "Anything else?"), ("go on", "Done."), ("yes", "Done."), ("go on", "Done.")]:
        hermes.turn(parent, said, reply)
    child = hermes.compress(parent, "So far.", head=0, tail=2, rotate=True, keep_times=True)
    hermes.row(child, "user", "yes", after=45)
    hermes.row(child, "assistant", "Done.", after=0.002)
    assert hermarium.said(child) == ["yes", "Done."]


def test_a_head_may_mix_times_and_is_still_known_the_next_time(hermes, hermarium, compact):
    session, said = hermes.session(), []
    for topic in ("first", "second", "third"):
        said += chatter(hermes, session, 4, topic)
        rows = hermes.context(session)
        compact(session, [rows[0], *restamped(rows[1:2]), rows[2], SUMMARY, *restamped(rows[-2:])])
    assert hermarium.said(session) == said


def test_a_branch_may_be_compacted_with_the_times_of_its_parent(hermes, hermarium, compact):
    parent = hermes.session()
    chatter(hermes, parent, 8)
    rows, branch = hermes.context(parent), hermes.branch(parent)
    compact(branch, [*rows[:3], merged_with_summary(rows[9]), *rows[10:12]])
    assert hermarium.said(branch) == []


def test_a_tail_does_not_run_on_into_the_head_of_the_next_compaction(hermes, hermarium, compact):
    session = hermes.session()
    hermes.turn(session, "go on", "First.")
    said = chatter(hermes, session, 4)
    hermes.turn(session, "go on", "Second.")
    rows = hermes.context(session)
    compact(session, [*rows[:2], SUMMARY, *rows[6:10]])
    compact(session, [*rows[:2], SUMMARY | {"content": f"{SUMMARY_START}\nMore.\n\n{SUMMARY_END}"}, *rows[8:10]])
    said += ["go on", "Second.", *chatter(hermes, session, 2, "more")]
    branch = hermes.branch(session)
    assert hermarium.said(session) == ["go on", "First.", *said]
    assert hermarium.json("show", branch)["messages"] == []


def test_a_head_leaves_out_what_a_terminals_retry_dropped(hermes, hermarium, compact):
    session = hermes.session()
    hermes.turn(session, "Name a colour", "Mauve.")
    hermes.turn(session, "Name a colour", "Teal.")
    said = chatter(hermes, session, 6)
    rows = hermes.context(session)
    compact(session, restamped([*rows[2:5], SUMMARY, *rows[-2:]]))
    assert hermarium.said(session) == ["Name a colour", "Mauve.", "Name a colour", "Teal.", *said]


def test_a_task_list_may_stand_in_a_tail_and_be_joined_to_a_prompt(hermes, hermarium, compact):
    session = hermes.session()
    said = chatter(hermes, session, 8)
    rows = hermes.context(session)
    joined = rows[14] | {"content": f"{TASKS['content']}\n\n{rows[14]['content']}"}
    compact(session, restamped([SUMMARY, *rows[12:14], TASKS, joined, rows[15]]))
    assert hermarium.said(session) == said
    assert len(hermarium.json("search", '"about point 7"')) == 1


def test_a_note_may_stand_before_a_copy_and_not_before_its_original(hermes, hermarium, compact):
    session = hermes.session()
    said = chatter(hermes, session, 6)
    rows = hermes.context(session)
    noted = rows[8] | {"content": f"[System: The active model has changed.]\n\n{rows[8]['content']}"}
    compact(session, restamped([SUMMARY, noted, *rows[9:]]))
    assert hermarium.said(session) == said


@pytest.mark.parametrize("reworded", [4, 8])
def test_one_copy_that_was_reworded_does_not_double_the_rest(hermes, hermarium, compact, reworded):
    session = hermes.session()
    said = chatter(hermes, session, 6)
    rows = hermes.context(session)
    rows[reworded]["content"] = "Expanded from a reference"
    compact(session, restamped([SUMMARY, *rows[4:]]))
    assert sorted(hermarium.said(session)) == sorted([*said, "Expanded from a reference"])


@pytest.mark.parametrize("resumed", [False, True])
def test_the_desktop_apps_branch_drops_tool_calls_and_then_joins_replies(hermes, hermarium, compact, resumed):
    parent = hermes.session()
    said = chatter(hermes, parent, 4)
    hermes.row(parent, "user", "Is it up?")
    hermes.tool(parent, "terminal", {"command": "uptime"}, "up")
    hermes.row(parent, "assistant", "Let me look.", tool_calls='[{"id": "call_1", "name": "terminal"}]')
    hermes.row(parent, "tool", "still up", tool_call_id="call_1")
    hermes.row(parent, "assistant", "Yes.\nFor days.")
    branch = hermes.session(parent_session_id=parent, model_config=json.dumps({"_branched_from": parent}))
    bare = [{"role": row["role"], "content": row["content"]} for row in hermes.context(parent)]
    hermes.copy(branch, bare, keep_times=False)
    reloaded = [*bare[6:9], {"role": "assistant", "content": "Let me look.\nYes.\nFor days."}]
    compact(branch, [SUMMARY, *(reloaded if resumed else restamped(hermes.context(parent)[9:]))])
    assert hermarium.said(parent) == [*said, "Is it up?", "Let me look.", "Yes.\nFor days."]
    assert [each["role"] for each in hermarium.json("show", branch)["messages"]] == ["notice"]


def test_the_last_prompt_may_come_before_the_summary(hermes, hermarium, compact):
    session = hermes.session()
    said = chatter(hermes, session, 3)
    prompt = hermes.row(session, "user", "Fix the build")
    for number in range(4):
        hermes.tool(session, "terminal", {"command": f"make {number}"}, "failed")
    rows = {row["id"]: row for row in hermes.context(session)}
    compact(session, restamped([rows[prompt], SUMMARY, *list(rows.values())[-4:]]))
    assert hermarium.said(session) == [*said, "Fix the build"]
    assert sum(len(message["tool_calls"]) for message in hermarium.json("show", session)["messages"]) == 4


def test_the_same_words_before_another_tool_call_are_another_message(hermes, hermarium):
    session = hermes.session()

    def look(call_id):
        call = {"id": call_id, "function": {"name": "terminal", "arguments": "{}"}}
        hermes.row(session, "assistant", "Let me look.", tool_calls=json.dumps([call]))
        hermes.row(session, "tool", f"seen by {call_id}", tool_call_id=call_id, after=0.001)

    look("first")
    chatter(hermes, session, 4)
    look("second")
    hermes.now -= 4.99  # The summary follows at once.
    hermes.compress(session, "So far.", head=0, tail=2)
    hermes.compress(session, "And again.", head=0, tail=2)
    *_, second, summary, _ = hermarium.json("show", session)["messages"]
    assert ([call["result"] for call in second["tool_calls"]], summary["text"]) == (["seen by second"], "So far.")
