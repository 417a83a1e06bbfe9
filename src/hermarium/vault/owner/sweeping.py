"""Removes the texts and blobs that no record refers to any more."""

import time

from sqlalchemy import delete, or_, select

from hermarium.vault import OWNER, Transaction, Vault, schema
from hermarium.vault.schema import blocks, files, texts, unswept, uploads
from hermarium.vault.sql import in_groups
from hermarium.vault.storage.texts import fetch_texts, in_blocks, is_reference, store_texts

TEXTS = ""  # Among the hashes that are left to sweep, it stands for erased texts.
_DELIVERY_FOLLOWS = 600.0  # Seconds after an upload, at most.


def sweep(vault: Vault) -> None:
    """The next call finishes a killed one."""
    with vault.read(OWNER) as view:
        pending = set(view.values(select(unswept)))
    if not pending:
        return
    with vault.write() as transaction:
        if TEXTS in pending:
            _sweep_texts(transaction)
        candidates = pending - {TEXTS} | _abandoned_uploads(transaction)
        unused = candidates - {sha256 for (sha256,) in transaction.lookup(files.c.sha256, candidates)}
        transaction.delete(uploads.c.sha256, unused)
        for sha256 in unused:
            vault.blobs.delete(sha256)
    if TEXTS in pending:
        with vault.reporting_failures():
            vault.backend.scrub()
    with vault.write() as transaction:
        transaction.delete(unswept.c.sha256, pending)


def _abandoned_uploads(transaction: Transaction) -> set[str]:
    old = or_(uploads.c.at.is_(None), uploads.c.at < time.time() - _DELIVERY_FOLLOWS)
    return set(transaction.execute(select(uploads.c.sha256).where(old).except_(select(files.c.sha256))).scalars())


def _sweep_texts(transaction: Transaction) -> None:
    """A block that loses a text is written again without it."""
    unused = select(texts.c.reference).except_(
        *(select(column).where(is_reference(column)) for column in schema.packed_columns())
    )
    removed = transaction.execute(delete(texts).where(texts.c.reference.in_(unused)).returning(texts.c.block_id))
    for block_ids in in_groups(set(removed.scalars()), 200):
        remaining = (
            select(texts.c.reference).where(texts.c.block_id.in_(block_ids)).order_by(texts.c.block_id, texts.c.start)
        )
        kept = fetch_texts(transaction.connection, transaction.execute(remaining).scalars().all())
        transaction.delete(texts.c.reference, kept)
        transaction.delete(blocks.c.id, block_ids)
        store_texts(transaction, in_blocks(kept))
