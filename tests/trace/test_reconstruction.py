import base64
import json

import pytest


def contexts(hermarium, session):
    """For each call, what its request said."""
    calls = [call for turn in hermarium.json("trace", session)["turns"] for call in turn["calls"]]
    requests = (hermarium.json("trace", session, "--call", call["number"], "--request") for call in calls)
    return [[message["content"] for message in request["messages"]] for request in requests]


def live(hermes, session):
    return [row["api_content"] or row["content"] for row in hermes.context(session)]


def test_calls_are_numbered_through_the_session_with_tools_in_order(hermes, hermarium):
    session = hermes.session(system_prompt="Be brief.", title="Chores")
    hermes.turn(session, "Tidy up", "Done", [("sweep", {"room": "hall"}, "swept"), ("mop", {}, '{"error": "dry"}')])
    hermes.row(session, "user", "Nobody answered this")
    hermes.turn(session, "Thanks", "Welcome")
    report = hermarium.json("trace", session)

    assert (report["meta"]["title"], report["system_prompt"], report["turn_count"]) == ("Chores", "Be brief.", 3)
    assert [[call["number"] for call in turn["calls"]] for turn in report["turns"]] == [[1, 2, 3], [], [4]]
    assert [tool for call in report["turns"][0]["calls"] for tool in call["tools"]] == [
        {"name": "sweep", "arguments": {"room": "hall"}, "result": "swept", "failed": False},
        {"name": "mop", "arguments": {}, "result": '{"error": "dry"}', "failed": True},
    ]
    assert contexts(hermarium, session)[:2] == [["Be brief.", "Tidy up"], ["Be brief.", "Tidy up", "", "swept"]]
    assert "Reconstructed calls" in hermarium.run("trace", session).output
    with hermarium.app() as client:
        assert client.get(f"/trace/{session}").json() == report
        assert client.get("/sessions").json() == [report["meta"]]


@pytest.mark.parametrize("change", ["compress", "rotate", "branch", "undo", "retry"])
@pytest.mark.parametrize("synced_before", [False, True])
def test_each_call_has_the_context_that_stood_at_the_time(hermes, hermarium, change, synced_before):
    session = hermes.session()
    for number in range(5):
        hermes.turn(session, f"Question {number}", f"Answer {number}", [("look", {}, f"Sight {number}")])
    before = live(hermes, session)
    if synced_before:
        hermarium.run("sync")
    changes = {
        "compress": lambda: hermes.compress(session, "They talked."),
        "rotate": lambda: hermes.compress(session, "They talked.", rotate=True),
        "branch": lambda: hermes.branch(session),
        "undo": lambda: hermes.undo(session),
        "retry": lambda: hermes.retry(session, "Another answer"),
    }
    current = changes[change]() or session
    hermes.turn(current, "Last question", "Last answer")

    assert contexts(hermarium, current)[-1] == live(hermes, current)[:-1]
    if synced_before or change != "retry":
        assert contexts(hermarium, session)[9] == before[:-1]
    last = hermarium.json("trace", current)["turns"][-1]["calls"][0]
    assert last["compacted"] == (change in ("compress", "rotate"))
    assert last["number"] == {"rotate": 1, "branch": 1, "retry": 12 if synced_before else 10}.get(change, 11)


def test_each_call_has_the_system_prompt_that_the_vault_saw_then(hermes, hermarium):
    session = hermes.session(system_prompt="First version")
    hermes.turn(session, "One", "Yes")
    hermarium.run("sync")
    hermes.update(session, system_prompt="Second version")
    hermes.turn(session, "Two", "No")
    assert [context[0] for context in contexts(hermarium, session)] == ["First version", "Second version"]


def test_recall_is_split_into_its_sections(hermes, hermarium):
    session = hermes.session()
    recall = "<memory-context>\n## Session Summary\nTesting.\n\n## User Peer Card\nAda\n</memory-context>"
    hermes.row(session, "user", "Hello", api_content=f"Hello\n\n{recall}")
    hermes.row(session, "assistant", "Hi")
    blocks = hermarium.json("trace", session, "--call", 1)["new"][0]["items"][0]["blocks"]
    assert [block["title"] for block in blocks if block["kind"] == "recall"] == [
        "",
        "Session Summary",
        "User Peer Card",
    ]
    assert "".join(block["text"] for block in blocks) == f"Hello{recall}"
    assert hermarium.json("trace", session)["findings"]["context"][0]["recall"] > 20


def test_an_image_is_back_in_the_request(hermes, hermarium):
    url = f"data:image/png;base64,{base64.b64encode(b'picture' * 500).decode()}"
    content = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": url}}]
    session = hermes.session()
    hermes.turn(session, f"\0json:{json.dumps(content)}", "A picture")
    assert contexts(hermarium, session) == [[content]]


def test_a_delegation_links_to_its_subagent(hermes, hermarium):
    parent = hermes.session()
    hermes.row(parent, "user", "Get help")
    hermes.tool(parent, "delegate_task", {"tasks": [{"goal": 'Count the "crates"'}]}, "started")
    child = hermes.session("subagent", parent_session_id=parent, model_config=json.dumps({"_delegate_from": parent}))
    hermes.turn(child, 'Count the "crates"', "Nine")
    hermes.tool(parent, "look", {}, "nothing")
    subagents = [hermarium.json("trace", parent, "--call", number)["tools"][0]["subagents"] for number in (1, 2)]
    assert [[each["session"] for each in found] for found in subagents] == [[child], []]
    assert hermarium.json("trace", child)["turns"][0]["user"] == 'Count the "crates"'


def test_a_wrong_call_is_named(hermes, hermarium):
    session = hermes.session()
    hermes.turn(session, "Hello", "Hi")
    assert "has 1" in hermarium.run("trace", session, "--call", 2, status=1).stderr
    assert "no attempt 2" in hermarium.run("trace", session, "--call", 1, "--request", "--attempt", 2, status=1).stderr
    assert "needs --call" in hermarium.run("trace", session, "--request", status=2).stderr
