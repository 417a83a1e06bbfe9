"""Leads from an id that an earlier derivation gave out to the message or file that has taken its place."""

from collections.abc import Iterable

from sqlalchemy import Connection, FromClause, select

from hermarium.codec import plain
from hermarium.vault import schema
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups

_MOST_STEPS = 32  # One for each release that changed the id.


def current_id(view: View, table: FromClause, uid: str, bot_id: int | None = None) -> str:
    """The id itself, unless `table` has no such message or file and a later id stands for it."""
    old_ids, current = view.old_ids, plain(uid)
    for _ in range(_MOST_STEPS):
        if _is_among(view.values(select(table.c.bot_id).where(table.c.uid == current)), bot_id):
            return current
        later = view.all(select(old_ids.c.bot_id, old_ids.c.new).where(old_ids.c.old == current))
        if not (current := next((new for owner, new in later if bot_id in (None, owner)), "")):
            break
    return plain(uid)


def successors(connection: Connection, bot_id: int, uids: Iterable[str]) -> dict[str, str]:
    """The current ids of those among `uids` that are no longer in use."""
    old_ids, found = schema.old_ids, {uid: uid for uid in uids}
    unused = [
        ~select(table.c.id).where(table.c.uid == old_ids.c.old, table.c.bot_id == bot_id).exists()
        for table in (schema.messages, schema.files)
    ]
    query = select(old_ids.c.old, old_ids.c.new).where(old_ids.c.bot_id == bot_id, *unused)
    for _ in range(_MOST_STEPS):
        groups = in_groups(set(found.values()))
        step = {old: new for group in groups for old, new in connection.execute(query.where(old_ids.c.old.in_(group)))}
        if not step:
            break
        found = {uid: step.get(current, current) for uid, current in found.items()}
    return {uid: current for uid, current in found.items() if current != uid}


def _is_among(owners: list[int], bot_id: int | None) -> bool:
    return bool(owners) if bot_id is None else bot_id in owners
