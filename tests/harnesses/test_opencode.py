import json

from tests.support.agents import OpenCode, OpenCode2, OpenCodeFiles, text


def test_a_session_in_several_generations_is_read_from_the_newest(enable, hermarium):
    expected = []
    for generation, builder in enumerate([OpenCodeFiles, OpenCode, OpenCode2]):
        opencode, expected = enable(builder), []
        session = opencode.start()
        for number in range(generation + 1):
            opencode.turn(session, f"Question {number}", f"Answer {number}")
            expected += [f"Question {number}", f"Answer {number}"]
        assert hermarium.said(session) == expected
    assert len(hermarium.json("sessions", "--all")) == 1


def test_a_part_that_changes_in_place_updates_its_message(enable, hermarium):
    opencode = enable(OpenCode)
    opencode.turn(session := opencode.start(), "One", "Tw")
    hermarium.run("sync")
    opencode.sql("UPDATE part SET data = ? WHERE data ->> 'text' = 'Tw'", text("Two"))
    assert hermarium.said(session) == ["One", "Two"]


def test_a_reply_may_be_synced_before_its_parts_and_its_result(enable, hermarium):
    opencode = enable(OpenCode)
    opencode.message(session := opencode.start(), "assistant")
    [(message,)] = opencode.sql("SELECT id FROM message")
    hermarium.run("sync")
    call = {"type": "tool", "tool": "shell", "callID": "c", "state": {"status": "running"}}
    opencode.insert("part", id="p1", message_id=message, session_id=session, data=call)
    hermarium.run("sync")
    opencode.sql("UPDATE part SET data = ?", call | {"state": {"status": "error", "error": "No such file"}})
    opencode.insert("part", id="p2", message_id=message, session_id=session, data=text("It is missing."))
    [shown] = hermarium.json("show", session)["messages"]
    assert shown["text"] == "It is missing."
    assert [(each["result"], each["failed"]) for each in shown["tool_calls"]] == [("No such file", True)]


def test_credentials_are_never_read(enable, hermarium):
    opencode = enable(OpenCode)
    opencode.turn(opencode.start(), "One", "Two")
    opencode.sql("DROP TABLE credential; CREATE VIEW credential AS SELECT no_such_function()")
    assert hermarium.json("sync")["errors"] == []
    assert "credential" not in json.dumps(hermarium.json("discover", "--inspect", "opencode"))


def test_a_broken_database_is_named_and_marks_nothing_as_gone(enable, hermarium, home):
    opencode = enable(OpenCode)
    opencode.turn(opencode.start(), "One", "Two")
    hermarium.run("sync")
    (home / ".local/share/opencode/opencode.db").write_bytes(b"not a database" * 100)
    assert "opencode.db" in hermarium.run("sync", status=1).stderr
    assert [each["gone"] for each in hermarium.json("sessions", status=1)] == [False]


def test_numbers_written_as_text_count_as_numbers(enable, hermarium):
    opencode = enable(OpenCodeFiles)
    states = [{"status": "completed", "output": "ok", "metadata": {"exit": code}} for code in ("0", "2")]
    calls = [{"type": "tool", "tool": "shell", "state": state} for state in states]
    opencode.message(session := opencode.start(), "assistant", *calls, cost="0.25")
    [shown] = hermarium.json("show", session)["messages"]
    assert [call["failed"] for call in shown["tool_calls"]] == [False, True]
    assert hermarium.json("usage", "--since", "2026-06-01", "--until", "2026-06-30")["totals"]["cost"] == 0.25
