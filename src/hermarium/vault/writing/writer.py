"""Writes one bot's batch. Sync, capture and pushes from other machines all come through here."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Table, update

from hermarium.errors import BadRequest
from hermarium.model import Batch, Derived
from hermarium.vault import schema
from hermarium.vault.columns import Columns
from hermarium.vault.owner.tombstones import without_forgotten
from hermarium.vault.storage.texts import store_texts
from hermarium.vault.transaction import Transaction
from hermarium.vault.writing import derivations, session_records
from hermarium.vault.writing.packing import PackedBatch
from hermarium.vault.writing.summaries import add_to_search, summarise, touch_sessions_of


def write_batch(transaction: Transaction, bot_id: int, batch: Batch, derived: Derived | None = None) -> None:
    write_packed(transaction, bot_id, PackedBatch(without_forgotten(transaction.connection, bot_id, batch), derived))


def write_packed(transaction: Transaction, bot_id: int, packed: PackedBatch) -> Mapping[str, int]:
    """Returns the row ids of the batch's sessions."""
    return _Writer(transaction, bot_id, packed).write()


class _Writer:
    def __init__(self, transaction: Transaction, bot_id: int, packed: PackedBatch) -> None:
        self._transaction, self._bot_id, self._packed = transaction, bot_id, packed
        owned = (packed.prompts, packed.rows, packed.observations, packed.links, packed.messages, packed.files)
        named = set().union(*(columns["session_id"] for columns in (*owned, packed.parts, packed.calls))) - {None, ""}
        named.update(packed.sessions["uid"], (each.session.id for each in packed.derived.sessions))
        named.update(row.session for row in packed.derived.forgotten_rows)
        self._stored = transaction.ids_by_uid(schema.sessions, bot_id, named)
        self._sessions = self._with_new_ids(self._stored, packed.sessions["uid"])
        if unknown := named - self._sessions.keys():
            raise BadRequest(f"The batch has records of session {min(unknown)!r}, which the vault doesn't have.")
        # The sessions and times of the messages that were written or replaced, which are counted again.
        self._recounted = set(self._sessions.values())
        self._since = min(packed.messages["at"], default=None)

    def write(self) -> Mapping[str, int]:
        transaction, packed, bot_id, sessions = self._transaction, self._packed, self._bot_id, self._sessions
        session_records.write(transaction, bot_id, packed.sessions, sessions, self._stored)
        totalled = {*packed.usage["session_id"], *(each.session.id for each in packed.derived.sessions)}
        session_records.retire_usage(transaction, totalled, self._stored, read=packed.sessions["uid"])
        self._insert(schema.usage, packed.usage)
        self._insert(schema.prompts, packed.prompts)
        self._insert(schema.rows, packed.rows)
        self._insert(schema.observations, packed.observations, id=transaction.new_ids(len(packed.observations["at"])))
        self._insert(schema.parts, packed.parts)
        self._replace(schema.calls, packed.calls, "uid")
        self._replace(schema.links, packed.links, "number")
        message_ids = self._write_by_uid(schema.messages, packed.messages)
        self._leave_replaced_blobs()
        file_ids = self._write_by_uid(schema.files, packed.files)
        self._insert(
            schema.tool_calls, packed.tool_calls, message_id=map(message_ids.get, packed.tool_calls["message_id"])
        )
        searchable = [(packed.titles, sessions), (packed.message_chunks, message_ids), (packed.file_names, file_ids)]
        add_to_search(transaction, bot_id, sessions, searchable)
        self._write_marks()
        grown = {*packed.rows["session_id"], *packed.observations["session_id"]}
        grown -= {each.session.id for each in packed.derived.sessions}
        session_records.mark_stale(transaction, map(sessions.__getitem__, grown))
        self._write_derived()
        store_texts(transaction, packed.texts.result())
        summarise(transaction, self._recounted, self._since)
        transaction.execute(update(schema.bots).where(schema.bots.c.id == bot_id).values(seq=transaction.seq))
        return sessions

    def _with_new_ids(self, stored: Mapping[str, int], uids: Iterable[str]) -> dict[str, int]:
        new = [uid for uid in dict.fromkeys(uids) if uid not in stored]
        return {**stored, **dict(zip(new, self._transaction.new_ids(len(new)), strict=True))}

    def _insert(self, table: Table, columns: Columns, **more: Iterable[Any]) -> None:
        if uids := columns["session_id"]:
            more["session_id"] = map(self._sessions.get, uids)
            row_ids = {name: list(values) for name, values in more.items()}
            change = {"seq": self._transaction.seq} if "seq" in table.c else {}
            self._transaction.insert_columns(table, {**columns, **row_ids}, bot_id=self._bot_id, **change)

    def _replace(self, table: Table, columns: Columns, key: str) -> None:
        """For records that are known by their session and one more column."""
        replaced = defaultdict[int, list[Any]](list)
        for session, value in zip(columns["session_id"], columns[key], strict=True):
            if session in self._stored:
                replaced[self._stored[session]].append(value)
        for session_id, values in replaced.items():
            self._transaction.delete(table.c[key], values, table.c.session_id == session_id)
        self._insert(table, columns)

    def _write_by_uid(self, table: Table, columns: Columns) -> dict[str, int]:
        """Replace messages or files, which keep their row ids, and return those ids."""
        ids = self._with_new_ids(self._delete(table, columns["uid"]), columns["uid"])
        self._insert(table, columns, id=map(ids.get, columns["uid"]))
        return ids

    def _delete(self, table: Table, uids: Iterable[str]) -> dict[str, int]:
        transaction = self._transaction
        found = transaction.lookup(table.c.uid, uids, *table.c["bot_id", "id", "session_id", "at"])
        ids = {}
        for uid, owner, row_id, session_id, at in found:
            if owner == self._bot_id:
                ids[uid] = row_id
                if table is schema.messages:
                    self._recounted.add(session_id)
                    self._since = at if self._since is None else min(at, self._since)
        transaction.delete(table.c.id, ids.values())
        transaction.delete(schema.tool_calls.c.message_id, ids.values())
        transaction.unindex(ids.values())
        return ids

    def _leave_replaced_blobs(self) -> None:
        files, new = schema.files, self._packed.files
        found = self._transaction.lookup(files.c.uid, [*new["uid"], *self._packed.derived.removed], files.c.sha256)
        self._transaction.leave_to_sweep({sha256 for _, sha256 in found} - set(new["sha256"]))

    def _write_marks(self) -> None:
        transaction, messages = self._transaction, schema.messages
        marks = {mark.id: (mark.state, mark.gone, mark.compacted) for mark in self._packed.message_marks}
        if ids := transaction.ids_by_uid(messages, self._bot_id, marks):
            marked = [(row_id, transaction.seq, *marks[uid]) for uid, row_id in ids.items()]
            transaction.update(messages, ("id", "seq", "state", "gone", "compacted"), marked)
            touch_sessions_of(transaction, ids.values())

    def _write_derived(self) -> None:
        transaction, derived = self._transaction, self._packed.derived
        for table in (schema.messages, schema.files):
            self._delete(table, derived.removed)
        derivations.add_old_ids(transaction, self._bot_id, derived.old_ids)
        derivations.blank_rows(transaction, [(self._sessions[row.session], row) for row in derived.forgotten_rows])
        derivations.finish(transaction, derived.sessions, self._sessions, self._stored)
        self._insert(schema.charges, self._packed.charges)
