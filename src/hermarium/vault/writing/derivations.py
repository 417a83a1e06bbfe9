"""Writes the parts of a derivation that are no new records: its end, old ids, and rows to blank."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from sqlalchemy import bindparam, delete, update

from hermarium.codec import plain
from hermarium.model import DerivedSession, RowLinks
from hermarium.vault.schema import charges, chat_events, old_ids, rows, sessions, unswept
from hermarium.vault.transaction import Transaction
from hermarium.vault.writing.packing import blank_fields

_LABELS = ("channel", "model", "cwd", "parent", "relation")


def finish(
    transaction: Transaction, finished: Sequence[DerivedSession], ids: Mapping[str, int], stored: Mapping[str, int]
) -> None:
    """Note that the sessions are up to date, and make room for their charges."""
    values, recharged = {}, []
    for each in finished:
        session, row_id = each.session, ids[each.session.id]
        labels = (label and plain(label) for label in attrgetter(*_LABELS)(session))
        values[row_id] = row_id, False, each.checkpoint, session.started_at, *labels
        if session.id in stored:
            recharged.append({"target": row_id, "first": each.first_row})
    transaction.update(sessions, ("id", "stale", "checkpoint", "started_at", *_LABELS), list(values.values()))
    if recharged:
        same = charges.c.session_id == bindparam("target"), charges.c.row >= bindparam("first")
        transaction.execute(delete(charges).where(*same), recharged)


def add_old_ids(transaction: Transaction, bot_id: int, successors: Mapping[str, str]) -> None:
    transaction.delete(old_ids.c.old, successors, old_ids.c.bot_id == bot_id)
    transaction.insert(old_ids, ("old", "bot_id", "new"), [(old, bot_id, new) for old, new in successors.items()])
    found = transaction.lookup(chat_events.c.message, successors, chat_events.c.bot_id)
    for old in {message for message, owner in found if owner == bot_id}:
        paired = chat_events.c.bot_id == bot_id, chat_events.c.message == old
        transaction.execute(update(chat_events).where(*paired).values(message=successors[old]))


def blank_rows(transaction: Transaction, forgotten: Sequence[tuple[int, RowLinks]]) -> None:
    """Take the words out of every version of the rows. Each comes with its session's row id."""
    if not forgotten:
        return
    same = rows.c.session_id == bindparam("session"), rows.c.number == bindparam("target")
    blank = update(rows).where(*same).values(content=None, identity=None, forgotten=True, seq=transaction.seq)
    values = [
        {"session": session_id, "target": row.number, "fields": blank_fields(row)} for session_id, row in forgotten
    ]
    transaction.execute(blank, values)
    transaction.insert(unswept, ["sha256"], [("",)])
