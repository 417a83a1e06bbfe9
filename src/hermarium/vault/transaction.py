"""One write to the vault: it has a change number, and hands out row ids."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, CursorResult, Executable, Table, delete, select, update

from hermarium.vault import schema
from hermarium.vault.backends import Backend
from hermarium.vault.sql import in_groups

_head = schema.head


class Transaction:
    def __init__(self, backend: Backend, connection: Connection) -> None:
        self.backend, self.connection = backend, connection
        self.seq: int = connection.execute(
            update(_head).values(seq=_head.c.seq + 1).returning(_head.c.seq)
        ).scalar_one()

    def new_ids(self, count: int) -> range:
        end = self.execute(
            update(_head).values(next_id=_head.c.next_id + count).returning(_head.c.next_id)
        ).scalar_one()
        return range(end - count, end)

    def execute(
        self, statement: Executable, parameters: Sequence[dict[str, Any]] | None = None
    ) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, parameters)

    def insert(self, table: Table, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        if rows:
            self.backend.insert(self.connection, table, columns, rows)

    def delete(self, column: Any, values: Iterable[Any], *also: ColumnElement[bool]) -> None:
        for group in in_groups(values):
            self.execute(delete(column.table).where(column.in_(group), *also))

    def ids_by_uid(self, table: Table, bot_id: int, uids: Iterable[str]) -> dict[str, int]:
        return {
            uid: row_id
            for group in in_groups(uids)
            for uid, owner, row_id in self.execute(
                select(table.c.uid, table.c.bot_id, table.c.id).where(table.c.uid.in_(group))
            )
            if owner == bot_id  # Asked in SQL, this tempts the planner to scan all of the bot's records.
        }

    def unindex(self, owner_ids: Iterable[int]) -> None:
        """Take these sessions' titles, messages or files out of search."""
        chunks = schema.chunks
        for group in in_groups(owner_ids):
            chunk_ids = self.execute(delete(chunks).where(chunks.c.owner_id.in_(group)).returning(chunks.c.id))
            self.delete(self.backend.search_id, sorted(chunk_ids.scalars()))
