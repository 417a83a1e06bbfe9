import ast
import errno
import json
import os
import shutil
import stat
import sys
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermarium import plugin
from hermarium.plugin import parts
from tests.support.captured import Talk, schema
from tests.support.commands import eventually
from tests.support.mock_host import MockHost


def spooled(hermarium):
    return [path for path in hermarium.folder.glob("spool/*/*/*") if path.parent.name in ("events", "shared")]


def request_of(hermarium, session, number=1):
    return hermarium.json("trace", session, "--call", number, "--request")


def fidelities(hermarium, session):
    return [call["fidelity"] for turn in hermarium.json("trace", session)["turns"] for call in turn["calls"]]


def test_the_plugin_imports_only_the_standard_library():
    for path in Path(plugin.__file__).parent.glob("*.py"):
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
        imported = {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
        imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
        assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names - {"sqlite3"}


def test_a_long_prompt_and_many_tools_are_captured_whole(hermes, host, hermarium):
    talk = Talk(hermes, host, system="Mind the rules. " * 1900)
    talk.tools = [schema(f"tool_{number}", 80) for number in range(54)]
    talk.say("Hello", sent="Hello " + "long " * 3000)
    talk.answer("Hi")
    assert request_of(hermarium, talk.session) == talk.requests[0]
    assert fidelities(hermarium, talk.session) == ["exact"]


_TEXTS = st.text(max_size=4) | st.sampled_from(["long " * 50, "\ud800\0" * 150])
_MARK = {"cache_control": st.just({"type": "ephemeral"})}
_BLOCKS = st.fixed_dictionaries({"type": st.sampled_from(["text", "image"]), "text": _TEXTS}, optional=_MARK)
_MESSAGES = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user", "assistant"])},
    optional={"content": _TEXTS | st.none() | st.lists(_BLOCKS | _TEXTS, max_size=2), **_MARK},
)


@settings(max_examples=300)
@given(
    st.fixed_dictionaries(
        {},
        optional={
            "messages": st.lists(_MESSAGES, max_size=4),
            "input": _TEXTS | st.lists(_MESSAGES, max_size=2),
            "system": _TEXTS | st.lists(_BLOCKS, max_size=2),
            "tools": st.none() | st.lists(_BLOCKS, max_size=2),
        },
    ),
    st.sampled_from(["chat_completions", "anthropic_messages"]),
)
def test_any_request_comes_back_from_its_parts(request, mode):
    def value(id):
        return id and parts.filled(json.loads(cutter.parts[id][1]), lambda text: cutter.parts[text][1])

    before, cutter, messages = json.dumps(request), parts.Cutter(set()), []
    ids = cutter.request(request, mode)
    tip = ids.get("messages")
    while tip:
        messages.insert(0, value(tip))
        tip = cutter.parts[tip][0]
    tools = json.loads(cutter.parts[ids["tools"]][1]) if "tools" in ids else None
    assert parts.joined(value(ids["rest"]), value(ids.get("system")), tools, messages, ids.get("marks", [])) == request
    assert json.dumps(request) == before


def test_headers_and_keys_are_not_recorded_and_awkward_text_is(host, hermarium):
    body = {"model": "m", "messages": [{"role": "user", "content": "\ud83d\0" * 2000}]}
    transport = {"extra_headers": {"Authorization": "hunter2"}, "extra_query": {"key": "hunter2"}, "timeout": 3}
    host.call("s", body | transport | {"extra_body": {"seed": 1}}, error="Bad key sk-abcdefghijklmnopqrstuvwxyz123456")
    assert not any(b"hunter2" in path.read_bytes() for path in spooled(hermarium))
    assert request_of(hermarium, "s") == body | {"seed": 1}
    assert "sk-abcdefghijkl" not in hermarium.run("trace", "s", "--call", 1).output


def test_a_request_that_json_cannot_hold_is_labelled_partial(host, hermarium):
    host.call("s", {"messages": [], "response_format": object()})
    assert fidelities(hermarium, "s") == ["partial"]


def test_an_auxiliary_call_is_recorded_as_far_as_hermes_tells_it(hermes, host, hermarium):
    talk = Talk(hermes, host)
    talk.say("Hello")
    talk.answer("Hi")
    context = {"session_id": talk.session, "aux_task": "title_generation", "api_request_id": "aux", "model": "small"}
    host.hooks["pre_auxiliary_call"](request_messages=[{"role": "user", "content": "Name it"}], **context)
    response = {"assistant_message": {"content": "Greetings"}}
    host.hooks["post_auxiliary_call"](response=response, usage={"input_tokens": 9}, error=None, **context)
    [_, title] = hermarium.json("trace", talk.session)["turns"][0]["calls"]
    assert (title["purpose"], title["fidelity"], title["text"]) == ("title_generation", "partial", "Greetings")
    assert title["usage"]["input"] == 9


def test_repeated_content_is_spooled_once_even_across_sessions_and_restarts(hermes, hermarium):
    hermarium.run("capture", "install")
    talks = [Talk(hermes, None, system="The long system prompt. " * 200) for _ in range(2)]
    for number in range(3):
        with MockHost(hermes.home) as host:
            for talk in talks:
                talk.host = host
                talk.say(f"Question {number} of {talk.session}")
                talk.answer("Fine")
    everything = b"".join(path.read_bytes() for path in spooled(hermarium))
    assert everything.count(talks[0].system.encode()) == everything.count(f"Question 0 of {talk.session}".encode()) == 1
    if os.name == "posix":
        assert {stat.S_IMODE(path.stat().st_mode) for path in (hermarium.folder / "spool").rglob("*")} == {0o600, 0o700}
    assert [request_of(hermarium, talk.session, 3) for talk in talks] == [talk.requests[2] for talk in talks]
    assert spooled(hermarium) == []


def test_the_flag_switches_capture_off_without_a_restart(hermes, host, hermarium):
    talk, config = Talk(hermes, host), hermes.home / "config.yaml"
    talk.say("One")
    talk.answer("Captured")
    config.write_text(config.read_text(encoding="utf-8").replace("capture: true", "capture: false"), encoding="utf-8")
    talk.say("Two")
    talk.answer("Not captured")
    assert fidelities(hermarium, talk.session) == ["exact", "reconstructed"]
    assert hermarium.json("capture", "status")[0]["state"] == "switched_off"


def test_a_full_spool_stops_capture_until_it_is_drained(hermes, host, hermarium):
    with (hermes.home / "config.yaml").open("a", encoding="utf-8") as config:
        config.write("  spool_max_mb: 0.02\n")
    talk = Talk(hermes, host)
    for number in range(3):
        talk.say(f"{number} " * 4000)
        talk.answer(f"Reply {number}")
    assert sum(path.stat().st_size for path in spooled(hermarium)) <= 20_000
    [status] = hermarium.json("capture", "status", status=1)
    assert (status["state"], status["trouble"]) == ("stopped", "The spool reached its cap of 0.02 MB")

    talk.say("Again")
    talk.answer("Back")
    assert fidelities(hermarium, talk.session)[-2:] == ["reconstructed", "exact"]
    assert request_of(hermarium, talk.session, 4) == talk.requests[3]
    assert "Last missed something" in hermarium.run("capture", "status").output


def test_a_full_disk_stops_capture_and_not_the_bot(hermes, host, hermarium):
    talk = Talk(hermes, host)
    talk.say("Hello")
    with mock.patch("tempfile.mkstemp", side_effect=OSError(errno.ENOSPC, "No space left on device")):
        talk.answer("Hi")
    assert "Stopped: No space left on device" in hermarium.run("capture", "status", status=1).output
    assert fidelities(hermarium, talk.session) == ["reconstructed"]


def test_nothing_that_hermes_passes_makes_the_plugin_raise(host):
    for name, hook in host.hooks.items():
        if name != "llm_execution":
            assert hook(event=None, gateway=None, error=3, usage="odd", request_messages=5) is None
    assert host.hooks["llm_execution"](request="odd", next_call=str.upper) == "ODD"
    with pytest.raises(ZeroDivisionError):
        host.hooks["llm_execution"](request={}, next_call=lambda _: 1 / 0)


def test_capture_recovers_when_the_vault_lacks_what_was_spooled_before(hermes, host, hermarium):
    talk = Talk(hermes, host)
    for number in range(3):
        talk.say(f"Question {number}")
        talk.answer(f"Reply {number}")
        if number == 0:
            for path in spooled(hermarium):
                path.unlink()
        found = fidelities(hermarium, talk.session)
        assert found == [["reconstructed"], ["reconstructed", "partial"], ["reconstructed", "exact", "exact"]][number]
        assert "messages" in request_of(hermarium, talk.session, number + 1)
    assert request_of(hermarium, talk.session, 2) == talk.requests[1]


def test_events_stay_in_the_spool_until_they_are_committed(hermes, host, hermarium):
    talk = Talk(hermes, host)
    talk.say("Hello")
    talk.answer("Hi")
    with mock.patch("hermarium.sync.capture.drain.write_batch", side_effect=OSError("The disk failed")):
        assert "The disk failed" in hermarium.run("sync", status=1).output
    assert request_of(hermarium, talk.session) == talk.requests[0]


def test_a_newer_spool_is_refused_and_a_damaged_event_is_set_aside(host, hermarium):
    host.call("s", {"messages": []})
    [events] = hermarium.folder.glob("spool/*/events")
    (events / "0.call").write_text('{"version": 2}', encoding="utf-8")
    assert "Upgrade Hermarium" in hermarium.run("sync", status=1).output
    assert len(spooled(hermarium)) == 3

    (events / "0.call").write_text('{"vers', encoding="utf-8")
    assert "damaged" in hermarium.run("sync", status=1).output
    assert fidelities(hermarium, "s") == ["exact"]


def test_a_home_that_moves_keeps_what_was_spooled(hermes, host, hermarium, home, monkeypatch):
    talk = Talk(hermes, host)
    talk.say("Hello")
    hermarium.run("sync")
    talk.answer("Hi")
    hermes.close()
    monkeypatch.setenv("HERMES_HOME", shutil.move(hermes.home, str(home / "moved")))
    assert fidelities(hermarium, talk.session) == ["exact"]


def test_a_running_server_notices_new_events_and_an_idle_sync_writes_nothing(host, hermarium):
    with hermarium.serving() as client:
        eventually(lambda: client.get("/api/changes").json()["progress"] is None)
        host.call("s", {"messages": []}, reply="Hello")
        eventually(lambda: "Hello" in client.get("/trace/s").text and not spooled(hermarium))
        before = client.get("/api/changes").json()["change"]
        assert hermarium.json("sync") == {"sessions": 0, "messages": 0, "files": 0, "errors": []}
        assert client.get("/api/changes").json()["change"] == before


def test_an_event_whose_shared_text_has_gone_stops_nothing(hermes, host, hermarium):
    talk = Talk(hermes, host)
    talk.system = "Only the request has this. " * 2000
    talk.say("Hello")
    talk.answer("Hi.")
    shared = list(hermarium.folder.glob("spool/*/shared/*"))
    assert shared
    for path in shared:
        path.unlink()
    [error] = hermarium.json("sync", status=1)["errors"]
    assert "lost" in error["message"]
    assert hermarium.json("sync")["errors"] == []
    assert hermarium.said(talk.session) == ["Hello", "Hi."]
