"""What real Hermes can't be made to do on cue."""

import json

import pytest

from hermarium.bridge import sending
from hermarium.bridge.access import Access
from hermarium.bridge.service import BridgeService
from hermarium.errors import BadRequest
from tests.support.commands import eventually
from tests.support.mcp_client import agent_of
from tests.support.scripted_serve import TOKEN, Gate, Refusal


@pytest.fixture
def desk(hermarium, scripted):
    return BridgeService(Access(folder=hermarium.folder), "test-agent")


def send(desk, text="", conversation=None, wait=25, request_id=None):
    outcome = desk.send(text, conversation, wait, request_id)
    desk.confirm(outcome)
    return outcome


def gated(scripted, reply="At last."):
    gate = Gate()

    async def script(runtime, text):
        await gate.wait()
        return reply

    scripted.script = script
    return gate


def test_no_wait_outlasts_the_limit_and_a_repeated_send_runs_one_turn(desk, scripted, monkeypatch):
    monkeypatch.setattr(sending, "LONGEST_WAIT", 1.0)
    gate = gated(scripted)
    first, repeated = send(desk, "Think hard", wait=90), send(desk, "Think hard", wait=90)
    assert (first.status, repeated.status, repeated.request_id) == ("still_running", "still_running", first.request_id)
    assert send(desk, "Think hard", first.conversation, wait=0).request_id == first.request_id
    gate.opened.set()
    assert eventually(lambda: send(desk, request_id=first.request_id).reply) == "At last."
    assert len(scripted.methods("prompt.submit")) == 1


def test_a_message_that_lost_the_race_gets_its_own_reply_and_not_the_running_turns(desk, scripted):
    between = Gate()
    scripted.between_turns = between.wait
    scripted.before_submit = lambda runtime: runtime.submit("the owner's words")
    queued = send(desk, "mine", wait=0)
    assert between.reached.wait(60)
    assert [row["role"] for row in scripted.sessions[queued.conversation].rows] == ["user", "user", "assistant"]
    assert send(desk, request_id=queued.request_id, wait=1.5).status == "still_running"
    between.opened.set()
    assert send(desk, request_id=queued.request_id).reply == "You said: mine"
    assert scripted.methods("prompt.submit")[0]["params"]["queued"] is True


def test_a_conversation_that_another_runtime_owns_is_busy(desk, scripted):
    scripted.add("theirs").owned_elsewhere = True
    assert send(desk, "Hello", "theirs", wait=0).status == "busy"
    assert not scripted.methods("prompt.submit")


def test_a_turn_that_a_terminal_is_running_is_left_alone_until_it_is_stale(desk, scripted):
    row = scripted.add("theirs").store("user", "Typed a moment ago")
    assert send(desk, "Hello", "theirs", wait=0).status == "busy"
    row["timestamp"] -= 3600
    assert send(desk, "Hello", "theirs").status == "replied"


def test_a_failed_phone_turn_holds_nothing_and_two_chats_are_never_guessed_between(desk, scripted):
    scripted.add("ada", source="telegram", chat_id="1").store("user", "This turn failed")
    assert send(desk, "Hello", "telegram").conversation == "ada"
    scripted.add("eve", source="telegram", chat_id="2")
    with pytest.raises(BadRequest, match="2 Telegram chats"):
        send(desk, "Hello", "telegram")


def test_a_reply_is_found_past_the_first_page_and_across_a_compression(desk, scripted):
    async def compressing(runtime, text):
        later = scripted.add("later")
        later.store("user", f"[CONTEXT SUMMARY]: They wrote {text}")
        for number in range(600):
            later.store("assistant" if number % 2 else "user", "Old words", finish_reason="stop")
        later.store("user", text)
        later.store("user", "[Your active task list was preserved across context compression]")
        later.store("assistant", "Cut ", finish_reason="length")
        later.store("user", "[System: Your previous response was truncated. Continue.]")
        later.store("assistant", "and whole.", finish_reason="stop")
        later.store("user", "[ASYNC DELEGATION COMPLETE]")
        later.store("assistant", "About something else.", finish_reason="stop")
        runtime.record |= {"end_reason": "compression", "continued_in": "later"}

    echo, scripted.script = scripted.script, compressing
    outcome = send(desk, "Go on")
    assert (outcome.reply, outcome.conversation) == ("Cut and whole.", "later")
    scripted.script = echo
    assert send(desk, "And then").conversation == "later"


@pytest.mark.parametrize(
    "row", [{"content": "Operation interrupted."}, {"content": "(empty)", "finish_reason": "stop"}]
)
def test_hermes_own_words_about_a_broken_turn_are_no_reply(desk, scripted, row):
    async def script(runtime, text):
        runtime.store("assistant", **row)

    scripted.script = script
    outcome = send(desk, "Hello")
    assert (outcome.status, outcome.reply) == ("ended", None)


def test_a_dropped_socket_loses_no_reply(desk, scripted):
    gate = gated(scripted)
    request = send(desk, "Hello", wait=0).request_id
    scripted.drop_sockets()
    gate.opened.set()
    assert send(desk, request_id=request).reply == "At last."
    assert len(scripted.methods("prompt.submit")) == 1


def test_a_refusal_hides_the_servers_words_and_does_not_count_as_sent(hermarium, scripted):
    def refuse(runtime):
        raise Refusal(5000)

    with agent_of(hermarium) as agent:
        scripted.before_submit = refuse
        error = agent.error("send", text="Hello")
        assert "hermes logs" in error and "Traceback" not in error and TOKEN not in error
        scripted.before_submit = lambda runtime: None
        assert agent.send("Hello")["status"] == "replied"


def test_secrets_and_recall_from_the_server_never_reach_the_agent(desk, scripted):
    key = "sk-" + "A1b2C3d4" * 4

    async def script(runtime, text):
        runtime.rows[0]["api_content"] = f"{text}\n\n<memory-context>a private fact</memory-context>"
        call = runtime.call("terminal", json.dumps({"command": f"{'x' * 140} {key}", "password": "hunter"}))
        runtime.store("tool", json.dumps({"error": f"{'y' * 150} {TOKEN}"}), tool_call_id=call)
        return f"{key} {TOKEN} <memory-context>a private fact</memory-context> {'long ' * 50_000}"

    scripted.script = script
    for result in (repr(send(desk, "Hello")), desk.read(None, 100)):
        assert "[REDACTED]" in result and "more characters" in result and len(result) < 25_000
        assert not any(part in result for part in ("sk-A1", TOKEN[:7], "private fact", "hunter"))
