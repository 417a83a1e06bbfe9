"""Takes back captured messages once the harness's own rows say the same. Unlike forgetting, it loses nothing."""

from collections.abc import Collection

from sqlalchemy import select

from hermarium.vault.schema import files, messages, tombstones
from hermarium.vault.sql import in_groups
from hermarium.vault.transaction import Transaction
from hermarium.vault.writing.summaries import summarise


def retract(transaction: Transaction, bot_id: int, uids: Collection[str]) -> None:
    """The tombstones carry it to the vaults that these were pushed to. Blobs stay, for the stored twins."""
    transaction.insert(
        tombstones, tombstones.columns.keys(), [(bot_id, "retracted", uid, transaction.seq) for uid in uids]
    )
    for group in in_groups(uids):
        named = select(messages).where(messages.c.uid.in_(group), messages.c.captured)
        if not (found := [row for row in transaction.execute(named) if row.bot_id == bot_id]):
            continue
        attached = select(files.c.id, files.c.bot_id).where(files.c.message.in_([row.uid for row in found]))
        file_ids = [row.id for row in transaction.execute(attached) if row.bot_id == bot_id]
        transaction.unindex([*file_ids, *(row.id for row in found)])
        transaction.delete(files.c.id, file_ids)
        transaction.delete(messages.c.id, (row.id for row in found))
        summarise(transaction, {row.session_id for row in found}, min(row.at for row in found))
