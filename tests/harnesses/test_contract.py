"""What every source guarantees."""

import json
import re
import shutil
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.agents import (
    Aider,
    ClaudeCode,
    Codex,
    Generic,
    Goose,
    GooseFiles,
    OpenCode,
    OpenCode2,
    OpenCodeFiles,
)

FULL = [ClaudeCode, Codex, OpenCode, OpenCode2, OpenCodeFiles, Goose]
LINES = [ClaudeCode, Codex, GooseFiles, Generic]
FILES = [*LINES, OpenCodeFiles, Aider]
EVERY = [*FULL, GooseFiles, Aider, Generic]
FIRST, SECOND = ["Why is the total wrong?\n丸め 🙂", "It is truncated."], ["Fix it.", "Fixed with Decimal."]


def each(builders):
    return pytest.mark.parametrize("builder", builders)


def begun(agent):
    agent.turn(session := agent.start(), *FIRST, "billing.py")
    return session


def listed(hermarium):
    return {session["id"]: session for session in hermarium.json("sessions", "--all")}


def tokens(hermarium):
    totals = hermarium.json("usage", "--since", "2026-06-01", "--until", "2026-06-30")["totals"]
    return totals["input"], totals["cache_read"], totals["output"]


def for_requests(count):
    return 600 * count, 400 * count, 50 * count


def text_files(home):
    return [path for path in home.rglob("*") if path.suffix in (".json", ".jsonl", ".md")]


@each(EVERY)
def test_a_conversation_is_shown_searched_and_traced(builder, enable, hermarium):
    session = begun(enable(builder))
    messages = hermarium.json("show", session)["messages"]
    assert [[m["text"] for m in messages if m["role"] == role and m["text"]] for role in ("human", "bot")] == [
        FIRST[:1],
        FIRST[1:],
    ]
    assert listed(hermarium)[session]["channel"] == "cli"
    assert session in json.dumps(hermarium.json("search", "truncated"))
    assert hermarium.json("trace", session, "--call", 1, "--request")["messages"]
    hermarium.run("check")


@each([*FULL, GooseFiles])
def test_a_tool_call_has_its_result(builder, enable, hermarium):
    messages = hermarium.json("show", begun(enable(builder)))["messages"]
    calls = [(call["name"], call["arguments"], call["result"]) for m in messages for call in m["tool_calls"]]
    assert calls == [("shell", {"command": "ls"}, "billing.py")]


@each(EVERY)
def test_growth_adds_only_what_is_new(builder, enable, hermarium):
    session = begun(agent := enable(builder))
    hermarium.run("sync")
    agent.turn(session, *SECOND)
    agent.turn(session, *SECOND)
    assert hermarium.said(session) == FIRST + SECOND + SECOND
    assert hermarium.json("sync", "--full") == {"sessions": 0, "messages": 0, "files": 0, "errors": []}


@each([*FULL, Aider])
def test_tokens_are_counted_once(builder, enable, hermarium):
    agent = enable(builder)
    agent.turn(session := agent.start(), *FIRST)
    hermarium.run("sync")
    agent.turn(session, *SECOND)
    assert tokens(hermarium) == for_requests(2)


@each(FULL)
def test_a_subagent_is_attached_to_its_parent(builder, enable, hermarium):
    parent = begun(agent := enable(builder))
    agent.turn(child := agent.start(parent), *SECOND)
    found = listed(hermarium)[child]
    assert (found["parent"], found["relation"], found["channel"]) == (parent, "subagent", "subagent")
    assert hermarium.said(parent) == FIRST


@each(FULL)
@pytest.mark.parametrize("stepwise", [False, True])
def test_forks_repeat_neither_messages_nor_tokens(builder, stepwise, enable, hermarium):
    def step():
        return hermarium.run("sync") if stepwise else None

    parent = begun(agent := enable(builder))
    step()
    fork = agent.fork(parent)
    step()
    agent.turn(parent, "Carry on.", "Done.")
    agent.turn(fork, *SECOND)
    step()
    agent.turn(second := agent.fork(fork), *FIRST)
    assert [hermarium.said(name) for name in (parent, fork, second)] == [[*FIRST, "Carry on.", "Done."], SECOND, FIRST]
    assert [(listed(hermarium)[name]["parent"], listed(hermarium)[name]["relation"]) for name in (fork, second)] == [
        (parent, "branch"),
        (fork, "branch"),
    ]
    assert tokens(hermarium) == for_requests(5)


@each(FULL)
def test_a_compaction_keeps_what_came_before_once_even_in_a_fork(builder, enable, hermarium):
    session = begun(agent := enable(builder))
    hermarium.run("sync")
    agent.compact(session, "So far: totals.")
    agent.turn(session, *SECOND)
    agent.turn(fork := agent.fork(session), "And tests?", "None.")
    messages = hermarium.json("show", session)["messages"]
    assert [m["text"] for m in messages if m["kind"] == "compaction"] == ["So far: totals."]
    assert not any(m["gone"] for m in messages)
    assert (hermarium.said(session), hermarium.said(fork)) == (FIRST + SECOND, ["And tests?", "None."])


@each(FULL)
def test_a_fork_whose_parent_was_never_seen_keeps_its_copies(builder, enable, hermarium):
    parent = begun(agent := enable(builder))
    agent.turn(fork := agent.fork(parent), *SECOND)
    agent.delete(parent)
    assert hermarium.said(fork) == FIRST + SECOND


@each(EVERY)
def test_what_leaves_the_source_stays(builder, enable, hermarium, home):
    agent = enable(builder)
    deleted, kept = begun(agent), begun(agent)
    hermarium.run("sync")
    agent.delete(deleted)
    assert {name: found["gone"] for name, found in listed(hermarium).items()} == {deleted: True, kept: False}
    shutil.rmtree(home)
    assert hermarium.said(deleted) == hermarium.said(kept) == FIRST


@each(FILES)
def test_an_unchanged_file_is_not_opened(builder, enable, hermarium, monkeypatch):
    agent = enable(builder)
    still, growing = begun(agent), begun(agent)
    hermarium.run("sync")
    agent.turn(growing, *SECOND)
    opened, real = [], Path.open
    monkeypatch.setattr(Path, "open", lambda path, *rest, **named: opened.append(path) or real(path, *rest, **named))
    assert hermarium.said(growing) == FIRST + SECOND
    assert agent.paths[growing] in opened
    assert agent.paths[still] not in opened


@each([*LINES, Aider])
def test_a_file_may_be_synced_at_any_point_of_being_written(builder, enable, hermarium):
    session = begun(agent := enable(builder))
    start = agent.paths[session].stat().st_size
    agent.turn(session, *FIRST, "more.py")
    whole = agent.paths[session].read_bytes()
    for end in [*range(start, len(whole), (len(whole) - start) // 13), len(whole)]:
        agent.paths[session].write_bytes(whole[:end])
        hermarium.run("sync")
    assert hermarium.said(session) == FIRST + FIRST


@each(FILES)
def test_files_saved_by_an_editor_read_as_clean_ones(builder, enable, hermarium, home):
    session = begun(enable(builder))
    for path in text_files(home):
        breaks = b"\r\n\r\n" if path.suffix == ".jsonl" else b"\r\n"
        unknown = b'\n{"type": "novelty", "id": "n", "content": "x"}\n' if path.suffix == ".jsonl" else b""
        path.write_bytes(b"\xef\xbb\xbf" + (path.read_bytes() + unknown * 2).replace(b"\n", breaks))
    assert hermarium.said(session) == FIRST


def change_values(home, key, change):
    for path in text_files(home):
        values = re.compile(rf'("(?:{key})": ?)"([^"]+)"')
        changed = values.sub(lambda found: found[1] + json.dumps(change(found[2])), path.read_text(encoding="utf-8"))
        path.write_text(changed, encoding="utf-8")


SPELLINGS = {
    "capitals": str.upper,
    "full stop": "{}.".format,
    "spaces": " {}\xa0".format,
    "colour": "\x1b[32m{}\x1b[0m".format,
    "full width": lambda word: "".join(chr(ord(letter) + 0xFEE0) for letter in word),
}


@each([GooseFiles, OpenCodeFiles, Generic])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_keywords_in_another_spelling_read_as_clean_ones(builder, spelling, enable, hermarium, home):
    session = begun(enable(builder))
    change_values(home, "role|type|status", SPELLINGS[spelling])
    messages = [m for m in hermarium.json("show", session)["messages"] if m["role"] != "notice"]
    assert [(m["role"], m["text"]) for m in messages if m["text"]] == [("human", FIRST[0]), ("bot", FIRST[1])]
    assert [call["result"] for m in messages for call in m["tool_calls"]] == ["billing.py"] * (builder is not Generic)


@each([GooseFiles, OpenCodeFiles])
@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("role", "owl", "unknown role 'owl'"),
        ("type", "prose", "unknown type 'prose'"),
        ("type", None, "without a type"),
    ],
)
def test_words_under_an_unknown_keyword_are_named(builder, key, value, cause, enable, hermarium, home):
    begun(enable(builder))
    change_values(home, key, lambda _: value)
    assert cause in hermarium.run("sync", status=1).stderr


@each(FILES)
def test_a_broken_file_is_named_and_the_rest_import(builder, enable, hermarium):
    agent = enable(builder)
    broken, sound = begun(agent), begun(agent)
    agent.paths[broken].write_bytes(b"\x89PNG \xff\n")
    assert agent.paths[broken].stem in hermarium.run("sync", status=1).stderr
    assert FIRST[1] in hermarium.run("show", sound, status=1).stdout


@each(LINES)
def test_carriage_returns_for_line_ends_are_named(builder, enable, hermarium):
    path = (agent := enable(builder)).paths[begun(agent)]
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r"))
    assert "carriage returns" in hermarium.run("sync", status=1).stderr


@each(LINES)
def test_a_broken_line_is_named_once_and_costs_no_other(builder, enable, hermarium):
    session = begun(agent := enable(builder))
    path = agent.paths[session]
    number = path.read_bytes().count(b"\n") + 1
    path.write_bytes(path.read_bytes() + b'{"cut": "sho\n')
    agent.turn(session, *SECOND)
    assert f"{path.name}, line {number} is not valid JSON" in hermarium.run("sync", status=1).stderr
    hermarium.run("sync", "--full")
    assert hermarium.said(session) == FIRST + SECOND


@each(EVERY)
def test_the_app_shows_a_conversation(builder, enable, hermarium):
    session = begun(enable(builder))
    url = hermarium.json("show", session)["url"]
    with hermarium.app() as client:
        assert FIRST[1] in client.get(urlsplit(url)._replace(scheme="", netloc="").geturl()).text


@each(EVERY)
def test_the_source_is_left_as_it_was(builder, enable, hermarium, home):
    begun(enable(builder))
    before = {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}
    assert hermarium.json("sync")["sessions"] == 1
    assert {path: path.read_bytes() for path in home.rglob("*") if path.is_file()} == before


@each(EVERY)
def test_discover_counts_and_inspects_with_secrets_masked(builder, enable, hermarium):
    secret, agent = "sk-ant-api03-" + "aB3x" * 10, enable(builder)
    agent.turn(session := agent.start(), f"My key is {secret}", "Noted.")
    [found] = [each for each in hermarium.json("discover") if each["state"] == "ok"]
    assert found["sessions"] == 1
    shown = hermarium.run("discover", "--inspect", found["source"], "--limit", 1).stdout
    assert session in shown
    assert shown.count("My key is [REDACTED]") >= 2
    assert secret not in shown
    assert [path.name for path in hermarium.folder.iterdir()] == ["config.yaml"]
