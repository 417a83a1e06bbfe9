"""One write to the vault: it has a change number, and hands out row ids."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from sqlalchemy import Column, ColumnElement, Connection, CursorResult, Executable, Table, delete, update

from hermarium.vault import schema
from hermarium.vault.backends import Backend
from hermarium.vault.columns import Columns, in_columns
from hermarium.vault.sql import in_groups

_head = schema.head


class Transaction:
    def __init__(self, backend: Backend, connection: Connection) -> None:
        self.backend, self.connection = backend, connection
        self.seq: int = connection.execute(
            update(_head).values(seq=_head.c.seq + 1).returning(_head.c.seq)
        ).scalar_one()

    def new_ids(self, count: int) -> range:
        if not count:
            return range(0)
        end = self.execute(
            update(_head).values(next_id=_head.c.next_id + count).returning(_head.c.next_id)
        ).scalar_one()
        return range(end - count, end)

    def execute(
        self, statement: Executable, parameters: Sequence[dict[str, Any]] | None = None
    ) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, parameters)

    def insert(self, table: Table, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        self.insert_columns(table, in_columns(names, rows))

    def insert_columns(self, table: Table, columns: Columns, **shared: Any) -> None:
        """`shared` has the values that are the same in every row."""
        if count := len(next(iter(columns.values()))):
            filled = {name: [value] * count for name, value in shared.items()}
            self.backend.insert(self.connection, table, {**columns, **filled})

    def update(self, table: Table, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        """Each row begins with the key of the one that it changes, which no other row has."""
        if rows:
            self.backend.update(self.connection, table, in_columns(names, rows))

    def delete(self, column: Any, values: Iterable[Any], *also: ColumnElement[bool]) -> None:
        for group in in_groups(values):
            self.execute(delete(column.table).where(column.in_(group), *also))

    def lookup(self, key: Column[Any], values: Iterable[Any], *others: Column[Any]) -> Iterator[Any]:
        """The key and the other columns of each row whose key is among the values."""
        for group in in_groups(values):
            yield from self.backend.lookup(self.connection, [key, *others], group)

    def ids_by_uid(self, table: Table, bot_id: int, uids: Iterable[str]) -> dict[str, int]:
        found = self.lookup(table.c.uid, uids, table.c.bot_id, table.c.id)
        return {uid: row_id for uid, owner, row_id in found if owner == bot_id}

    def leave_to_sweep(self, hashes: Iterable[str | None]) -> None:
        """Have these blobs deleted once the transaction has ended, unless a file still names them."""
        self.insert(schema.unswept, ["sha256"], [(sha256,) for sha256 in set(hashes) if sha256 is not None])

    def unindex(self, owner_ids: Iterable[int]) -> None:
        """Take these sessions' titles, messages, files or other owners of text out of search."""
        chunks = schema.chunks
        for group in in_groups(owner_ids):
            chunk_ids = self.execute(delete(chunks).where(chunks.c.owner_id.in_(group)).returning(chunks.c.id))
            self.delete(self.backend.search_id, sorted(chunk_ids.scalars()))
            for table in (schema.extra_texts, schema.embeddings):
                self.delete(table.c.owner_id, group)
