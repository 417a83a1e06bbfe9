"""Everything that Hermes' database holds about some sessions, exactly. Restore bundles store these records."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from hermarium.harnesses.hermes.writeback import trigrams
from hermarium.harnesses.hermes.writeback.database import AMONG, among
from hermarium.harnesses.readonly import ReadOnlyDatabase, quoted

Record = dict[str, Any]
USAGE = "session_model_usage"


class Snapshot(Struct, kw_only=True):
    """Whole rows by column name. Sessions and usage also have their `rowid`, so that they return to their places."""

    sessions: list[Record] = []
    messages: list[Record] = []
    usage: list[Record] = []
    prompts: list[Record] = []
    parents: dict[str, str] = {}  # By child: every link that has one of the sessions at either end.
    index_stops_at_nul: bool = False

    @property
    def ids(self) -> list[str]:
        return [session["id"] for session in self.sessions]


def take(database: ReadOnlyDatabase, ids: Sequence[str]) -> Snapshot:
    wanted = among(ids)
    sessions = _with_rowids(database, "sessions", "id", wanted)
    hashes = [session.get(name) for session in sessions for name in ("system_prompt_hash", "tool_names")]
    children = database.all(f"SELECT id, parent_session_id FROM sessions WHERE parent_session_id {AMONG}", wanted)
    links = [*children, *((session["id"], session["parent_session_id"]) for session in sessions)]
    messages = database.records("messages", f"session_id {AMONG} ORDER BY id", wanted)
    return Snapshot(
        sessions=sessions,
        messages=messages,
        usage=_with_rowids(database, USAGE, "session_id", wanted),
        prompts=database.records("system_prompts", f"hash {AMONG} ORDER BY hash", among(filter(None, hashes))),
        parents={child: parent for child, parent in links if parent},
        index_stops_at_nul=trigrams.index_stops_at_nul(database, messages),
    )


def _with_rowids(database: ReadOnlyDatabase, table: str, column: str, wanted: tuple[str]) -> list[Record]:
    if not (names := database.columns(table)):
        return []
    found = database.all(f"SELECT rowid, {quoted(names)} FROM {table} WHERE {column} {AMONG} ORDER BY rowid", wanted)
    return [dict(zip(["rowid", *names], row, strict=True)) for row in found]
