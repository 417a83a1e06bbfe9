"""Writes one bot's batch. Sync, capture and pushes from other machines all come through here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import Table, bindparam, delete, update

from hermarium.errors import BadRequest
from hermarium.model import Batch
from hermarium.vault import schema
from hermarium.vault.owner.tombstones import without_forgotten
from hermarium.vault.storage.texts import store_texts
from hermarium.vault.transaction import Transaction
from hermarium.vault.writing import packing
from hermarium.vault.writing.packing import PackedBatch, Values
from hermarium.vault.writing.summaries import add_to_search, summarise, touch_sessions_of

_AT = packing.MESSAGE_COLUMNS.index("at")
_STARTED_AT = packing.SESSION_COLUMNS.index("started_at")


def write_batch(transaction: Transaction, bot_id: int, batch: Batch) -> None:
    write_packed(transaction, bot_id, PackedBatch(without_forgotten(transaction.connection, bot_id, batch)))


def write_packed(transaction: Transaction, bot_id: int, packed: PackedBatch) -> None:
    _Writer(transaction, bot_id, packed).write()


class _Writer:
    def __init__(self, transaction: Transaction, bot_id: int, packed: PackedBatch) -> None:
        self._transaction, self._bot_id, self._packed = transaction, bot_id, packed
        owned: list[Sequence[tuple[str | None, Values]]] = [
            *(packed.sessions, packed.prompts, packed.rows, packed.messages, packed.files, packed.parts, packed.calls)
        ]
        named = {uid for records in owned for uid, _ in records if uid} | {mark.session for mark in packed.row_marks}
        self._stored_sessions = transaction.ids_by_uid(schema.sessions, bot_id, named)
        self._sessions = self._with_new_ids(self._stored_sessions, (uid for uid, _ in packed.sessions))
        if unknown := named - self._sessions.keys():
            raise BadRequest(f"The batch has records of session {min(unknown)!r}, which the vault doesn't have.")

    def write(self) -> None:
        packed = self._packed
        store_texts(self._transaction, packed.texts)
        self._write_sessions()
        self._insert(schema.prompts, packing.PROMPT_COLUMNS, packed.prompts)
        self._replace(schema.rows, packing.ROW_COLUMNS, packed.rows, key_length=2)
        self._insert(schema.parts, packing.PART_COLUMNS, packed.parts)
        self._replace(schema.calls, packing.CALL_COLUMNS, packed.calls, key_length=1)
        searchable = [(packed.titles, self._sessions), self._write_messages(), self._write_files()]
        add_to_search(self._transaction, self._bot_id, self._sessions, searchable)
        self._write_marks()
        since = min((values[_AT] for _, values in packed.messages), default=None)
        summarise(self._transaction, self._sessions.values(), since)
        bots = schema.bots
        self._transaction.execute(update(bots).where(bots.c.id == self._bot_id).values(seq=self._transaction.seq))

    def _with_new_ids(self, stored: Mapping[str, int], uids: Iterable[str]) -> dict[str, int]:
        new = [uid for uid in dict.fromkeys(uids) if uid not in stored]
        return {**stored, **dict(zip(new, self._transaction.new_ids(len(new)), strict=True))}

    def _insert(self, table: Table, columns: Sequence[str], records: Sequence[tuple[str, Values]]) -> None:
        owner, sessions = (self._bot_id, self._transaction.seq), self._sessions
        rows = [(*owner, sessions[session], *values) for session, values in records]
        self._transaction.insert(table, ("bot_id", "seq", "session_id", *columns), rows)

    def _replace(
        self, table: Table, columns: Sequence[str], records: Sequence[tuple[str, Values]], key_length: int
    ) -> None:
        """For records whose key is their session and their first columns."""
        key = ("session_id", *columns[:key_length])
        keys = [
            dict(zip(key, (self._sessions[session], *values), strict=False))
            for session, values in records
            if session in self._stored_sessions
        ]
        if keys:
            self._transaction.execute(delete(table).where(*(table.c[name] == bindparam(name) for name in key)), keys)
        self._insert(table, columns, records)

    def _write_sessions(self) -> None:
        transaction, sessions, ids = self._transaction, schema.sessions, self._sessions
        changed = [
            {"target": ids[uid], **dict(zip(packing.SESSION_COLUMNS, values, strict=True))}
            for uid, values in self._packed.sessions
            if uid in self._stored_sessions
        ]
        if changed:
            transaction.execute(update(sessions).where(sessions.c.id == bindparam("target")), changed)
            transaction.delete(schema.usage.c.session_id, [each["target"] for each in changed])
            transaction.unindex(each["target"] for each in changed)
        transaction.insert(
            sessions,
            ("id", "bot_id", "seq", "messages", "last_at", *packing.SESSION_COLUMNS),
            [(ids[uid], self._bot_id, 0, 0, values[_STARTED_AT], *values) for uid, values in self._packed.sessions],
        )
        usage = [(self._bot_id, ids[uid], *values) for uid, values in self._packed.usage]
        transaction.insert(schema.usage, ("bot_id", "session_id", *packing.USAGE_COLUMNS), usage)

    def _write_by_uid(
        self, table: Table, columns: Sequence[str], records: Sequence[tuple[Any, Values]]
    ) -> dict[str, int]:
        """Replace messages or files, which keep their row ids, and return those ids."""
        transaction, uids = self._transaction, [values[0] for _, values in records]
        stored = transaction.ids_by_uid(table, self._bot_id, uids)
        transaction.delete(table.c.id, stored.values())
        transaction.delete(schema.tool_calls.c.message_id, stored.values())
        transaction.unindex(stored.values())
        ids, owner, sessions = self._with_new_ids(stored, uids), (self._bot_id, transaction.seq), self._sessions
        rows = [(ids[values[0]], *owner, sessions.get(session), *values) for session, values in records]
        transaction.insert(table, ("id", "bot_id", "seq", "session_id", *columns), rows)
        return ids

    def _write_messages(self) -> tuple[list[packing.Searchable], dict[str, int]]:
        packed = self._packed
        ids = self._write_by_uid(schema.messages, packing.MESSAGE_COLUMNS, packed.messages)
        session_of = {values[0]: self._sessions[session] for session, values in packed.messages}
        self._transaction.insert(
            schema.tool_calls,
            ("bot_id", "session_id", "message_id", *packing.TOOL_CALL_COLUMNS),
            [(self._bot_id, session_of[uid], ids[uid], *values) for uid, values in packed.tool_calls],
        )
        return packed.message_chunks, ids

    def _write_files(self) -> tuple[list[packing.Searchable], dict[str, int]]:
        return self._packed.file_names, self._write_by_uid(schema.files, packing.FILE_COLUMNS, self._packed.files)

    def _write_marks(self) -> None:
        transaction, rows, messages = self._transaction, schema.rows, schema.messages
        if self._packed.row_marks:
            same_row = (
                rows.c.session_id == bindparam("s"),
                rows.c.number == bindparam("n"),
                rows.c.digest == bindparam("d"),
            )
            marks = [
                {
                    "s": self._sessions[mark.session],
                    "n": mark.number,
                    "d": mark.digest,
                    "status": mark.status,
                    "gone": mark.gone,
                }
                for mark in self._packed.row_marks
            ]
            transaction.execute(update(rows).where(*same_row).values(seq=transaction.seq), marks)
        ids = transaction.ids_by_uid(messages, self._bot_id, (mark.id for mark in self._packed.message_marks))
        if ids:
            marks = [
                {"target": ids[uid], "state": state, "gone": gone, "compacted": compacted}
                for uid, state, gone, compacted in map(msgspec.structs.astuple, self._packed.message_marks)
                if uid in ids
            ]
            marked = update(messages).where(messages.c.id == bindparam("target")).values(seq=transaction.seq)
            transaction.execute(marked, marks)
            touch_sessions_of(transaction, ids.values())
