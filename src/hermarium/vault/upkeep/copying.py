"""A consistent copy of a vault that is in use. The copy is always SQLite and a folder."""

import uuid
from pathlib import Path

from sqlalchemy import delete, select, tuple_, update

from hermarium.settings import Settings
from hermarium.vault import OWNER, Vault, schema
from hermarium.vault.backends.sqlite import SQLite
from hermarium.vault.upkeep.integrity import rebuild

_PAGE = 500


def copy_vault(vault: Vault, folder: Path) -> int:
    """Returns how many blobs it holds. They are copied last: none that a row names is ever replaced."""
    if isinstance(vault.backend, SQLite):
        with vault.reporting_failures():
            vault.backend.copy_to(folder)
    with Vault(folder, Settings()) as copy:
        if not isinstance(vault.backend, SQLite):
            _copy_tables(vault, copy)
            rebuild(copy)
        with copy.write() as transaction:
            # Its change sequence will part from the original's, so servers must not take it for the same vault.
            transaction.execute(update(schema.head).values(vault=uuid.uuid4().hex))
        with copy.read(OWNER) as view:
            hashes = view.values(select(schema.files.c.sha256).where(schema.files.c.sha256.is_not(None)).distinct())
        for sha256 in hashes:
            copy.blobs.put(vault.blobs.read(sha256), expected=sha256)
    return len(hashes)


def _copy_tables(vault: Vault, copy: Vault) -> None:
    with vault.read(OWNER) as view, copy.write() as transaction:
        for table in schema.metadata.tables.values():
            transaction.execute(delete(table))
            key = list(table.primary_key)
            query = select(table).order_by(*key).limit(_PAGE if key else None)
            page = view.all(query)
            while page:
                transaction.insert(table, table.columns.keys(), page)
                last = [page[-1]._mapping[column.name] for column in key]
                page = view.all(query.where(tuple_(*key) > tuple_(*last))) if key else []
