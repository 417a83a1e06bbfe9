"""A consistent copy of a whole vault that may be in use, from either engine to either."""

from pathlib import Path

from sqlalchemy import delete, select, tuple_

from hermarium.errors import BadRequest
from hermarium.settings import Settings
from hermarium.vault import OWNER, Vault, schema
from hermarium.vault.backends.sqlite import SQLite
from hermarium.vault.storage.blobs import BlobLost
from hermarium.vault.upkeep.integrity import named_blobs, rebuild_in

_PAGE = 500


def copy_to_folder(vault: Vault, folder: Path) -> tuple[int, list[str]]:
    """As SQLite and a folder of blobs. Returns what `copy_blobs` does."""
    if isinstance(vault.backend, SQLite):
        with vault.reporting_failures():
            vault.backend.copy_to(folder)
    with Vault(folder, Settings()) as copy:
        if not isinstance(vault.backend, SQLite):
            copy_tables(vault, copy)
        return copy_blobs(vault, copy, named_in=copy)  # Last, since none that a row names is ever replaced.


def copy_blobs(vault: Vault, copy: Vault, *, named_in: Vault) -> tuple[int, list[str]]:
    """How many were copied, and the names of the files whose bytes are lost or damaged."""
    with named_in.read(OWNER) as view:
        named, lost = named_blobs(view), []
    for sha256, name in named:
        try:
            copy.blobs.put(vault.blobs.read(sha256), expected=sha256)
        except BlobLost, BadRequest:
            lost.append(name)
    return len(named) - len(lost), lost


def copy_tables(vault: Vault, copy: Vault) -> None:
    """All or nothing."""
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
        transaction.seq = view.value(select(schema.head.c.seq))
        rebuild_in(transaction, view)
