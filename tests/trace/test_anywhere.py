"""Trace needs the vault alone: any engine, any machine, any harness."""

import pytest

from hermarium import harnesses
from hermarium.harnesses.parsing import ParsedMessage, ParsedRow, Parser, ToolResult
from hermarium.harnesses.source import Listing, Source, SourceRow, Survey, Transcript
from hermarium.model import COMPACTION, Message, Session, ToolCall, Usage
from hermarium.sync import sync
from tests.support import JUNE_22, servers
from tests.support.captured import Talk
from tests.support.commands import Hermarium


def test_a_pushed_vault_traces_alike_and_drops_a_captured_message_that_was_stored(
    hermes, host, hermarium, postgres, tmp_path
):
    hub = Hermarium(tmp_path / "hub", HERMES_HOME=tmp_path / "nowhere")
    hub.configure(vault={"url": servers.new_database(postgres)})
    talk = Talk(hermes, host, source="telegram", chat=("42", "Ada"), title="The lease")
    talk.say("Read it")
    talk.use("read_file", {"path": "lease"}, "clause \0 " * 200)
    talk.answer("Done", usage={"input": 5})
    note = hermes.document("annex.pdf", b"the annex")
    host.gateway.receive(hermes.now + 2, "And this", *hermes.home.glob("cache/documents/*"))
    token = hub.json("token", "create", "laptop", "--push")["token"]
    with hub.serving() as client:
        hermarium.run("push", client.base_url, "--token-stdin", stdin=token)
        talk.say(note + "And this")
        hermarium.run("push", client.base_url)
        for page in ("/sessions", "/trace?q=LEASE", f"/apps/bots/b-default/trace/{talk.session}?view=cost"):
            assert "The lease" in client.get(page).text

    assert hub.json("trace", talk.session, "--call", 2, "--request") == talk.requests[1]
    for command in ("trace", "show"):
        assert hub.json(command, talk.session) == hermarium.json(command, talk.session)
    assert hub.said(talk.session) == ["Read it", "Done", "And this"]
    hermarium.run("check")


def test_a_vault_on_postgres_drains_the_spool(hermes, hermarium, postgres, request):
    hermarium.configure(vault={"url": servers.new_database(postgres)})
    host = request.getfixturevalue("host")
    talk = Talk(hermes, host, source="telegram", chat=("42", "Ada"))
    host.gateway.receive(hermes.now + 2, "Hello")
    hermarium.run("sync")
    talk.say("Hello")
    talk.answer("Hi")
    assert hermarium.said(talk.session) == ["Hello", "Hi"]
    assert hermarium.json("trace", talk.session, "--call", 1, "--request") == talk.requests[0]


class OtherHarness(Source):
    """Its rows have roles and fields of their own, and one reply may span several of them."""

    harness = "other"

    def stamp(self):
        return "same"

    def survey(self, memo):
        return Survey(listings=[Listing("other", "same", JUNE_22, 9)])

    def read(self, listing, cursor):
        rows = [SourceRow(key=str(number), at=JUNE_22 + number, role="event", fields="[]") for number in range(10)]
        return Transcript(session=Session(id="other", channel="cli", started_at=JUNE_22), rows=rows)


class OtherParser(Parser):
    def parse(self, row, following):
        def said(role, text, **fields):
            return {"says": [ParsedMessage(Message(role=role, text=text, at=JUNE_22, **fields))]}

        entries = [
            said("human", "Fix it"),
            {},
            said("bot", "Looking", tool_calls=[ToolCall("a", "read", "{}")]),
            said("bot", "", tool_calls=[ToolCall("b", "grep", "{}")]) | {"extends": True},
            {"results": [ToolResult("b", "found"), ToolResult("a", "text")]},
            said("bot", "Editing", tool_calls=[ToolCall("c", "edit", "{}", "edited")]),
            said("bot", "Fixed", usage=Usage(model="coder", input=7, cache_read=900)),
            said("notice", "It was fixed.", kind=COMPACTION),
            said("human", "Thanks"),
            said("bot", "Welcome"),
        ]
        return ParsedRow(**entries[row.number])


@pytest.mark.parametrize(
    ("number", "context"),
    [(3, ["Fix it", "Looking", "text", "found", "Editing", "edited"]), (4, ["It was fixed.", "Thanks"])],
)
def test_another_harness_is_traced_from_its_messages(vault, hermarium, home, number, context, monkeypatch):
    monkeypatch.setattr(harnesses, "parser_of", lambda name: OtherParser)
    assert sync(vault, sources=[OtherHarness("other", home)]).errors == []
    request = hermarium.json("trace", "other", "--call", number, "--request")
    assert [message["content"] for message in request["messages"]] == context
    calls = [call for turn in hermarium.json("trace", "other")["turns"] for call in turn["calls"]]
    assert (calls[2]["usage"]["cache_read"], calls[3]["compacted"]) == (900, True)
