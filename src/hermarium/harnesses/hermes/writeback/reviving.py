"""Puts a session that has left Hermes' store back, from its kept rows, and takes it out again."""

import secrets
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from hermarium.codec import dumps, json_object, plain
from hermarium.harnesses.hermes import revived
from hermarium.harnesses.hermes.parser import text_of_parts
from hermarium.harnesses.hermes.reader import HermesSource
from hermarium.harnesses.hermes.sessions import COUNTERS
from hermarium.harnesses.hermes.writeback import merging, restoring, snapshot, trigrams
from hermarium.harnesses.hermes.writeback.database import (
    AMONG,
    Refused,
    Writer,
    among,
    check_writable,
    reading,
    writing,
)
from hermarium.harnesses.hermes.writeback.holds import holds
from hermarium.harnesses.hermes.writeback.snapshot import USAGE, Record
from hermarium.harnesses.hermes.writeback.titles import Titles, is_taken
from hermarium.harnesses.readonly import ReadOnlyDatabase
from hermarium.model import Row, Session, Usage

# Not its end, after which Hermes would prune it again, nor its prompt, which Hermes builds afresh.
_CARRIED = ("model", "model_config", "cwd", "title_source", "last_activity_at", "tool_call_count", "rewind_count")
_SPENDING = (*COUNTERS.values(), "billing_provider", "estimated_cost_usd", "actual_cost_usd", "cost_status")


class Revival(Struct, kw_only=True):
    """What it takes to know the session again. It holds none of its text."""

    id: str
    started_at: float
    title: str | None
    rows: int


def plan(source: HermesSource, session: Session, rows: Sequence[Row]) -> Revival:
    check_writable(source.database)
    with reading(source.database) as database:
        if restoring.exists(database, session.id):
            raise Refused(f"Hermes has a session {session.id} again.")
        retired = database.records("state_meta", "key = ?", (restoring.RETIRED + session.id,))
        title = Titles(database).claim(session.title) if session.title and is_taken(database, session.title) else None
        return Revival(
            id=f"{session.id}_{secrets.token_hex(2)}" if retired else session.id,
            started_at=session.started_at,
            title=title or session.title,
            rows=len(_storable(database, rows)),
        )


def apply(source: HermesSource, revival: Revival, session: Session, rows: Sequence[Row]) -> None:
    with reading(source.database) as database:
        stops_at_nul = any("\0" in (row.content or "") for row in rows) and trigrams.way_with_nul(database)
    if stops_at_nul is None:  # A wrong guess would damage Hermes' search index, so pictures stay out.
        rows = [
            replace(row, content=row.content and plain(text_of_parts(row.content)))
            if "\0" in (row.content or "")
            else row
            for row in rows
        ]
    with writing(source.database, index_stops_at_nul=bool(stops_at_nul)) as database:
        database.insert("sessions", database.known("sessions", _record(database, revival, session, rows)))
        rows = _storable(database, rows)
        # Under their old ids, the vault knows the rows for the ones that it has.
        taken = database.all(f"SELECT 1 FROM messages WHERE id {AMONG} LIMIT 1", among(int(row.key) for row in rows))
        for row in rows:
            record = json_object(row.fields) | {"id": None if taken else int(row.key), "session_id": revival.id}
            record |= {"role": row.role, "content": row.content, "timestamp": row.at}
            record |= {"active": row.status == "live", "compacted": row.status == "compacted"}
            database.insert("messages", database.known("messages", record))
        if revival.id == session.id and database.columns(USAGE) and session.usage[1:]:
            for usage in _usage_rows(session.usage):
                database.insert(USAGE, database.known(USAGE, usage | {"session_id": revival.id}))


def is_there(database: ReadOnlyDatabase, revival: Revival) -> bool:
    return bool(database.records("sessions", "id = ? AND started_at = ?", (revival.id, revival.started_at)))


def undo(source: HermesSource, revival: Revival) -> list[str]:
    """Returns a note if the session must stay."""
    with reading(source.database) as database:
        stops_at_nul = snapshot.take(database, [revival.id]).index_stops_at_nul
    with writing(source.database, index_stops_at_nul=stops_at_nul) as database:
        if not is_there(database, revival):
            return []
        now = snapshot.take(database, [revival.id])
        if len(now.messages) != revival.rows or now.parents or merging.other_dependant(database, now.ids):
            reason: str | None = "it has been continued"
        elif now.sessions[0]["title"] != revival.title:
            reason = "it has been renamed"
        else:
            reason = holds(database, source, now.ids, min_idle=0).get(revival.id)
        if not reason:
            merging.delete(database, now.ids)
    return [f"The revived session {revival.id} was kept, since {reason}."] if reason else []


def _storable(database: ReadOnlyDatabase, rows: Sequence[Row]) -> list[Row]:
    """A Hermes that can't mark rows as out of the context gets only those that are in it."""
    return [row for row in rows if row.status == "live" or "active" in database.columns("messages")]


def _record(database: Writer, revival: Revival, session: Session, rows: Sequence[Row]) -> Record:
    was, same = json_object(session.fields), revival.id == session.id
    record = {name: was[name] for name in (*_CARRIED, *(_SPENDING if same else ())) if name in was}
    if not same:  # As a branch, what it repeats is not counted again.
        record["model_config"] = dumps(json_object(was.get("model_config")) | {"_branched_from": session.id})
    note = {name: was.get(name) for name in revived.SET_ASIDE}
    if (chat := session.chat) and not note["chat_id"]:  # An old Hermes named the chat only in its routes.
        note |= {"chat_id": chat.id, "chat_type": chat.kind, "display_name": chat.name, "thread_id": chat.thread}
    column = next(name for name in revived.NOTED_IN if name in database.columns("sessions"))
    record[column] = dumps(json_object(record.get(column)) | {revived.MARK: note})
    record |= {"id": revival.id, "source": revived.SOURCE, "started_at": revival.started_at, "title": revival.title}
    return record | {"message_count": sum(row.status == "live" for row in rows)}


def _usage_rows(usage: Sequence[Usage]) -> list[Record]:
    """One for each model and task. Without them, the cost of side tasks would drop out of the totals."""
    by_model: dict[object, Record] = {}
    for each in usage:
        account: Record = {"model": each.model, "billing_provider": each.provider, "task": each.task or ""}
        row = by_model.setdefault(tuple(account.values()), account)
        amounts: Record = {column: getattr(each, name) for name, column in COUNTERS.items()}
        amounts["estimated_cost_usd" if each.cost_estimated else "actual_cost_usd"] = each.cost or 0
        row |= {column: row.get(column, 0) + amount for column, amount in amounts.items()}
        row |= {"first_seen": row.get("first_seen") or each.first_at, "last_seen": each.last_at}
        row["cost_status"] = "included" if each.cost == 0 and not each.cost_estimated else None
    return list(by_model.values())
