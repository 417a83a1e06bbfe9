"""Undoes a merge, whatever Hermes and the owner have done since. Doing it twice changes nothing more."""

from collections.abc import Collection, Mapping

from hermarium.harnesses.hermes.reader import HermesSource
from hermarium.harnesses.hermes.writeback import merging, snapshot
from hermarium.harnesses.hermes.writeback.database import AMONG, Refused, Writer, among, writing
from hermarium.harnesses.hermes.writeback.holds import holds
from hermarium.harnesses.hermes.writeback.merging import Merge, MergedTurn, NewSession
from hermarium.harnesses.hermes.writeback.snapshot import USAGE, Record, Snapshot
from hermarium.harnesses.hermes.writeback.titles import Titles, is_taken
from hermarium.harnesses.readonly import ReadOnlyDatabase

RETIRED = "gateway.retired_session.v1."


def exists(database: ReadOnlyDatabase, session_id: str) -> bool:
    return bool(database.all("SELECT 1 FROM sessions WHERE id = ?", (session_id,)))


def was_applied(database: ReadOnlyDatabase, merge: Merge) -> bool:
    """The owner may have removed the merged session since, and the bundle is then all that holds deleted originals."""
    deleted = merge.delete and bool(merge.originals.ids) and not _survivors(database, merge.originals)
    return deleted or exists(database, merge.session.id)


def is_undone(database: ReadOnlyDatabase, source: HermesSource, merge: Merge) -> bool:
    removable = exists(database, merge.session.id) and not _reason_to_keep(database, source, merge.session)
    return not removable and len(back_in_sight(database, merge)) == len(merge.originals.ids)


def back_in_sight(database: ReadOnlyDatabase, merge: Merge) -> list[str]:
    flags = _survivors(database, merge.originals)
    return [each["id"] for each in merge.originals.sessions if flags.get(each["id"]) == each["archived"]]


def _survivors(database: ReadOnlyDatabase, originals: Snapshot) -> dict[str, int]:
    """The `archived` flag of each original that is there, and not a new session under its id."""
    starts = {session["id"]: session["started_at"] for session in originals.sessions}
    present = database.records("sessions", f"id {AMONG}", among(starts))
    return {each["id"]: each["archived"] for each in present if each["started_at"] == starts[each["id"]]}


def undo(
    source: HermesSource, merge: Merge, other_links: Mapping[str, str], only: Collection[str] | None = None
) -> list[str]:
    """Returns a note for whatever can't be as it was. `other_links` are those that other merges recorded.

    With `only`, those originals come back and the merged session stays.
    """
    with writing(source.database, index_stops_at_nul=merge.originals.index_stops_at_nul) as database:
        if only is not None:
            return _bring_all_back(database, merge.originals.only(only), other_links)
        return _remove_merged(database, source, merge.session) + _bring_all_back(database, merge.originals, other_links)


def _bring_all_back(database: Writer, originals: Snapshot, other_links: Mapping[str, str]) -> list[str]:
    notes = []
    if lost := set(originals.withheld).intersection(originals.ids).difference(_survivors(database, originals)):
        raise Refused(
            f"Nothing was restored: Hermes has deleted {min(lost)}, and the bundle has no copy of it, since you had "
            "forgotten part of it. `hermarium revive` puts back what the vault has, and `restore --session` the others."
        )
    for prompt in originals.prompts:
        if not database.records("system_prompts", "hash = ?", (prompt["hash"],)):
            database.insert("system_prompts", prompt)
    for session in originals.sessions:
        notes += _bring_back(database, session, originals)
    for child, parent in {**other_links, **originals.parents}.items():
        if {child, parent} & set(originals.ids) and exists(database, parent):
            relink = "UPDATE sessions SET parent_session_id = ? WHERE id = ? AND parent_session_id IS NULL"
            database.run(relink, (parent, child))
    for retired in database.records("state_meta", f"key {AMONG}", among(RETIRED + each for each in originals.ids)):
        notes.append(f"Hermes has retired {retired['key'].removeprefix(RETIRED)}: it can be read, but not continued.")
    return notes


def _remove_merged(database: Writer, source: HermesSource, written: NewSession) -> list[str]:
    if exists(database, written.id) and (reason := _reason_to_keep(database, source, written)):
        return [f"The merged session {written.id} was kept, since {reason}."]
    merging.delete(database, [written.id])
    return []


def _reason_to_keep(database: ReadOnlyDatabase, source: HermesSource, written: NewSession) -> str | None:
    now = snapshot.take(database, [written.id])
    turns = [MergedTurn(row["role"], row["content"]) for row in now.messages]
    if turns != written.turns or now.parents or merging.other_dependant(database, now.ids):
        return "it has been continued"
    if now.sessions[0]["title"] != written.title:
        return "it has been renamed"
    return holds(database, source, now.ids, min_idle=0).get(written.id)


def _bring_back(database: Writer, saved: Record, originals: Snapshot) -> list[str]:
    session, notes = saved["id"], []
    now = snapshot.take(database, [session])
    if not now.sessions:
        record = saved | {"parent_session_id": None}  # Links are made once all the sessions are back.
        if is_taken(database, saved["title"]):
            record["title"] = Titles(database).claim(saved["title"])
            notes.append(f"{session} is now titled {record['title']!r}, since another session has its title.")
        _insert_in_place(database, "sessions", record)
    elif now.sessions[0]["started_at"] != saved["started_at"]:
        # Hermes makes a deleted session anew when a client still names it.
        notes.append(f"Hermes had started {session} again. It now has both its old messages and its new ones.")
        count = (now.sessions[0]["message_count"] or 0) + (saved["message_count"] or 0)
        earlier = {"started_at": saved["started_at"], "archived": saved["archived"], "message_count": count}
        if now.sessions[0]["title"] is None and not is_taken(database, saved["title"]):
            earlier["title"] = saved["title"]
        database.update("sessions", session, earlier)
    else:
        database.update("sessions", session, {"archived": saved["archived"]})
        if now.messages or session in originals.withheld:
            return []  # It never left, so any difference in its rows is Hermes' own work.
    notes += _insert_messages(database, [row for row in originals.messages if row["session_id"] == session], now)
    for usage in originals.usage:
        if usage["session_id"] == session and not any(_same_account(usage, each) for each in now.usage):
            _insert_in_place(database, USAGE, usage)
    return notes


def _insert_messages(database: Writer, rows: list[Record], now: Snapshot) -> list[str]:
    ids = among(row["id"] for row in rows)
    if database.all(f"SELECT 1 FROM messages WHERE id {AMONG} LIMIT 1", ids):
        # Hermes never gives an id twice, unless its database was replaced by an older copy.
        session = rows[0]["session_id"]
        if now.messages:
            raise Refused(f"Nothing was restored: {session} exists again, and other messages have its old ids.")
        for row in rows:
            database.insert("messages", {name: row[name] for name in row if name not in ("id", "display_order")})
        return [f"The messages of {session} have new ids, since others have taken theirs."]
    for row in rows:
        database.insert("messages", row)
    # Newer schemas have triggers that fill in what was empty.
    for row, stored in zip(rows, database.records("messages", f"id {AMONG} ORDER BY id", ids), strict=True):
        database.update("messages", row["id"], {name: value for name, value in row.items() if stored[name] != value})
    return []


def _insert_in_place(database: Writer, table: str, record: Record) -> None:
    taken = database.all(f"SELECT 1 FROM {table} WHERE rowid = ?", (record["rowid"],))
    database.insert(table, record | {"rowid": None} if taken else record)


def _same_account(one: Record, other: Record) -> bool:
    key = ("model", "billing_provider", "billing_base_url", "billing_mode", "task")
    return all(one.get(name) == other.get(name) for name in key)
