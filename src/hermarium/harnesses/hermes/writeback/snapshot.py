"""Everything that Hermes' database holds about some sessions, exactly. Restore bundles store these records."""

from collections.abc import Collection, Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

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
    withheld: list[str] = []  # Sessions of which it has only enough to show them again, and no text.

    @property
    def ids(self) -> list[str]:
        return [session["id"] for session in self.sessions]

    def only(self, ids: Collection[str]) -> Snapshot:
        sessions = [each for each in self.sessions if each["id"] in ids]
        hashes = set(_prompt_hashes(sessions))
        return replace(
            self,
            sessions=sessions,
            messages=[row for row in self.messages if row["session_id"] in ids],
            usage=[row for row in self.usage if row["session_id"] in ids],
            prompts=[row for row in self.prompts if row["hash"] in hashes],
        )

    def withholding(self, ids: Collection[str]) -> Snapshot:
        rest, hidden = self.only(set(self.ids).difference(ids)), self.only(ids)
        stubs = [{name: each[name] for name in ("id", "started_at", "archived")} for each in hidden.sessions]
        return replace(rest, sessions=rest.sessions + stubs, withheld=hidden.ids)

    def chain_of(self, session_id: str) -> set[str]:
        """The session, and those that Hermes made of it or it of when it compressed."""
        compressed = {each["id"] for each in self.sessions if each.get("end_reason") == "compression"}
        links = [
            {child, parent} for child, parent in self.parents.items() if parent in compressed and child in self.ids
        ]
        chain = {session_id}
        while joined := [link for link in links if len(link & chain) == 1]:
            chain = chain.union(*joined)
        return chain


def take(database: ReadOnlyDatabase, ids: Sequence[str]) -> Snapshot:
    wanted = among(ids)
    sessions = _with_rowids(database, "sessions", "id", wanted)
    children = database.all(f"SELECT id, parent_session_id FROM sessions WHERE parent_session_id {AMONG}", wanted)
    links = [*children, *((session["id"], session["parent_session_id"]) for session in sessions)]
    messages = database.records("messages", f"session_id {AMONG} ORDER BY id", wanted)
    return Snapshot(
        sessions=sessions,
        messages=messages,
        usage=_with_rowids(database, USAGE, "session_id", wanted),
        prompts=database.records("system_prompts", f"hash {AMONG} ORDER BY hash", among(_prompt_hashes(sessions))),
        parents={child: parent for child, parent in links if parent},
        index_stops_at_nul=trigrams.index_stops_at_nul(database, messages),
    )


def _prompt_hashes(sessions: Sequence[Record]) -> list[str]:
    return [each[name] for each in sessions for name in ("system_prompt_hash", "tool_names") if each.get(name)]


def _with_rowids(database: ReadOnlyDatabase, table: str, column: str, wanted: tuple[str]) -> list[Record]:
    if not (names := database.columns(table)):
        return []
    found = database.all(f"SELECT rowid, {quoted(names)} FROM {table} WHERE {column} {AMONG} ORDER BY rowid", wanted)
    return [dict(zip(["rowid", *names], row, strict=True)) for row in found]
