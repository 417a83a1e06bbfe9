"""A made-up session that both Hermes' rows and the capture plugin know."""

import json

import pytest

from tests.support.mock_host import MockHost


@pytest.fixture
def host(hermes, hermarium):
    """The plugin, installed in the root profile and loaded."""
    hermarium.run("capture", "install")
    with MockHost(hermes.home) as host:
        yield host


def schema(name, words=30):
    return {"type": "function", "function": {"name": name, "description": f"Does {name}. " * words, "parameters": {}}}


class Talk:
    """Change `model`, `system` or `tools` between calls at will. `requests` holds what the model was sent."""

    def __init__(self, hermes, host, system="You are a clerk.", **session):
        self.hermes, self.host, self.session = hermes, host, hermes.session(system_prompt=system, **session)
        self.model, self.system, self.tools = "made-up-model", system, [schema("read_file"), schema("paint")]
        self.messages, self.requests, self.turns = [], [], 0

    def say(self, text, sent=None):
        self.turns += 1
        self.hermes.row(self.session, "user", text, api_content=sent)
        self.messages.append({"role": "user", "content": sent or text})

    def answer(self, text, **outcome):
        self.call(reply=text, **outcome)
        self.hermes.row(self.session, "assistant", text, finish_reason="stop")
        self.messages.append({"role": "assistant", "content": text})

    def use(self, tool, arguments, result, **outcome):
        id = f"call_{self.session}_{len(self.requests)}"
        self.call(tools=[(id, tool, arguments)], **outcome)
        calls = [{"id": id, "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}]
        self.hermes.row(self.session, "assistant", "", tool_calls=json.dumps(calls))
        self.hermes.row(self.session, "tool", result, tool_call_id=id)
        self.messages.append({"role": "assistant", "content": "", "tool_calls": calls})
        self.messages.append({"role": "tool", "content": result, "tool_call_id": id})

    def call(self, **outcome):
        messages = [{"role": "system", "content": self.system}, *self.messages]
        self.requests.append({"model": self.model, "messages": messages, "tools": self.tools})
        self.hermes.now += 1
        with self.host.at(self.hermes.now):
            self.host.call(self.session, self.requests[-1], **{"turn": f"turn {self.turns}"} | outcome)
