"""Writes a made-up Hermes home the way Hermes would, for the demo, the tests and the benchmarks."""

import uuid
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import apsw

from hermarium.codec import dumps

SUMMARY_START = "[CONTEXT COMPACTION — REFERENCE ONLY]"
SUMMARY_END = "--- END OF CONTEXT SUMMARY — respond to the message below, not the summary above ---"

_COUNTERS = "api_call_count input_tokens output_tokens cache_read_tokens cache_write_tokens reasoning_tokens"
_SCHEMA = f"""
CREATE TABLE schema_version (version INTEGER);
INSERT INTO schema_version VALUES (22);
CREATE TABLE sessions (
    id TEXT PRIMARY KEY, source TEXT NOT NULL, user_id, session_key, chat_id, chat_type, thread_id, display_name,
    origin_json, model, model_config, system_prompt, parent_session_id REFERENCES sessions, started_at REAL NOT NULL,
    ended_at REAL, end_reason, cwd, billing_provider, estimated_cost_usd, actual_cost_usd, cost_status, title UNIQUE,
    {", ".join(f"{name} DEFAULT 0" for name in f"message_count archived rewind_count {_COUNTERS}".split())}
);
CREATE TABLE messages (
    id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL REFERENCES sessions, role TEXT NOT NULL, content,
    tool_call_id, tool_calls, tool_name, timestamp REAL NOT NULL, finish_reason, reasoning, observed DEFAULT 0,
    active DEFAULT 1, compacted DEFAULT 0, api_content
);
CREATE INDEX idx_messages_session_active ON messages(session_id, active, timestamp);
CREATE TABLE gateway_routing (session_key TEXT PRIMARY KEY, entry_json TEXT NOT NULL, updated_at REAL NOT NULL);
"""

Fields = dict[str, Any]


class SyntheticHome:
    """Its clock, `now`, moves on with each row."""

    def __init__(self, home: Path, now: float, *, model: str = "made-up-model", provider: str = "custom") -> None:
        self.home, self.now, self.model, self.provider = home, now, model, provider
        home.mkdir(parents=True, exist_ok=True)
        (home / "config.yaml").write_text(f"model:\n  default: {model}\n  provider: {provider}\n", encoding="utf-8")
        self.database = apsw.Connection(str(home / "state.db"))
        self.database.set_busy_timeout(1000)
        self.database.pragma("journal_mode", "wal")
        self.database.pragma("synchronous", "off")
        if not self.database.table_exists(None, "sessions"):
            self.database.execute(_SCHEMA)

    def close(self) -> None:
        self.database.close()

    def insert(self, table: str, fields: Fields) -> int:
        marks = ", ".join("?" * len(fields))
        self.database.execute(f"INSERT INTO {table} ({', '.join(fields)}) VALUES ({marks})", tuple(fields.values()))
        return self.database.last_insert_rowid()

    def update(self, session: str, **fields: Any) -> None:
        assignments = ", ".join(f"{name} = ?" for name in fields)
        self.database.execute(f"UPDATE sessions SET {assignments} WHERE id = ?", (*fields.values(), session))

    def select(self, table: str, condition: str, *parameters: Any) -> list[Fields]:
        cursor = self.database.execute(f"SELECT * FROM {table} WHERE {condition} ORDER BY rowid", parameters)
        return [dict(zip((name for name, _ in cursor.get_description()), row, strict=True)) for row in cursor]

    def session(self, source: str = "cli", *, chat: tuple[str, str] | None = None, **fields: Any) -> str:
        """`chat` is an id and a name. A negative id is a group, as on Telegram."""
        fields = {"id": f"{datetime.fromtimestamp(self.now, UTC):%Y%m%d_%H%M%S}_{uuid.uuid4().hex[:6]}", **fields}
        if chat:
            kind = "group" if chat[0].startswith("-") else "dm"
            key = f"agent:main:{source}:{kind}:{chat[0]}"
            origin = {"platform": source, "chat_id": chat[0], "chat_name": chat[1], "chat_type": kind}
            fields |= {"session_key": key, "chat_id": chat[0], "chat_type": kind, "display_name": chat[1]}
            fields |= {"user_id": chat[0] if kind == "dm" else "1", "origin_json": dumps(origin)}
            route = dumps({"session_key": key, "session_id": fields["id"], "origin": origin})
            routed = "REPLACE INTO gateway_routing (session_key, entry_json, updated_at) VALUES (?, ?, ?)"
            self.database.execute(routed, (key, route, self.now))
        defaults = {"source": source, "started_at": self.now, "model": self.model, "billing_provider": self.provider}
        self.insert("sessions", defaults | fields)
        return str(fields["id"])

    def end(self, session: str, reason: str) -> None:
        self.update(session, ended_at=self.now, end_reason=reason)

    def row(self, session: str, role: str, content: str | None, *, after: float = 2.0, **fields: Any) -> int:
        self.now += after
        return self.insert(
            "messages", {"session_id": session, "role": role, "content": content, "timestamp": self.now} | fields
        )

    def turn(self, session: str, said: str, reply: str, tools: Sequence[tuple[str, Fields, str]] = ()) -> None:
        """Each tool is a name, its arguments and its result."""
        self.row(session, "user", said, after=45)
        for name, arguments, result in tools:
            self.tool(session, name, arguments, result)
        self.row(session, "assistant", reply, finish_reason="stop")

    def tool(self, session: str, name: str, arguments: Fields, result: str, **fields: Any) -> None:
        call_id = f"call_{uuid.uuid4().hex[:24]}"
        call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": dumps(arguments)}}
        self.row(session, "assistant", "", tool_calls=dumps([call]), finish_reason="tool_calls", **fields)
        self.row(session, "tool", result, tool_call_id=call_id, tool_name=name)

    def cache(self, folder: str, name: str, content: bytes) -> Path:
        path = self.home / "cache" / folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def document(self, name: str, content: bytes) -> str:
        """Cache a document, and return the note that Hermes puts before its caption."""
        path = self.cache("documents", f"doc_{uuid.uuid4().hex[:12]}_{name}", content)
        return f"[The user sent a document: '{name}'. It is saved at: {path}. Its text is not inlined here.]\n\n"

    def image(self, content: bytes, suffix: str = ".png") -> str:
        """Cache an image, and return the note that Hermes puts after its caption."""
        path = self.cache("images", f"img_{uuid.uuid4().hex[:12]}{suffix}", content)
        return f"\n\n[Image attached at: {path}]\n[screenshot]"

    def context(self, session: str) -> list[Fields]:
        return self.select("messages", "session_id = ? AND active", session)

    def copy(self, session: str, rows: Sequence[Fields], *, keep_times: bool) -> None:
        for row in rows:
            self.now += 0.001
            fresh = {"id": None, "session_id": session, "active": 1, "compacted": 0}
            self.insert("messages", row | fresh | ({} if keep_times and "id" in row else {"timestamp": self.now}))

    def compress(
        self,
        session: str,
        summary: str,
        *,
        head: int = 3,
        tail: int = 4,
        rotate: bool = False,
        keep_times: bool = False,
    ) -> str:
        """Returns the session that goes on: the same one, or with `rotate` its continuation."""
        self.now += 5
        rows = self.context(session)
        marker = {"role": "assistant", "content": f"{SUMMARY_START}\n{summary}\n\n{SUMMARY_END}"}
        kept = [*rows[:head], marker, *rows[max(head, len(rows) - tail) :]]
        with self.database:
            if rotate:
                self.end(session, "compression")
                session = self._child(session)
            else:
                summarised = "UPDATE messages SET active = 0, compacted = 1 WHERE session_id = ? AND active"
                self.database.execute(summarised, (session,))
            self.copy(session, kept, keep_times=keep_times)
        return session

    def branch(self, session: str) -> str:
        self.now += 5
        self.end(session, "branched")
        child = self._child(session, model_config=dumps({"_branched_from": session}))
        self.copy(child, self.context(session), keep_times=False)
        return child

    def undo(self, session: str) -> None:
        last_turn = "UPDATE messages SET active = 0 WHERE session_id = ? AND active AND id >= ?"
        self.database.execute(last_turn, (session, self._last_prompt(session)["id"]))

    def retry(self, session: str, reply: str) -> None:
        """As the gateway does it: every row is deleted, and the live ones before the last turn are written again."""
        prompt = self._last_prompt(session)
        rows = [row for row in self.context(session) if row["id"] < prompt["id"]]
        with self.database:
            self.database.execute("DELETE FROM messages WHERE session_id = ?", (session,))
            self.copy(session, rows, keep_times=True)
        self.turn(session, prompt["content"], reply)

    def prune(self, session: str) -> None:
        self.database.execute(
            """UPDATE sessions SET parent_session_id = NULL WHERE parent_session_id = :id;
            DELETE FROM messages WHERE session_id = :id; DELETE FROM sessions WHERE id = :id""",
            {"id": session},
        )

    def _child(self, parent: str, **fields: Any) -> str:
        [record] = self.select("sessions", "id = ?", parent)
        chat = (record["chat_id"], record["display_name"]) if record["chat_id"] else None
        return self.session(
            record["source"], chat=chat, parent_session_id=parent, system_prompt=record["system_prompt"], **fields
        )

    def _last_prompt(self, session: str) -> Fields:
        return [row for row in self.context(session) if row["role"] == "user"][-1]
