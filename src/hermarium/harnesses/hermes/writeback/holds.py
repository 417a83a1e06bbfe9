"""Why a session must be left alone: Hermes is using it, or may at any moment."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from hermarium.codec import json_object, loads
from hermarium.harnesses.hermes.reader import HermesSource
from hermarium.harnesses.hermes.writeback.database import AMONG, Refused, among
from hermarium.harnesses.readonly import ReadOnlyDatabase
from hermarium.harnesses.times import epoch

RECENT = "it was active too recently"
_ROUTED, _LOCKED = "a chat is still routed to it", "it is locked by Hermes"
_UNEXPIRED = "expires_at > unixepoch('subsec')"

# A table, its column that names a session, the rows that count, and what they mean.
_CLAIMS = (
    ("telegram_dm_topic_bindings", "session_id", "true", _ROUTED),
    ("compression_locks", "session_id", _UNEXPIRED, _LOCKED),
    ("session_turn_leases", "conversation_id", _UNEXPIRED, _LOCKED),
    ("session_admissions", "target_session_id", "status != 'terminal'", _LOCKED),
    ("worker_executions", "session_id", "status != 'terminal'", _LOCKED),
    ("async_delegations", "parent_session_id", "state IN ('running', 'finalizing')", "a subagent is working for it"),
    ("sessions", "id", "handoff_state IN ('pending', 'running')", "it is being handed to a chat"),
    ("sessions", "id", "pinned", "it is pinned"),
    ("sessions", "id", "hidden", "Hermes keeps it hidden"),
)
_OPTIONAL_FLAGS = ("handoff_state", "pinned", "hidden")


class Held(Refused):
    """Sessions turned out to be in use or changed. That is no failure: they are skipped."""

    def __init__(self, reasons: dict[str, str]) -> None:
        super().__init__("; ".join(f"{session}: {reason}" for session, reason in reasons.items()))
        self.reasons = reasons


def holds(database: ReadOnlyDatabase, source: HermesSource, ids: Sequence[str], min_idle: float) -> dict[str, str]:
    """The reason for each of these sessions that is held."""
    found = [*recent(database, ids, min_idle).items(), *_claims(database, source, ids)]
    wanted = set(ids)
    return {session: reason for session, reason in found if session in wanted}


def recent(database: ReadOnlyDatabase, ids: Sequence[str], min_idle: float) -> dict[str, str]:
    since = time.time() - min_idle
    return {session: RECENT for session, at in last_active(database, ids).items() if min_idle and at > since}


def last_active(database: ReadOnlyDatabase, ids: Sequence[str]) -> dict[str, float]:
    times = [name for name in ("started_at", "ended_at", "last_activity_at") if name in database.columns("sessions")]
    latest = "SELECT max(timestamp) FROM messages WHERE session_id = sessions.id"
    found = database.all(f"SELECT id, {', '.join(times)}, ({latest}) FROM sessions WHERE id {AMONG}", among(ids))
    return {session: max(epoch(at) or 0 for at in moments) for session, *moments in found}


def _claims(database: ReadOnlyDatabase, source: HermesSource, ids: Sequence[str]) -> Iterator[tuple[str, str]]:
    for table, column, condition, reason in _CLAIMS:
        needed = {column, *(flag for flag in _OPTIONAL_FLAGS if flag in condition)}
        if needed <= set(database.columns(table)):
            query = f"SELECT {column} FROM {table} WHERE {column} {AMONG} AND ({condition})"
            yield from ((session, reason) for (session,) in database.all(query, among(ids)))
    for goal in database.records("state_meta", f"key {AMONG}", among(f"goal:{session}" for session in ids)):
        if json_object(goal["value"]).get("status") == "active":
            yield goal["key"].removeprefix("goal:"), "Hermes is pursuing a goal in it"
    routes = [json_object(route["entry_json"]) for route in database.records("gateway_routing")]
    for route in (*routes, *_read(source.routes_file).values()):
        if isinstance(route, dict):
            yield str(route.get("session_id")), _ROUTED
    for entry in _read(source.home / "runtime" / "active_sessions.json").get("entries") or ():
        if isinstance(entry, dict) and isinstance(entry.get("pid"), int) and psutil.pid_exists(entry["pid"]):
            yield str(entry.get("session_id")), "it is open in Hermes"


def _read(path: Path) -> dict[str, list[object]]:
    try:
        document = loads(path.read_text(encoding="utf-8-sig").strip() or "{}")
    except FileNotFoundError:
        return {}
    except ValueError:
        document = None
    if not isinstance(document, dict):
        raise Refused(f"{path} is not a JSON object, so there is no telling which sessions are in use.")
    return document
