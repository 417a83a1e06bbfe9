import base64
import hashlib

import pytest

from tests.support.agents import ClaudeCode, append, read, text


def spoken(hermarium, session):
    return [(m["kind"] or m["role"], m["text"]) for m in hermarium.json("show", session)["messages"]]


def test_only_typed_words_are_a_persons(enable, hermarium):
    claude = enable(ClaudeCode)
    session = claude.start()
    claude.user(session, "<command-name>/review</command-name>\n<command-args>the totals</command-args>")
    claude.user(session, "You are a reviewer.", isMeta=True)
    claude.user(session, [text("<ide_selection>a.py</ide_selection>"), text("Why <b>this</b>?")])
    claude.user(session, "<bash-input>ls</bash-input>")
    claude.user(session, "[Request interrupted by user]")
    append(claude.paths[session], {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Also b"}})
    assert [each for each in spoken(hermarium, session) if each[0] != "context"] == [
        ("command", "/review the totals"),
        ("human", "Why <b>this</b>?"),
        ("command", "!ls"),
        ("human", "Also b"),
    ]


def test_records_replayed_within_a_file_are_said_once(enable, hermarium):
    claude = enable(ClaudeCode)
    session = claude.start()
    for number in range(40):
        claude.turn(session, f"Question {number}", "Answer")
    before = hermarium.said(session)
    append(claude.paths[session], *read(claude.paths[session])[:6])
    assert hermarium.said(session) == before


def test_inline_subagents_become_sessions(enable, hermarium):
    claude = enable(ClaudeCode)
    claude.turn(session := claude.start(), "Survey it", "Delegating")
    hermarium.run("sync")
    for name in "ab":
        claude.user(session, f"Task {name}", isSidechain=True, uuid=name)
    for name in "ab":
        claude.reply(session, text(f"Done {name}"), isSidechain=True, parentUuid=name)
    assert hermarium.said(session) == ["Survey it", "Delegating"]
    assert hermarium.json("show", "agent-b")["messages"][0]["kind"] == "brief"
    assert hermarium.said("agent-b") == ["Done b"]
    assert hermarium.json("show", "agent-a")["parent"] == session


def test_the_users_title_outranks_the_models(enable, hermarium):
    claude = enable(ClaudeCode)
    claude.turn(session := claude.start(), "Hello", "Hi")
    leaf = read(claude.paths[session])[-1]["uuid"]
    append(claude.paths[session].with_name("other.jsonl"), {"type": "summary", "summary": "Summed", "leafUuid": leaf})
    assert [each["title"] for each in hermarium.json("sessions", "--all")] == ["Summed"]
    append(
        claude.paths[session], {"type": "custom-title", "customTitle": "Mine"}, {"type": "ai-title", "aiTitle": "Its"}
    )
    assert hermarium.json("show", session)["title"] == "Mine"


def test_a_pasted_image_becomes_a_file(enable, hermarium):
    claude, image = enable(ClaudeCode), b"\x89PNG made up"
    source = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(image).decode()}
    claude.user(session := claude.start(), [{"type": "image", "source": source}])
    [message] = hermarium.json("show", session)["messages"]
    assert [(file["direction"], file["sha256"]) for file in message["files"]] == [
        ("inbound", hashlib.sha256(image).hexdigest())
    ]


def test_a_record_of_the_wrong_shape_costs_no_other(enable, hermarium):
    claude = enable(ClaudeCode)
    claude.turn(session := claude.start(), "One", "Two")
    append(claude.paths[session], {"type": "assistant", "message": 7})
    claude.turn(session, "Three", "Four")
    assert "record 4 is a message without content" in hermarium.run("sync", status=1).stderr
    assert hermarium.said(session) == ["One", "Two", "Three", "Four"]


def test_a_copied_project_folder_doubles_nothing(enable, hermarium):
    claude = enable(ClaudeCode)
    claude.turn(session := claude.start(), "One", "Two")
    hermarium.run("sync")
    old = claude.paths[session]
    append(new := old.parent.with_name("-moved") / old.name, *read(old))
    claude.paths[session] = new
    claude.turn(session, "Three", "Four")
    assert (hermarium.said(session), hermarium.said(f"{session}~2")) == (["One", "Two"], ["Three", "Four"])


@pytest.fixture
def claude(enable):
    return enable(ClaudeCode)


def saved_output(claude, session, path):
    claude.turn(
        session, "run the tests", "One failed.", f"<persisted-output>\nToo large. Full output saved to: {path}\n\nok"
    )


def test_long_output_is_kept_and_outlasts_its_file(claude, hermarium):
    session = claude.start()
    path = claude.paths[session].with_suffix("") / "tool-results" / "call.txt"
    path.parent.mkdir(parents=True)
    path.write_text(output := "passed\n" * 5000 + "FAILED wombat", encoding="utf-8")
    saved_output(claude, session, path)
    assert len(hermarium.json("search", "wombat")) == 1
    path.unlink()
    hermarium.run("sync", "--full")
    assert [call["result"] for each in hermarium.json("show", session)["messages"] for call in each["tool_calls"]] == [
        output
    ]


def test_a_path_in_a_tools_output_leads_to_no_other_file(claude, hermarium, home):
    session, secret = claude.start(), home / "private" / "tool-results" / "key.txt"
    link = claude.paths[session].with_suffix("") / "tool-results" / "link.txt"
    for path in (secret, link):
        path.parent.mkdir(parents=True)
    secret.write_text("wombat", encoding="utf-8")
    link.symlink_to(secret)
    for path in (secret, link):
        saved_output(claude, session, path)
    assert hermarium.json("search", "wombat") == []


def test_the_line_after_a_task_notice_is_part_of_it(claude, hermarium):
    claude.turn(session := claude.start(), "lint it", "Started.")
    claude.user(session, "<task-notification>done</task-notification>\nFull transcript available at: /tmp/a.output")
    assert hermarium.said(session) == ["lint it", "Started."]


def test_a_file_that_yields_no_message_is_named_once(claude, hermarium):
    strange, empty = claude.paths[claude.start()], claude.paths[claude.start()]
    append(empty, {"type": "file-history-snapshot", "snapshot": {}})
    append(strange, {"type": "human", "message": "hello"})
    [error] = hermarium.json("sync", status=1)["errors"]
    assert error["source"] == str(strange)
    append(strange, {"type": "human", "message": "again"})
    hermarium.run("sync")
