"""Writes what readers say of sessions, without losing what an earlier read or a derivation knew."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from hermarium.model import INHERITING
from hermarium.vault.columns import Columns
from hermarium.vault.schema import sessions, usage, usage_history
from hermarium.vault.sql import in_groups
from hermarium.vault.transaction import Transaction
from hermarium.vault.writing.packing import USAGE_COLUMNS

_NEVER_UNSET = ("copies_from", "cwd", "model", "repeats", "hints")
_LINK = ("seen_parent", "seen_relation", "parent", "relation")


def write(
    transaction: Transaction, bot_id: int, columns: Columns, ids: Mapping[str, int], stored: Mapping[str, int]
) -> None:
    """`ids` has every session's row id, and `stored` those that were there before."""
    records = [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
    if changed := {stored[record["uid"]]: record for record in records if record["uid"] in stored}:
        names = (*_NEVER_UNSET, *_LINK)
        for row_id, *values in transaction.lookup(sessions.c.id, changed, *sessions.c[names]):
            changed[row_id] = _updated(dict(zip(names, values, strict=True)), changed[row_id]) | {"target": row_id}
        named = update(sessions).where(sessions.c.id == bindparam("target"))
        transaction.execute(named.values(stale=True), list(changed.values()))
        transaction.unindex(changed)
    if len(changed) < len(records):
        inferred = {"parent": columns["seen_parent"], "relation": columns["seen_relation"]}
        keys = {"id": list(map(ids.get, columns["uid"])), "last_at": columns["started_at"]}
        transaction.insert_columns(sessions, {**columns, **inferred, **keys}, bot_id=bot_id, messages=0, seq=0)


def _updated(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Hermes clears a child's link when it prunes the parent, and forgets why a parent ended when it is resumed."""
    parent, relation = new["seen_parent"], new["seen_relation"]
    same = parent == old["seen_parent"] and (relation == old["seen_relation"] or old["seen_relation"] in INHERITING)
    link = [old[name] for name in _LINK] if same or parent is None else [parent, relation, parent, relation]
    return new | {name: new[name] or old[name] for name in _NEVER_UNSET} | dict(zip(_LINK, link, strict=True))


def retire_usage(
    transaction: Transaction, totalled: Iterable[str], stored: Mapping[str, int], read: Collection[str]
) -> None:
    """Make room for new totals. Those that a harness reported before are kept, since they say when it spent what."""
    replaced = {uid: stored[uid] for uid in totalled if uid in stored}
    earlier = select(usage.c.bot_id, usage.c.session_id, sessions.c.last_at, *usage.c[USAGE_COLUMNS])
    earlier = earlier.join(sessions, sessions.c.id == usage.c.session_id)
    noted = select(usage_history.c.at).where(
        usage_history.c.session_id == sessions.c.id, usage_history.c.at == sessions.c.last_at
    )
    for group in in_groups(replaced[uid] for uid in read if uid in replaced):
        found = earlier.where(sessions.c.id.in_(group), ~noted.exists())
        transaction.execute(insert(usage_history).from_select(["bot_id", "session_id", "at", *USAGE_COLUMNS], found))
    transaction.delete(usage.c.session_id, replaced.values())


def mark_stale(transaction: Transaction, session_ids: Iterable[int], **values: Any) -> None:
    """Have the sessions derived again."""
    for group in in_groups(session_ids):
        transaction.execute(update(sessions).where(sessions.c.id.in_(group)).values(stale=True, **values))
