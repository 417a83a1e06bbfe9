"""Keeps the chat events that the capture plugin saw, each with the message that stands for it."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, update

from hermarium.vault.schema import bots, chat_events, messages, tombstones
from hermarium.vault.storage.texts import Packer, in_blocks, store_texts
from hermarium.vault.transaction import Transaction


class PairedEvent(NamedTuple):
    uid: str
    at: float
    message: str  # Its stored twin, or else the captured message with its own id.
    record: str


def keep_events(transaction: Transaction, bot_id: int, events: Sequence[PairedEvent]) -> None:
    """After their messages. One whose message was left out, as a forgotten session's is, is left out too."""
    written, packer = transaction.ids_by_uid(messages, bot_id, {event.message for event in events}), Packer()
    kept = [event for event in events if event.message in written]
    transaction.delete(chat_events.c.uid, (event.uid for event in kept), chat_events.c.bot_id == bot_id)
    rows = [(bot_id, uid, at, message, packer.pack(record)) for uid, at, message, record in kept]
    store_texts(transaction, in_blocks(packer.long_texts))
    transaction.insert(chat_events, chat_events.columns.keys(), rows)
    retracted = tombstones.c.bot_id == bot_id, tombstones.c.kind == "retracted"
    transaction.delete(tombstones.c.target, (event.uid for event in kept if event.message == event.uid), *retracted)


def note_twins(transaction: Transaction, bot_id: int, twins: Mapping[str, str]) -> None:
    """By each event's id, the stored message that has turned out to say the same."""
    if twins:
        named = update(chat_events).where(chat_events.c.bot_id == bot_id, chat_events.c.uid == bindparam("target"))
        transaction.execute(named, [{"target": uid, "message": twin} for uid, twin in twins.items()])


def note_paired(transaction: Transaction, bot_id: int) -> None:
    transaction.execute(update(bots).where(bots.c.id == bot_id).values(unpaired=False))
