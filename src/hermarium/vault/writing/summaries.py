"""What the vault works out from its records, and can work out again: the search index and the summaries."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    case,
    cast,
    delete,
    func,
    insert,
    literal_column,
    select,
    update,
)

from hermarium.days import SLOT
from hermarium.vault.columns import columns_of
from hermarium.vault.index.chunks import COUNTER_BITS, CRON_TIER, SAID_TIER, in_tier, tier_of
from hermarium.vault.index.searchable import Searchable
from hermarium.vault.schema import activity, chunks, messages, sessions
from hermarium.vault.sql import Among, in_groups
from hermarium.vault.transaction import Transaction

_CRON_RUNS = select(sessions.c.id).where(Among(sessions.c.id, "ids"), sessions.c.channel == "cron")
_COUNTER = (1 << COUNTER_BITS) - 1


def add_to_search(
    transaction: Transaction,
    bot_id: int,
    session_ids: Mapping[Any, int],
    groups: Sequence[tuple[Sequence[Searchable], Mapping[str, int]]],
) -> None:
    """Each group pairs chunks with their owners' row ids."""
    if not (found := [each for searchable, _ in groups for each in searchable]):
        return
    columns = columns_of(Searchable, found)
    owners = [owner_ids[each.owner] for searchable, owner_ids in groups for each in searchable]
    within = list(map(session_ids.get, columns.pop("session")))
    cron = set(transaction.connection.scalars(_CRON_RUNS, {"ids": list(set(within) - {None})}))
    ids = [
        (in_tier(rank, CRON_TIER) if session_id in cron and tier_of(rank) == SAID_TIER else rank) | counter & _COUNTER
        for rank, session_id, counter in zip(columns.pop("rank"), within, transaction.new_ids(len(found)), strict=True)
    ]
    texts = list(zip(ids, columns.pop("folded"), strict=True))
    del columns["owner"]
    transaction.insert_columns(chunks, columns | {"id": ids, "owner_id": owners, "session_id": within}, bot_id=bot_id)
    transaction.backend.index(transaction.connection, texts)


def summarise(transaction: Transaction, session_ids: Iterable[int], since: float | None) -> None:
    """Mark the sessions as changed, and count again what they hold from `since` on."""
    own = activity.c.session_id == sessions.c.id
    count = select(func.coalesce(func.sum(activity.c.messages), 0)).where(own).scalar_subquery()
    latest = select(activity.c.last_at).where(own).order_by(activity.c.slot.desc()).limit(1).scalar_subquery()
    totals = {"messages": count, "last_at": func.coalesce(latest, sessions.c.started_at), "seq": transaction.seq}
    for group in in_groups(session_ids):
        if since is not None:
            _count_activity(transaction, group, int(since // SLOT))
        transaction.execute(update(sessions).where(sessions.c.id.in_(group)).values(totals))


def touch_sessions_of(transaction: Transaction, message_ids: Iterable[int]) -> None:
    for group in in_groups(message_ids):
        owners = select(messages.c.session_id).where(messages.c.id.in_(group))
        transaction.execute(update(sessions).where(sessions.c.id.in_(owners)).values(seq=transaction.seq))


def counted_activity(condition: ColumnElement[bool]) -> Select[*tuple[Any, ...]]:
    """The rows of `activity` that these messages add up to."""
    slot = cast(func.floor(messages.c.at / literal_column(str(SLOT))), BigInteger)
    said = func.sum(case((messages.c.role == "notice", 0), else_=1))
    replies = func.sum(case(((messages.c.role == "bot") & ~messages.c.captured, 1), else_=0))
    totals = select(messages.c.session_id, slot, func.min(messages.c.bot_id), said, replies, func.max(messages.c.at))
    return totals.where(condition, ~messages.c.repeated).group_by(messages.c.session_id, slot)


def _count_activity(transaction: Transaction, session_ids: list[int], first_slot: int) -> None:
    since = first_slot * SLOT
    # No position is far below its message's time, and only positions are indexed within a session.
    recent = (messages.c.position >= (since - 1) * 1_000_000) & (messages.c.at >= since)
    counted = counted_activity(messages.c.session_id.in_(session_ids) & recent)
    transaction.execute(delete(activity).where(activity.c.session_id.in_(session_ids), activity.c.slot >= first_slot))
    transaction.execute(insert(activity).from_select(activity.columns.keys(), counted))
