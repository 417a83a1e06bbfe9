"""Writes a merged session, and hides or deletes its originals."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Literal, NamedTuple

from msgspec import Struct

from hermarium.harnesses.hermes import merged
from hermarium.harnesses.hermes.reader import HermesSource
from hermarium.harnesses.hermes.store import Store
from hermarium.harnesses.hermes.surfaces import channel_of
from hermarium.harnesses.hermes.writeback import snapshot
from hermarium.harnesses.hermes.writeback.database import (
    AMONG,
    NEEDS_CJK,
    Refused,
    Writer,
    among,
    check_writable,
    reading,
    writing,
)
from hermarium.harnesses.hermes.writeback.holds import Held, holds
from hermarium.harnesses.hermes.writeback.snapshot import USAGE, Snapshot
from hermarium.harnesses.hermes.writeback.titles import Titles
from hermarium.harnesses.readonly import ReadOnlyDatabase, quoted
from hermarium.harnesses.times import epoch

CHANGED = "it has changed since it was judged"
# Hermes' triggers index each character that comes or goes, and its own writes wait meanwhile.
_MOST_CHARACTERS = 2_000_000
_CONTINUED_BY_DEFAULT = ("cli", "oneshot")  # The sources that `hermes -c` chooses from.


class MergedTurn(Struct, frozen=True):
    role: Literal["user", "assistant"]
    text: str


class NewSession(Struct, kw_only=True):
    id: str
    at: float
    title: str
    cwd: str | None
    turns: list[MergedTurn]
    source: str = "cli"


class Merge(Struct, kw_only=True):
    session: NewSession
    originals: Snapshot
    delete: bool


class AsRead(NamedTuple):
    """A session as sync last read it."""

    end_reason: str | None
    cursor: str | None


class CannotHide(Refused):
    """Hermes is older than its `archived` flag."""


def plan(
    source: HermesSource,
    ids: Sequence[str],
    *,
    title: str,
    turns: list[MergedTurn],
    cwd: str | None,
    last_at: float,
    delete: bool,
) -> Merge:
    """The merged session takes the place in time of the last original, which may be another harness's at `last_at`."""
    check_mergeable(source)
    with reading(source.database) as database:
        originals, title = snapshot.take(database, ids), Titles(database).claim(title)
        if delete:
            check_deletable(database, originals)
    activity = [(_last_activity(each, originals), channel_of(each)) for each in originals.sessions]
    at, channel = max([(last_at, ""), *activity])
    at += 0.001  # `hermes -c` doesn't pass over hidden sessions, so this one must come just after them.
    # With `import`, it can't take `hermes -c` from a terminal session that none of the originals took it from.
    kind = "cli" if channel in _CONTINUED_BY_DEFAULT else "import"
    session = NewSession(id=merged.new_id(at), at=at, title=title, cwd=cwd, turns=turns, source=kind)
    return Merge(session=session, originals=originals, delete=delete)


def _last_activity(session: snapshot.Record, originals: Snapshot) -> float:
    times = [row["timestamp"] for row in originals.messages if row["session_id"] == session["id"]]
    return max(epoch(at) or 0 for at in (*times, session["started_at"], session.get("last_activity_at")))


def changed_since(source: HermesSource, originals: Snapshot, read: Mapping[str, AsRead]) -> list[str]:
    records = {record["id"]: record for record in originals.sessions if not record["archived"]}
    with closing(Store(source.database)) as store:
        now = {each: AsRead(records[each].get("end_reason"), str(store.counts(each))) for each in records}
    return [each for each, then in read.items() if now.get(each) != then]


def check_mergeable(source: HermesSource) -> None:
    check_writable(source.database)
    with reading(source.database) as database:
        if "archived" not in database.columns("sessions"):
            raise CannotHide(f"The Hermes in {source.home} can't hide sessions. Upgrade it to 0.16 or later.")
        if database.all("SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND sql LIKE '%messages_fts_cjk%'"):
            raise Refused(f"{source.database} can't be changed. {NEEDS_CJK}.")


def check_deletable(database: ReadOnlyDatabase, originals: Snapshot) -> None:
    remedy = "Merge without --delete-originals, which hides them instead."
    if table := other_dependant(database, originals.ids):
        raise Refused(f"These sessions can't be deleted safely: Hermes has rows about them in `{table}`. {remedy}")
    if sum(len(str(row["content"])) + len(str(row.get("tool_calls"))) for row in originals.messages) > _MOST_CHARACTERS:
        raise Refused(f"These sessions are too long to delete without holding up Hermes. {remedy}")


def other_dependant(database: ReadOnlyDatabase, ids: Sequence[str]) -> str | None:
    """A table that a snapshot doesn't cover, with rows that would block a delete or vanish with it."""
    references = database.all(
        """SELECT own.name, key."from", key."table" FROM sqlite_schema own, pragma_foreign_key_list(own.name) key
        WHERE own.type = 'table' AND key."table" IN ('sessions', 'messages')"""
    )
    for table, column, target in references:
        named = AMONG if target == "sessions" else f"IN (SELECT id FROM messages WHERE session_id {AMONG})"
        query = f"SELECT 1 FROM {quoted([table])} WHERE {quoted([column])} {named} LIMIT 1"
        if table not in ("sessions", "messages", USAGE) and database.all(query, among(ids)):
            return str(table)
    return None


def apply(source: HermesSource, merge: Merge, min_idle: float) -> None:
    """Raises Held unless the originals are idle and exactly as the snapshot has them."""
    ids = merge.originals.ids
    if sum(len(turn.text) for turn in merge.session.turns) > _MOST_CHARACTERS:
        raise Refused("These sessions are too long to join into one that could be resumed. A model can digest them.")
    with writing(source.database, index_stops_at_nul=merge.originals.index_stops_at_nul) as database:
        if reasons := holds(database, source, ids, min_idle):
            raise Held(reasons)
        if snapshot.take(database, ids) != merge.originals:
            raise Held(dict.fromkeys(ids, f"{CHANGED}, or another of the group has"))
        _insert(database, merge.session, ids)
        if merge.delete:
            check_deletable(database, merge.originals)
            delete(database, ids)
        else:
            database.run(f"UPDATE sessions SET archived = 1 WHERE id {AMONG}", among(ids))


def delete(database: Writer, ids: Sequence[str]) -> None:
    """Children stay, without their link. Messages go first, since Hermes' search triggers look up their session."""
    database.run(f"UPDATE sessions SET parent_session_id = NULL WHERE parent_session_id {AMONG}", among(ids))
    for table, column in (("messages", "session_id"), (USAGE, "session_id"), ("sessions", "id")):
        if database.columns(table):
            database.run(f"DELETE FROM {table} WHERE {column} {AMONG}", among(ids))


def _insert(database: Writer, session: NewSession, originals: Sequence[str]) -> None:
    # No system prompt, which would replace Hermes' own; no parent, whose resumes it would capture; and no end, after
    # which Hermes would prune it.
    record = {"id": session.id, "source": session.source, "started_at": session.at, "title": session.title}
    record |= {"cwd": session.cwd, "message_count": len(session.turns), "model_config": merged.model_config(originals)}
    database.insert("sessions", database.known("sessions", record))
    for turn in session.turns:
        row = {"session_id": session.id, "role": turn.role, "content": turn.text, "timestamp": session.at}
        database.insert("messages", row)
