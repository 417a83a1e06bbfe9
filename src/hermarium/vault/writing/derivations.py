"""Writes the parts of a derivation that are no new records: its end, old ids, and rows to blank."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, delete, update

from hermarium.codec import plain
from hermarium.model import DerivedSession, RowLinks
from hermarium.vault.schema import charges, chat_events, old_ids, rows, sessions, unswept
from hermarium.vault.transaction import Transaction
from hermarium.vault.writing.packing import blank_fields


def finish(
    transaction: Transaction, finished: Sequence[DerivedSession], ids: Mapping[str, int], stored: Mapping[str, int]
) -> None:
    """Note that the sessions are up to date, and make room for their charges."""
    values, recharged = [], []
    for each in finished:
        session = each.session
        labels = {name: getattr(session, name) for name in ("channel", "model", "cwd", "parent", "relation")}
        values.append(
            {name: label and plain(label) for name, label in labels.items()}
            | {"target": ids[session.id], "started_at": session.started_at, "checkpoint": each.checkpoint}
        )
        if session.id in stored:
            recharged.append({"target": ids[session.id], "first": each.first_row})
    if values:
        transaction.execute(update(sessions).where(sessions.c.id == bindparam("target")).values(stale=False), values)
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
