"""Every schema that Hermes has had, and what its sessions are to each other."""

import json
from pathlib import PureWindowsPath

import pytest

from hermarium.harnesses.readonly import uri_of
from hermarium.vault import OWNER
from hermarium.vault.queries import records
from hermarium.vault.queries.sessions import find_session
from tests.support.homes import chatter


def make_oldest(hermes):
    hermes.database.execute("DROP INDEX idx_messages_session_active; DROP TABLE gateway_routing")
    dropped = {
        "messages": "active compacted api_content observed",
        "sessions": "session_key chat_id chat_type display_name origin_json archived cwd",
    }
    for table, columns in dropped.items():
        for column in columns.split():
            hermes.database.execute(f"ALTER TABLE {table} DROP COLUMN {column}")


def prompts(vault, session):
    with vault.read(OWNER) as view:
        return [prompt.text for prompt in records.prompts_of(view, find_session(view, session).row_id, session)]


def lineage(hermarium):
    return {each["id"]: (each["relation"], each["parent"]) for each in hermarium.json("sessions", "--all")}


def test_old_new_and_unknown_columns_are_all_read(profile, hermarium, vault):
    homes = [profile(name) for name in ("oldest", "hashed", "unknown")]
    sessions = [home.session(system_prompt="Be brief.") for home in homes]
    for home, session in zip(homes, sessions, strict=True):
        home.turn(session, "Hello", "Hi.")
    make_oldest(homes[0])
    homes[1].database.execute("""
        CREATE TABLE system_prompts (hash, prompt); INSERT INTO system_prompts VALUES ('h', 'Be brief.');
        ALTER TABLE sessions ADD system_prompt_hash; UPDATE sessions SET system_prompt = NULL, system_prompt_hash = 'h'
    """)
    homes[2].database.execute(
        """ALTER TABLE messages ADD "some mood" DEFAULT x'00ff'; ALTER TABLE sessions ADD colour"""
    )
    for session in sessions:
        assert hermarium.said(session) == ["Hello", "Hi."]
        assert prompts(vault, session) == ["Be brief."]


def test_every_version_of_a_system_prompt_is_kept(hermes, hermarium, vault):
    session = hermes.session()
    for prompt in ("First", "First", "Second"):
        hermes.update(session, system_prompt=prompt)
        hermes.turn(session, "Hello", "Hi.")
        hermarium.run("sync")
    assert prompts(vault, session) == ["First", "Second"]


def test_rows_with_no_session_odd_times_or_odd_bytes_are_kept(hermes, hermarium):
    hermes.row("orphan", "user", "Milliseconds", timestamp=hermes.now * 1000)
    hermes.row(
        "orphan",
        "assistant",
        b"Broken \xff byte",
        timestamp="soon",
        tool_calls='[{"name": "bare", "arguments": {"a": NaN}}]',
    )
    messages = hermarium.json("show", "orphan")["messages"]
    assert [(each["text"], each["at"][:10]) for each in messages] == [
        ("Milliseconds", "2026-06-22"),
        ("Broken \ufffd byte", "2026-06-22"),
    ]
    assert messages[1]["tool_calls"][0]["name"] == "bare"


def test_each_kind_of_child_is_told_apart(hermes, hermarium):
    def child(parent, marker, source="cli"):
        return hermes.session(source, parent_session_id=parent, model_config=json.dumps({marker: parent}))

    parents = [hermes.session() for _ in range(5)]
    chatter(hermes, parents[0], 6)
    unmarked_subagent = hermes.session(parent_session_id=parents[0])
    continuation = hermes.compress(parents[0], "Summary", rotate=True)
    hermes.update(continuation, model_config=json.dumps({"_branched_from": "an inherited marker"}))
    hermes.end(parents[4], "branched")
    children = {
        unmarked_subagent: ("subagent", parents[0]),
        continuation: ("continuation", parents[0]),
        child(parents[1], "_reset_from"): ("reset", parents[1]),
        child(parents[2], "_branched_from"): ("branch", parents[2]),
        child(parents[3], "_delegate_from", "subagent"): ("subagent", parents[3]),
        hermes.session(parent_session_id=parents[4]): ("branch", parents[4]),
    }
    assert lineage(hermarium) == dict.fromkeys(parents, (None, None)) | children
    listed = {session["id"] for session in hermarium.json("sessions")}
    assert lineage(hermarium).keys() - listed == {key for key, (kind, _) in children.items() if kind == "subagent"}


def test_an_old_chats_earlier_sessions_are_found_through_its_resets(hermes, hermarium):
    first = hermes.session("telegram", chat=("1001", "Ana"))
    hermes.turn(first, "Before", "Yes.")
    hermes.end(first, "session_reset")
    second = hermes.session("telegram", chat=("1001", "Ana"))
    [route] = hermes.select("gateway_routing", "true")
    (hermes.home / "sessions").mkdir()
    mirror = {"_README": "Not a route.", route["session_key"]: json.loads(route["entry_json"])}
    (hermes.home / "sessions/sessions.json").write_text(json.dumps(mirror), encoding="utf-8")
    make_oldest(hermes)
    assert lineage(hermarium) == {first: (None, None), second: ("reset", first)}
    assert [session["chat"]["name"] for session in hermarium.json("sessions")] == ["Ana", "Ana"]


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\wsl.localhost\Ubuntu\home\a b\state.db", "file:////wsl.localhost/Ubuntu/home/a%20b/state.db"),
        (r"C:\Users\rui\state.db", "file:///C:/Users/rui/state.db"),
    ],
)
def test_a_windows_path_gives_a_uri_with_no_host(path, uri):
    assert uri_of(PureWindowsPath(path)) == uri
