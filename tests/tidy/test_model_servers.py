"""What real servers refuse or do oddly, as their docs describe it, each against a stand-in."""

import json

import pytest
from msgspec import Struct

from hermarium.llm import ModelError, Overflow, Unreachable, connected
from hermarium.settings import Llm, Settings
from tests.support.loopback import Answer, LoopbackServer, json_answer


class Probe(Struct):
    ok: bool


def reply(content='{"ok": true}', finish="stop", tokens=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return json_answer({"choices": [choice], "usage": {"prompt_tokens": tokens}})


def error(status, message):
    return json_answer({"error": {"message": message, "code": status}}, status)


def openai(body):
    for name in ("chat_template_kwargs", "thinking"):
        if name in body:
            return error(400, f"Unknown parameter: '{name}'.")
    if "max_tokens" in body:
        return error(400, "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
    if body.get("reasoning_effort") == "none":
        return error(400, "Unsupported value: 'reasoning_effort' does not support 'none' with this model.")
    if "temperature" in body:
        return error(400, "Unsupported value: 'temperature' does not support 0 with this model.")
    return reply(finish="stop" if {"max_completion_tokens", "response_format"} <= body.keys() else "length")


def thinks_unless(name, value):
    return lambda body: reply() if body.get(name) == value else reply("", "length", reasoning="Hmm")


def deepseek(body):
    if body["response_format"]["type"] == "json_schema":
        return error(400, "This response_format type is unavailable now")
    return thinks_unless("thinking", {"type": "disabled"})(body)


SERVERS = {
    "OpenAI": openai,
    "Claude": lambda body: error(400, "`temperature` is deprecated.") if "temperature" in body else reply(),
    "Ollama": thinks_unless("reasoning_effort", "none"),
    "DeepSeek": deepseek,
    "llama.cpp": thinks_unless("chat_template_kwargs", {"enable_thinking": False}),
    "LM Studio": lambda body: reply("", reasoning_content='{"ok": true}'),
    "one that gives no cause": lambda body: error(400, "Bad request") if "temperature" in body else reply(),
}


class Server(LoopbackServer):
    def __init__(self, behaviour):
        self.behaviour, self.bodies = behaviour, []

    def answer(self, method, path, headers, body):
        self.bodies.append(json.loads(body))
        return self.behaviour(self.bodies[-1])

    def ask(self, folder=None, **llm):
        with connected(Settings(llm=Llm(backend="openai_compatible", base_url=self.url, **llm)), folder) as model:
            return model.ask("Reply in JSON.", "Are you there?", Probe).ok


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr("hermarium.llm.time.sleep", lambda seconds: None)


@pytest.mark.parametrize("name", SERVERS)
def test_each_server_answers_and_what_it_refused_is_not_sent_in_a_later_run(name, tmp_path):
    with Server(SERVERS[name]) as server:
        assert server.ask(tmp_path)
        server.bodies.clear()
        assert server.ask(tmp_path) and len(server.bodies) == 1


def test_extra_fields_are_passed_on_and_a_null_takes_one_out():
    with Server(lambda body: reply()) as server:
        server.ask(extra_body={"top_k": 20, "temperature": None})
    assert server.bodies[0]["top_k"] == 20 and "temperature" not in server.bodies[0]


@pytest.mark.parametrize(
    "first", [error(529, "Overloaded"), error(429, "Reduce the prompt length or the maximum tokens requested")]
)
def test_a_busy_server_is_asked_again(first):
    with Server(lambda body: reply() if server.bodies[1:] else first) as server:
        assert server.ask()


@pytest.mark.parametrize(
    ("answer", "kind", "cause"),
    [
        (reply(tokens=2050), Overflow, "cut its input"),
        (reply(tokens=16387), Overflow, "cut its input"),
        (error(429, "Reduce the maximum tokens requested"), ModelError, "429"),
        (error(403, "Your input was flagged"), ModelError, "flagged"),
        (error(402, "Insufficient credits"), Unreachable, "credits"),
        (json_answer({"error": {"code": 402, "message": "Insufficient credits"}}), Unreachable, "credits"),
        (json_answer({"choices": [{"error": {"code": 502, "message": "Provider down"}}]}), ModelError, "Provider"),
        (Answer(b"<html>", 200, "text/html"), Unreachable, "OpenAI-compatible"),
    ],
)
def test_a_failure_is_read_for_what_it_is(answer, kind, cause):
    with Server(lambda body: answer) as server, pytest.raises(ModelError, match=cause) as raised:
        server.ask()
    assert raised.type is kind
