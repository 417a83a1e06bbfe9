"""History as real Hermes writes it. Only the model and Telegram's API are stand-ins."""

import hashlib

import pytest

from tests.support.commands import eventually
from tests.support.homes import PDF
from tests.support.model_server import ModelServer, Tool
from tests.support.real_hermes import RealHermes
from tests.support.telegram import Telegram

SHORT_TAIL = {"protect_first_n": 3, "protect_last_n": 4}
PADDING = "Some detail that makes a summary worth having. " * 30

TERMINAL_SESSION = """
import os, cli
terminal = cli.HermesCLI(resume={resume!r})
for line in {lines!r}:
    terminal.process_command(line) if line.startswith("/") else terminal.chat(line)
os._exit(0)
"""


def test_a_terminal_session_through_undo_compression_and_a_branch(home, hermarium):
    turns = [(f"Question {number}?", f"Answer {number}. {PADDING}".strip()) for number in range(7)]
    lines = [*(said for said, _ in turns), "Mistake", "/undo", "/compress", "ok", "ok", "/branch Aside", "Branched?"]
    with ModelServer(default="Fine.") as model, RealHermes(home, model, compression=SHORT_TAIL) as hermes:
        for said, reply in turns:
            model.script(said, *([Tool("terminal", command="echo forty-two")] if said == "Question 6?" else []), reply)
        hermes.python(TERMINAL_SESSION.format(resume=None, lines=lines))
    branch, first = hermarium.json("sessions")
    assert (branch["relation"], branch["parent"], branch["title"]) == ("branch", first["id"], "Aside")
    assert hermarium.said(branch["id"]) == ["Branched?", "Fine."]
    assert hermarium.said(first["id"]) == [
        *(text for turn in turns for text in turn),
        "Mistake",
        *["Fine.", "ok"] * 2,
        "Fine.",
    ]
    messages = hermarium.json("show", first["id"])["messages"]
    assert [each["text"] for each in messages if each["state"] == "undone"] == ["Mistake", "Fine."]
    assert [each["kind"] for each in messages if each["role"] == "notice"] == ["compaction"]
    [call] = [call for each in messages for call in each["tool_calls"]]
    assert "forty-two" in call["result"]


@pytest.mark.parametrize("in_place", [True, False])
def test_a_resumed_session_with_a_task_list_through_partial_and_whole_compressions(home, hermarium, in_place):
    turns = [(f"Question {number}?", f"Answer {number}. {PADDING}".strip()) for number in range(16)]
    asked = [said for said, _ in turns]
    lines = [*asked[5:9], "/compress here 2", *asked[9:11], "/branch", *asked[11:15], "/compress", asked[15]]
    compression = SHORT_TAIL | {"in_place": in_place}
    with ModelServer() as model, RealHermes(home, model, compression=compression) as hermes:
        plan = Tool("todo", todos=[{"id": "1", "content": "Sign the lease", "status": "pending"}])
        for said, reply in turns:
            model.script(said, *([plan] if said == "Question 5?" else []), reply)
        hermes.python(TERMINAL_SESSION.format(resume=None, lines=asked[:5]))
        hermes.python(TERMINAL_SESSION.format(resume=hermarium.json("sessions")[0]["id"], lines=lines))
    sessions = sorted(hermarium.json("sessions"), key=lambda session: session["started_at"])
    assert len(sessions) == (2 if in_place else 4)
    assert [text for each in sessions for text in hermarium.said(each["id"])] == [t for turn in turns for t in turn]


def test_a_gateway_chat_with_files_compression_a_retry_and_a_reset(home, hermarium):
    (home / "totals.csv").write_bytes(b"month,total\n")
    said = []
    with ModelServer() as model, Telegram() as phone, RealHermes(home, model, compression=SHORT_TAIL) as hermes:

        def exchange(text, reply, send=phone.say):
            model.script(text, reply)
            send(text)
            phone.delivered(reply[:9])
            said.extend([text, reply.partition("\nMEDIA:")[0]])
            hermarium.run("sync")

        with hermes.gateway(phone):
            exchange("The lease", "Received.", lambda caption: phone.send_document("lease 1.pdf", PDF, caption))
            exchange("Send totals", f"Here they are\nMEDIA:{home / 'totals.csv'}")
            for number in range(5):
                exchange(f"Question {number}?", f"Answer {number}. {PADDING}".strip())
            phone.say("/compress")
            eventually(lambda: hermarium.json("search", "auxiliary"))
            phone.delivered("ompress")
            exchange("Azores", "Good choice.")
            exchange("Azores", "Lovely in August.", lambda _: phone.say("/retry"))
            phone.say("/new")
            phone.delivered("reset")
            exchange("Afresh", "Clean slate.")
    second, first = hermarium.json("sessions")
    assert (second["relation"], second["parent"], second["channel"]) == ("reset", first["id"], "telegram")
    assert hermarium.said(first["id"]) + hermarium.said(second["id"]) == said
    messages = hermarium.json("show", first["id"])["messages"]
    assert [each["text"] for each in messages if each["state"] == "undone"] == ["Azores", "Good choice."]
    assert [(file["name"], file["direction"], file["sha256"]) for each in messages for file in each["files"]] == [
        ("lease 1.pdf", "inbound", hashlib.sha256(PDF).hexdigest()),
        ("totals.csv", "outbound", hashlib.sha256(b"month,total\n").hexdigest()),
    ]
