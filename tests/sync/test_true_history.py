"""Each message once, in order, whatever Hermes has done to its rows."""

import pytest

from hermarium.harnesses.hermes.synthetic import SUMMARY_END, SUMMARY_START
from tests.support import JUNE_22
from tests.support.homes import chatter, image_row


def states(hermarium, session):
    messages = hermarium.json("show", session)["messages"]
    return [(message["text"], message["state"], message["gone"]) for message in messages]


@pytest.mark.parametrize("keep_times", [False, True])
@pytest.mark.parametrize("sync_between", [False, True])
def test_compression_hides_nothing_and_doubles_nothing(hermes, hermarium, keep_times, sync_between):
    session, said = hermes.session(), []
    for topic in ("first", "second", "third"):
        said += chatter(hermes, session, 6, topic)
        if sync_between:
            hermarium.run("sync")
        hermes.compress(session, "The same summary each time.", keep_times=keep_times)
    assert hermarium.said(session) == said
    notices = [message for message in hermarium.json("show", session)["messages"] if message["role"] == "notice"]
    assert [(notice["kind"], notice["text"]) for notice in notices] == [
        ("compaction", "The same summary each time.")
    ] * 3


def test_compacted_rows_are_history_even_with_no_summary(hermes, hermarium):
    session = hermes.session()
    said = chatter(hermes, session, 20)
    hermes.database.execute("UPDATE messages SET active = 0, compacted = 1 WHERE id <= 30")
    assert states(hermarium, session) == [(text, "kept", False) for text in said]


def test_a_replayed_tail_counts_once_and_on_its_first_day_while_real_repeats_stay(hermes, hermarium):
    session = hermes.session()
    said = chatter(hermes, session, 8)
    tail = hermes.context(session)[-10:]
    hermes.copy(session, tail, keep_times=True)
    hermes.now += 86_400
    for row in tail:
        hermes.row(session, row["role"], row["content"], after=1)
    hermarium.run("sync")
    hermes.copy(session, tail, keep_times=True)
    for pause in (60, 0, 60):
        hermes.row(session, "user", "ok", after=pause)
    assert hermarium.said(session) == [*said, "ok", "ok", "ok"]
    [bot] = hermarium.json("bots")
    assert bot["messages"] == len(said) + 3
    assert [hit["at"][:10] for hit in hermarium.json("search", '"point 7"')] == ["2026-06-22"] * 2


@pytest.mark.parametrize("rotate", [False, True])
def test_a_real_repeat_right_after_a_copied_tail_stays(hermes, hermarium, rotate):
    first = hermes.session()
    said = chatter(hermes, first, 4)
    for _ in range(2):
        hermes.turn(first, "ok", "Anything else?")
    second = hermes.compress(first, "Summary", tail=2, rotate=rotate)
    hermes.turn(second, "ok", "Anything else?")
    found = hermarium.said(first) + (hermarium.said(second) if rotate else [])
    assert found == said + ["ok", "Anything else?"] * 3


@pytest.mark.parametrize(
    "merged",
    [
        "[PRIOR CONTEXT — for reference]\n{text}\n\n[END OF PRIOR CONTEXT — COMPACTION SUMMARY BELOW]\n\n{summary}",
        "{summary}\n\n{text}",
    ],
)
def test_a_summary_merged_into_a_copied_message_is_a_notice(hermes, hermarium, merged):
    session = hermes.session()
    said, rows = chatter(hermes, session, 5), hermes.context(session)
    rows[-3]["content"] = merged.format(
        text=rows[-3]["content"], summary=f"{SUMMARY_START}\nIn short.\n\n{SUMMARY_END}"
    )
    hermes.database.execute("UPDATE messages SET active = 0, compacted = 1")
    hermes.now += 60
    hermes.copy(session, rows[:2] + rows[-3:], keep_times=False)
    assert [text for text, *_ in states(hermarium, session)] == [*said, "In short."]


def test_copies_that_were_joined_shortened_or_encoded_again_are_still_copies(hermes, hermarium):
    session = hermes.session()
    hermes.turn(session, "Look\n\n[Image attached at: /nowhere/a.png]\n[screenshot]", "Red.")
    said = chatter(hermes, session, 3)
    hermes.row(session, "user", "One\n\nthought")
    hermes.turn(session, "And another", "Read.", [("read_file", {"path": "a"}, "the whole output")])
    rows = hermes.context(session)
    rows[0]["content"] = image_row("Look\n\n[Image attached at: /nowhere/a.png]", b"the image")
    rows[-4]["content"], rows[-2]["content"] = "One\n\nthought\n\nAnd another", "[output cleared]"
    hermes.database.execute("UPDATE messages SET active = 0, compacted = 1")
    hermes.now += 60
    hermes.copy(
        session, [*rows[:2], {"role": "user", "content": "[CONTEXT SUMMARY]: So far."}, *rows[-4:]], keep_times=False
    )
    assert hermarium.said(session) == ["Look", "Red.", *said, "One\n\nthought", "And another", "Read."]
    messages = hermarium.json("show", session)["messages"]
    assert [call["result"] for message in messages for call in message["tool_calls"]] == ["the whole output"]
    assert [(file["name"], file["size"]) for file in messages[0]["files"]] == [("a.png", len(b"the image"))]


def test_a_parent_that_was_given_its_whole_transcript_again_has_it_once(hermes, hermarium):
    parent = hermes.session("telegram")
    said, rows = chatter(hermes, parent, 6), hermes.context(parent)
    child = hermes.compress(parent, "Summary", rotate=True, keep_times=True)
    hermes.copy(parent, rows, keep_times=True)
    assert (hermarium.said(parent), hermarium.said(child)) == (said, [])


@pytest.mark.parametrize("kind", ["branch", "continuation"])
def test_a_sync_in_the_middle_of_a_copy_doubles_nothing(hermes, hermarium, kind):
    parent = hermes.session()
    said = chatter(hermes, parent, 6)
    child = hermes.branch(parent) if kind == "branch" else hermes.compress(parent, "Summary", rotate=True)
    hermes.turn(child, "Its own", "Yes.")
    rows = hermes.context(child)
    hermes.database.execute("DELETE FROM messages WHERE session_id = ?", (child,))
    for row in rows:
        hermes.insert("messages", row)
        hermarium.run("sync")
    assert (hermarium.said(parent), hermarium.said(child)) == (said, ["Its own", "Yes."])


def test_a_turn_that_only_the_branch_has_goes_back_to_the_parent(hermes, hermarium):
    parent = hermes.session()
    said = chatter(hermes, parent, 4)
    child = hermes.branch(parent)
    hermes.database.execute("DELETE FROM messages WHERE id IN (3, 4)")
    assert (hermarium.said(parent), hermarium.said(child)) == (said, [])


def test_an_original_that_a_carried_copy_supersedes_is_not_undone(hermes, hermarium):
    session = hermes.session()
    said = chatter(hermes, session, 6)
    hermes.compress(session, "Summary", keep_times=True)
    hermes.database.execute("UPDATE messages SET compacted = 0 WHERE id <= 3 OR id BETWEEN 9 AND 12")
    assert states(hermarium, session) == [(text, "kept", False) for text in [*said, "Summary"]]


def test_an_undo_reaches_a_message_through_its_copy(hermes, hermarium):
    parent = hermes.session()
    chatter(hermes, parent, 6)
    hermarium.run("sync")
    hermes.undo(hermes.compress(parent, "Summary", rotate=True))
    hermarium.run("sync", "--full")
    assert [state for _, state, _ in states(hermarium, parent)] == ["kept"] * 10 + ["undone"] * 2


def test_a_retry_keeps_what_it_erased(hermes, hermarium):
    session = hermes.session("telegram")
    said = chatter(hermes, session, 4)
    hermes.compress(session, "Summary", head=2, tail=2, keep_times=True)
    hermes.turn(session, "Azores", "Good choice.")
    hermarium.run("sync")
    hermes.retry(session, "Lovely in August.")
    assert states(hermarium, session) == [
        *((text, "kept", 2 <= index < 6) for index, text in enumerate(said)),
        ("Summary", "kept", False),
        ("Azores", "undone", True),
        ("Good choice.", "undone", True),
        ("Azores", "kept", False),
        ("Lovely in August.", "kept", False),
    ]


def test_a_pruned_session_stays_marked_gone_and_its_child_keeps_the_link(hermes, hermarium):
    parent = hermes.session(title="Old")
    said = chatter(hermes, parent, 6)
    child = hermes.compress(parent, "Summary", rotate=True)
    hermarium.run("sync")
    hermes.prune(parent)
    hermes.turn(child, "Later", "Yes.")
    assert states(hermarium, parent) == [(text, "kept", True) for text in said]
    assert {each["id"]: (each["gone"], each["parent"]) for each in hermarium.json("sessions")} == {
        parent: (True, None),
        child: (False, parent),
    }


@pytest.mark.parametrize("keep_times", [False, True])
@pytest.mark.parametrize("unseen_between", [False, True])
def test_a_child_finds_a_parent_that_was_pruned_before_any_sync_saw_the_link(
    hermes, hermarium, keep_times, unseen_between
):
    parent, bystander = hermes.session(), hermes.session()
    said = chatter(hermes, parent, 6)
    chatter(hermes, bystander, 3, "something else")
    hermarium.run("sync")
    last = hermes.branch(parent) if unseen_between else parent
    child = hermes.compress(last, "Summary", rotate=True, keep_times=keep_times)
    hermes.turn(child, "Later", "Yes.")
    for session in {parent, bystander, last}:
        hermes.prune(session)
    assert (hermarium.said(parent), hermarium.said(child)) == (said, ["Later", "Yes."])
    shown = hermarium.json("show", child)
    assert (shown["parent"], shown["relation"]) == (parent, "continuation")


def test_a_pruned_session_with_the_same_greeting_is_no_parent(hermes, hermarium):
    stranger = hermes.session()
    hermes.turn(stranger, "Hi", "Hello!")
    hermarium.run("sync")
    hermes.prune(stranger)
    session = hermes.session()
    hermes.turn(session, "Hi", "Hello!")
    said = chatter(hermes, session, 3)
    hermes.compress(session, "Summary")
    assert hermarium.said(session) == ["Hi", "Hello!", *said]
    assert hermarium.json("show", session)["parent"] is None


def test_a_head_that_only_a_rewrite_shows_is_known_when_it_is_copied_again(hermes, hermarium):
    session = hermes.session()
    hermes.turn(session, "Mistake", "Oh.")
    hermarium.run("sync")
    hermes.undo(session)
    chatter(hermes, session, 6)
    hermes.compress(session, "First summary", head=2)
    hermes.retry(session, "Again.")
    hermarium.run("sync")
    child = hermes.compress(session, "Second summary", head=3, tail=2, rotate=True)
    assert hermarium.said(child) == []


def test_a_copied_prompt_with_a_later_time_of_its_own_is_a_repeat(hermes, hermarium):
    session = hermes.session()
    chatter(hermes, session, 4)
    hermes.row(session, "user", "go on", after=45)
    hermarium.run("sync")
    hermes.row(session, "assistant", "First.")
    hermes.turn(session, "go on", "Second.")
    hermes.compress(session, "Summary", head=0, tail=2, keep_times=True)
    hermes.turn(session, "And?", "Hm.")
    hermes.retry(session, "That is all.")
    assert hermarium.said(session)[-5:] == ["go on", "go on", "Second.", "And?", "That is all."]


def test_rows_edited_in_place_are_noticed_and_lose_no_words(hermes, hermarium):
    session = hermes.session()
    hermes.turn(session, "First wording", "Half a")
    hermes.turn(session, "Next", "Done.")
    hermarium.run("sync")
    hermes.database.execute("""
        UPDATE messages SET content = 'Other wording' WHERE id = 1;
        UPDATE messages SET content = 'Half a reply' WHERE id = 2;
        UPDATE messages SET api_content = 'Next <memory-context>likes tea</memory-context>' WHERE id = 3
    """)
    messages = hermarium.json("show", session)["messages"]
    assert [(message["text"], message["gone"], message["recall"]) for message in messages] == [
        ("First wording", True, None),
        ("Other wording", False, None),
        ("Half a reply", False, None),
        ("Next", False, "likes tea"),
        ("Done.", False, None),
    ]


def test_order_follows_the_rows_when_the_clock_goes_back(hermes, hermarium):
    session = hermes.session()
    hermes.turn(session, "First", "Second")
    hermes.now -= 3600
    hermes.turn(session, "Third", "Fourth")
    assert hermarium.said(session) == ["First", "Second", "Third", "Fourth"]


def test_a_result_that_arrives_after_a_sync_joins_its_call(hermes, hermarium):
    session = hermes.session()
    hermes.tool(session, "terminal", {"command": "make"}, '{"output": "linker broke", "exit_code": 2}')
    [result] = hermes.select("messages", "role = 'tool'")
    hermes.database.execute("DELETE FROM messages WHERE role = 'tool'")
    hermarium.run("sync")
    hermes.insert("messages", result)
    [message] = hermarium.json("show", session)["messages"]
    assert message["tool_calls"] == [
        {"name": "terminal", "arguments": {"command": "make"}, "result": result["content"], "failed": True}
    ]
    assert len(hermarium.json("search", "linker make")) == 1


def test_two_oks_sent_in_one_second_stay_though_a_reply_comes_between(hermes, hermarium):
    session = hermes.session("telegram")
    for _ in range(2):
        hermes.row(session, "user", "ok", timestamp=JUNE_22)
        hermarium.run("sync")
        hermes.row(session, "assistant", "Anything else?")
    assert hermarium.said(session) == ["ok", "Anything else?"] * 2


def test_a_prompt_that_a_compaction_moves_into_its_tail_is_a_copy(hermes, hermarium):
    session = hermes.session()
    hermes.row(session, "user", "Please count")
    for number in range(5):
        hermes.tool(session, "count", {"number": number}, "counted")
    prompt, *calls = hermes.context(session)
    hermes.database.execute("UPDATE messages SET active = 0, compacted = 1")
    hermes.now += 60
    summary = {"role": "user", "content": "[CONTEXT SUMMARY]: So far."}
    hermes.copy(session, [summary, *calls[4:6], prompt, *calls[6:]], keep_times=False)
    assert [text for text, *_ in states(hermarium, session)] == ["Please count", *[""] * 5, "So far."]


def test_a_rotation_in_the_middle_of_a_turn_of_tool_calls_doubles_nothing(hermes, hermarium):
    session = hermes.session()
    hermes.row(session, "user", "Please count")
    for _ in range(3):
        for number in range(5):
            hermes.tool(session, "count", {"number": number}, "counted")
        session = hermes.compress(session, f"Until {hermes.now}", head=1, rotate=True)
    assert hermarium.json("bots")[0]["messages"] == 16
