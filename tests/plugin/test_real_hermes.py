"""The plugin inside real Hermes, with a scripted model and a stand-in for Telegram."""

import hashlib
import itertools
import json
import shutil
from contextlib import contextmanager

import pytest
from websockets.sync.client import connect

from tests.support.commands import eventually
from tests.support.model_server import Fail, Hold, ModelServer, Reply, Tool
from tests.support.real_hermes import RealHermes
from tests.support.telegram import Telegram

TRANSPORT_KEYS = ("stream", "stream_options")


@pytest.fixture
def model():
    with ModelServer() as model:
        yield model


@pytest.fixture
def real(home, model):
    with RealHermes(home, model) as real:
        yield real


def received(requests):
    return [{key: value for key, value in each.body.items() if key not in TRANSPORT_KEYS} for each in requests]


def calls_of(hermarium, session):
    return [call for turn in hermarium.json("trace", session)["turns"] for call in turn["calls"]]


def traced(hermarium, session):
    """The request of every attempt at every call."""
    return [
        hermarium.json("trace", session, "--call", call["number"], "--request", "--attempt", attempt)
        for call in calls_of(hermarium, session)
        for attempt in range(1, max(len(call["attempts"]), 1) + 1)
    ]


@contextmanager
def conversation(served, **options):
    """Gives a function that runs one turn through `hermes serve`, and returns the stored session's id."""
    with connect(
        f"{served.url.replace('http', 'ws')}/api/ws?token={served.token}", max_size=None, proxy=None
    ) as socket:
        numbers = itertools.count(1)

        def until(wanted):
            return next(frame for _ in itertools.count() if wanted(frame := json.loads(socket.recv(90))))

        def send(method, **params):
            socket.send(json.dumps({"jsonrpc": "2.0", "id": next(numbers), "method": method, "params": params}))

        def turn(text):
            send("prompt.submit", session_id=created["session_id"], text=text)
            until(lambda frame: frame.get("params", {}).get("type") == "message.complete")
            return created["stored_session_id"]

        send("session.create", **options)
        created = until(lambda frame: frame.get("id") == 1)["result"]
        yield turn


@pytest.mark.parametrize("mode", ["chat_completions", "anthropic_messages", "codex_responses"])
def test_each_request_is_traced_as_the_model_received_it(real, model, hermarium, home, mode):
    (home / ".hermes/SOUL.md").write_text("You are the keeper of a lighthouse. " * 500, encoding="utf-8")
    real.configure(api_mode=mode, model={"default": "claude-scripted"})  # Hermes marks Claude's prompts for caching.
    hermarium.run("capture", "install")
    note = Tool("write_file", path=str(home / "note.txt"), content="två 🌊 " * 3000)
    model.script("weather", note, Tool("terminal", command="echo sunny"), Reply("It is sunny.", reasoning="Look out."))
    session = real.chat("What is the weather?").session

    assert traced(hermarium, session) == received(model.requests)
    report = hermarium.json("trace", session)
    assert "keeper of a lighthouse" in report["system_prompt"]
    [first, second, third] = report["turns"][0]["calls"]
    assert [call["fidelity"] for call in (first, second, third)] == ["exact"] * 3
    assert "sunny" in second["tools"][0]["result"]
    assert (third["text"], third["reasoning"]) == ("It is sunny.", "Look out.")
    assert [third["usage"][count] for count in ("input", "cache_read", "output")] == [200, 800, 20]
    assert report["findings"]["cache_breaks"] == []
    assert hermarium.json("trace", session, "--call", 1)["tools"][0]["replayed"] == 2
    new = hermarium.json("trace", session, "--call", 3)["new"]
    assert [item["role"] for entry in new for item in entry["items"]] == ["assistant", "tool"]
    assert "not-a-key" not in json.dumps([report, traced(hermarium, session)])


def test_the_plugin_changes_no_request_and_reconstruction_matches_without_it(real, model, hermarium):
    def chat():
        model.script("weather", Tool("terminal", command="echo sunny"), "It is sunny.")
        session, requests = real.chat("What is the weather?").session, received(model.requests)
        model.requests.clear()
        return session, requests

    bare_session, bare = chat()
    hermarium.run("capture", "install")
    _, captured = chat()

    assert json.dumps(captured).replace("call_2", "call_1") == json.dumps(bare)
    assert [call["fidelity"] for call in calls_of(hermarium, bare_session)] == ["reconstructed"] * 2
    for rebuilt, sent in zip(traced(hermarium, bare_session), bare, strict=True):
        said = [[(each["role"], each["content"]) for each in body["messages"]] for body in (rebuilt, sent)]
        assert said[0] == said[1]


def test_a_long_transcript_a_retry_and_a_reply_cut_short_are_traced(real, model, hermarium):
    real.python(
        "from hermes_state import SessionDB\n"
        "db = SessionDB(); db.create_session('long', 'cli')\n"
        "for n in range(300): db.append_message('long', ('user', 'assistant')[n % 2], f'{n} ' + 'words ' * 50)"
    )
    hermarium.run("capture", "install")
    model.script("go on", Fail(429, "overloaded"), Reply("The first half", cut_short=True))
    real.chat("Please go on", resume="long")

    *earlier, retried, last = calls_of(hermarium, "long")
    assert {call["fidelity"] for call in earlier} == {"reconstructed"}
    assert len(earlier) == 150
    assert [bool(attempt["error"]) for attempt in retried["attempts"]] == [True, False]
    assert "overloaded" in retried["attempts"][0]["error"]["message"]
    assert (retried["text"], retried["finish_reason"], retried["usage"]["output"]) == ("The first half", "length", 20)
    assert retried["turn"] == last["turn"] == 151
    requests = [
        hermarium.json("trace", "long", "--call", number, "--request", "--attempt", attempt)
        for number, attempt in ((151, 1), (151, 2), (152, 1))
    ]
    assert requests == received(model.requests)
    assert len(requests[0]["messages"]) == 302


@pytest.mark.parametrize("in_place", [True, False])
def test_each_compression_within_a_turn_is_traced_and_marked(real, model, hermarium, in_place):
    compression = {"enabled": True, "in_place": in_place, "protect_first_n": 1, "protect_last_n": 2}
    real.configure(compression=compression, model={"context_length": 128_000})
    hermarium.run("capture", "install")
    steps = [
        Reply(tools=[Tool("terminal", command=f"seq {n}000 {n + 3}999")], input=120_000 if n in (7, 14) else 200)
        for n in range(1, 17)
    ]
    model.script("count", *steps, "Counted.")
    real.chat("Please count")

    sessions = [each["id"] for each in sorted(hermarium.json("sessions"), key=lambda each: each["started_at"])]
    bodies = [body for session in sessions for body in traced(hermarium, session)]
    assert [body for body in bodies if "tools" in body] == received(model.main_requests)
    calls = [call for session in sessions for call in calls_of(hermarium, session) if call["purpose"] == "main"]
    assert [place for place, call in enumerate(calls, 1) if call["compacted"]] == [8, 15]
    assert all(call["message"] for call in calls)


def test_one_server_captures_each_profile_that_opted_in_and_its_subagents(real, model, hermarium):
    real.configure("piccolo", "anthropic_messages")
    real.configure("private")
    for bot in ("default", "piccolo"):
        hermarium.run("capture", "install", "--bot", bot)
    model.script("Ask a helper", Tool("delegate_task", goal="Count the crates"), "Delegated.")
    model.script("ASYNC DELEGATION", "The helper is done.")
    with real.serve() as served:
        sessions = {}
        for name in ("piccolo", "private"):
            with conversation(served, profile=name) as turn:
                sessions[name] = turn(f"Hello, {name}")
        with conversation(served) as turn:
            sessions["default"] = turn("Ask a helper")
            eventually(lambda: "The helper is done." in hermarium.said(sessions["default"]))

    [subagent] = hermarium.json("trace", sessions["default"], "--call", 1)["tools"][0]["subagents"]
    piccolo, _, *others = received(model.main_requests)
    assert hermarium.json("trace", sessions["piccolo"], "--bot", "piccolo", "--call", 1, "--request") == piccolo
    both = traced(hermarium, sessions["default"]) + traced(hermarium, subagent["session"])
    assert len(both) == len(others) >= 4
    assert all(request in both for request in others)
    private = hermarium.json("trace", sessions["private"], "--bot", "private")
    assert [call["fidelity"] for call in private["turns"][0]["calls"]] == ["reconstructed"]
    states = {each["bot"]: each["state"] for each in hermarium.json("capture", "status")}
    assert states == {"b-default": "on", "b-piccolo": "on", "b-private": "not_installed"}


def test_a_gateways_messages_and_files_outlive_its_cache(real, model, hermarium, home):
    real.configure(display={"platforms": {"telegram": {"tool_progress": "all"}}})
    hermarium.run("capture", "install")
    report, lease, busy = home / "report.txt", b"%PDF the lease", Hold("Done thinking.")
    report.write_bytes(b"the report")
    model.script("read this", f"Here it is.\nMEDIA:{report}")
    model.script("think hard", Tool("terminal", command="echo pondering"), busy)
    model.script("meanwhile", "Heard you.")
    with Telegram() as phone, real.gateway(phone, HERMES_GATEWAY_BUSY_INPUT_MODE="queue"):
        phone.send_document("lease.pdf", lease, "read this", "application/pdf")
        phone.delivered("report.txt")
        phone.say("let me in", user=7)
        phone.say("/status")
        status = phone.delivered("tatus").text
        phone.say("think hard")
        assert busy.reached.wait(60)
        phone.delivered("echo pondering")
        phone.say("meanwhile")
        eventually(
            lambda: any(b"meanwhile" in path.read_bytes() for path in hermarium.folder.glob("spool/*/events/*.chat"))
        )
        busy.release()
        phone.delivered("Heard you.")
    shutil.rmtree(home / ".hermes/cache")
    report.unlink()

    [session] = hermarium.json("sessions")
    messages = hermarium.json("show", session["id"])["messages"]
    files = [(each["role"], f["name"], f["direction"], f["sha256"]) for each in messages for f in each["files"]]
    assert files == [
        ("human", "lease.pdf", "inbound", hashlib.sha256(lease).hexdigest()),
        ("bot", "report.txt", "outbound", hashlib.sha256(b"the report").hexdigest()),
    ]
    assert hermarium.json("bots")[0]["files"] == 2
    humans = [each["text"] for each in messages if each["role"] == "human"]
    assert sorted(humans) == ["/status", "meanwhile", "read this", "think hard"]
    for words in ("Here it is.", status.partition("\n")[0].strip("📊* "), "echo pondering", "Heard you."):
        assert sum(words in each["text"] for each in messages) == 1, words
    assert traced(hermarium, session["id"]) == received(model.main_requests)


def test_each_delivery_of_a_rewritten_file_keeps_its_own_bytes(real, model, hermarium, home):
    hermarium.run("capture", "install")
    quote, versions = home / ".hermes/cache/documents/quote.txt", [b"first", b"second, and longer"]
    model.script("quote", f"Here.\nMEDIA:{quote}")
    quote.parent.mkdir(parents=True)
    with Telegram() as phone, real.gateway(phone):
        for count, version in enumerate(versions, 1):
            quote.write_bytes(version)
            phone.say(f"Send quote {count}")
            eventually(lambda version=version: any(hermarium.folder.glob(f"spool/*/shared/{digest(version)}")))
    [session] = hermarium.json("sessions")
    messages = hermarium.json("show", session["id"])["messages"]
    assert [file["sha256"] for each in messages for file in each["files"]] == list(map(digest, versions))


def digest(data):
    return hashlib.sha256(data).hexdigest()


def test_a_background_review_is_traced_as_a_side_job(real, model, hermarium):
    real.configure(memory={"memory_enabled": True, "nudge_interval": 1}, platform_toolsets={"cli": ["memory"]})
    hermarium.run("capture", "install")
    with real.serve() as served, conversation(served) as turn:
        session = turn("Hello")
        eventually(lambda: len(calls_of(hermarium, session)) == len(model.main_requests) == 2)
    assert [(call["turn"], call["purpose"]) for call in calls_of(hermarium, session)] == [(1, "main"), (1, "review")]
    assert traced(hermarium, session) == received(model.main_requests)
