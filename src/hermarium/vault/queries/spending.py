"""What sessions used, as their harness totalled it, as it stored each call, and as it was captured."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import BigInteger, Select, case, cast, exists, func, literal_column, select

from hermarium import days
from hermarium.codec import loads
from hermarium.model import Usage
from hermarium.vault.queries.activity import Sessions
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups, without_index
from hermarium.vault.writing.packing import DETAILS, USAGE_COLUMNS

_SUMMED = ("calls", "input", "output", "cache_read", "cache_write", "reasoning", "cache_write_1h")
_SENDER = DETAILS.index("sender")

TierStarts = Callable[[], Sequence[int]]  # The sizes at which a call's price may change. They are slow to load.


class Replies(NamedTuple):
    """How many times the model answered within a stretch of one day."""

    since: float
    until: float
    calls: int


class SessionUse(Struct, gc=False):
    """Its whole life's figures, not only those of the days asked for."""

    row_id: int
    id: str
    channel: str
    model: str | None
    started_at: float
    last_at: float
    belongs_to: str | None  # The session that it continues, or that delegated to it.
    chat: str | None
    chat_kind: str | None
    cwd: str | None
    stored: list[Usage] = []
    earlier: dict[float, list[Usage]] = {}  # Its totals as syncs saw them, by the time of its last message then.
    replies: list[Replies] = []
    calls: list[tuple[float, str, Usage]] = []  # The time, purpose and usage of a call, or of several alike.
    turns: list[tuple[float, str | None]] = []  # When people wrote, and who. A direct chat has only its first.

    @property
    def is_group(self) -> bool:
        return self.chat_kind not in (None, "dm")


class ToolFailure(NamedTuple):
    at: float
    tool: str
    session: str
    message: str


def active_in(view: View, which: Sessions, first: date, last: date) -> Select[Any]:
    """The sessions that may have used something in these days. A call can come after the last message."""
    sessions, activity, calls = view.sessions, view.activity, view.calls
    since, until = days.start_of(first, view.zone), days.end_of(last, view.zone)
    called = select(calls.c.session_id).where(calls.c.bot_id == which.bot_id, calls.c.at.between(since, until))
    spoke = exists().where(activity.c.session_id == sessions.c.id, activity.c.slot < int(until // days.SLOT))
    begun = (sessions.c.started_at < until) | spoke.correlate_except(activity)
    overlaps = (sessions.c.last_at >= since - days.DAY) & begun
    return select(sessions.c.id).where(which.condition(view), overlaps | sessions.c.id.in_(called)).correlate(None)


def session_use(view: View, wanted: Select[Any] | Sequence[int], tier_starts: TierStarts) -> list[SessionUse]:
    found = {each.row_id: each for each in _described(view, view.sessions.c.id.in_(wanted))}
    usage, history, calls = view.usage, view.usage_history, view.calls
    stored = select(usage.c.session_id, *usage.c[USAGE_COLUMNS]).where(usage.c.session_id.in_(wanted))
    for session_id, *values in view.all(stored):
        found[session_id].stored.append(_usage(values))
    earlier = select(*history.c["session_id", "at"], *history.c[USAGE_COLUMNS]).where(history.c.session_id.in_(wanted))
    for session_id, at, *values in view.all(earlier):
        found[session_id].earlier.setdefault(at, []).append(_usage(values))
    captured = select(*calls.c["session_id", "at", "purpose"], *calls.c[USAGE_COLUMNS])
    for session_id, at, purpose, *values in view.all(
        captured.where(calls.c.session_id.in_(wanted), calls.c.model.is_not(None))
    ):
        found[session_id].calls.append((at, purpose, _usage(values)))
    if view.first(select(view.charges.c.row).where(view.charges.c.session_id.in_(wanted)).limit(1)):
        _add_charges(view, found, wanted, tier_starts())
    _add_replies(view, found, wanted)
    _add_turns(view, found.values())
    return list(found.values())


def copied_until(view: View, wanted: Select[Any]) -> dict[int, float]:
    """For sessions that came with a copy of an earlier bot's profile, the time of the last shared message."""
    sessions, messages, original, its = view.sessions, view.messages, view.sessions.alias(), view.messages.alias()
    same = original.c.uid == sessions.c.uid, original.c.started_at == sessions.c.started_at
    pairs = select(sessions.c.id, original.c.id.label("original")).where(sessions.c.id.in_(wanted), *same)
    twins = pairs.where(original.c.bot_id < sessions.c.bot_id).subquery()
    shared = exists().where(its.c.uid == messages.c.uid, without_index(its.c.session_id) == twins.c.original)
    last = select(func.max(messages.c.at)).where(messages.c.session_id == twins.c.id, shared.correlate(messages, twins))
    found = view.all(select(twins.c.id, last.correlate(twins).scalar_subquery()))
    return {row_id: at for row_id, at in sorted(each for each in found if each[1] is not None)}


def with_ancestors(view: View, bot_id: int, sessions: Sequence[SessionUse]) -> dict[str, SessionUse]:
    """By id, these and all that they belong to, the latter without their figures."""
    known, added = {each.id: each for each in sessions}, sessions
    while wanted := {each.belongs_to for each in added if each.belongs_to} - known.keys():
        own = view.sessions.c.bot_id == bot_id
        added = [each for group in in_groups(wanted) for each in _described(view, own, view.sessions.c.uid.in_(group))]
        _add_turns(view, added)
        known |= {each.id: each for each in added}
    return known


def tool_use(view: View, which: Sessions, first: date, last: date) -> list[tuple[str, int, int]]:
    """Each tool's name, calls and failures."""
    calls = view.tool_calls
    query = select(calls.c.name, func.count(), func.count(case((calls.c.failed, 1))))
    query = query.where(*_tool_calls_in(view, which, first, last)).group_by(calls.c.name)
    return [(name, count, failed) for name, count, failed in view.all(query)]


def latest_failures(view: View, which: Sessions, first: date, last: date, each_tool: int) -> list[ToolFailure]:
    calls, sessions, messages = view.tool_calls, view.sessions, view.messages
    rank = func.row_number().over(partition_by=calls.c.name, order_by=calls.c.at.desc()).label("rank")
    ranked = select(*calls.c["at", "name", "session_id", "message_id"], rank).where(calls.c.failed)
    failed = ranked.where(*_tool_calls_in(view, which, first, last)).subquery()
    query = select(failed.c.at, failed.c.name, sessions.c.uid, messages.c.uid).where(failed.c.rank <= each_tool)
    query = query.where(sessions.c.id == failed.c.session_id, messages.c.id == failed.c.message_id)
    return [ToolFailure(*row) for row in view.all(query)]


def sender_in(details: str) -> str | None:
    """From a message's stored details."""
    values: list[str | None] = loads(details) if details else []
    return values[_SENDER] if len(values) > _SENDER else None


def _tool_calls_in(view: View, which: Sessions, first: date, last: date) -> list[Any]:
    calls, since, until = view.tool_calls, days.start_of(first, view.zone), days.end_of(last, view.zone)
    return [calls.c.session_id.in_(active_in(view, which, first, last)), calls.c.at >= since, calls.c.at < until]


def _described(view: View, *conditions: Any) -> list[SessionUse]:
    sessions = view.sessions
    belongs_to = case((sessions.c.relation.in_(("continuation", "subagent")), sessions.c.parent))
    own = sessions.c["id", "uid", "channel", "model", "started_at", "last_at"]
    chat = func.coalesce(sessions.c.chat_name, sessions.c.chat_id)
    query = select(*own, belongs_to, chat, sessions.c.chat_kind, sessions.c.cwd)
    return [SessionUse(*row) for row in view.all(query.where(*conditions))]


def _add_charges(view: View, found: dict[int, SessionUse], wanted: Any, tier_starts: Sequence[int]) -> None:
    """Calls that share a quarter of an hour and a price come as one."""
    charges = view.charges
    size = charges.c.input + charges.c.cache_read + charges.c.cache_write
    tier = case(*((size <= _fixed(start), _fixed(start)) for start in tier_starts), else_=_fixed(0))
    slot = cast(func.floor(charges.c.at / _fixed(days.SLOT)), BigInteger)
    alike = charges.c["session_id", "model", "provider", "speed", "cost_estimated"]
    sums = [cast(func.sum(charges.c[name]), BigInteger) for name in _SUMMED]
    query = select(*alike, func.min(charges.c.at), func.sum(charges.c.cost), *sums)
    query = query.where(charges.c.session_id.in_(wanted))
    query = query.group_by(*alike, slot, tier, charges.c.cost.is_(None), charges.c.cache_write_1h.is_(None))
    for session_id, model, provider, speed, estimated, at, cost, *counts in view.all(query):
        usage = Usage(model=model, provider=provider, speed=speed, cost=cost, cost_estimated=estimated)
        for name, count in zip(_SUMMED, counts, strict=True):
            setattr(usage, name, count)
        found[session_id].calls.append((at, "main", usage))


def _add_replies(view: View, found: dict[int, SessionUse], wanted: Any) -> None:
    """In a group each counts by itself, since it answers one member."""
    activity, messages = view.activity, view.messages
    by_slot = select(activity.c.session_id, activity.c.slot * days.SLOT, activity.c.last_at, activity.c.replies)
    for session_id, *replies in view.all(by_slot.where(activity.c.session_id.in_(wanted), activity.c.replies > 0)):
        if not found[session_id].is_group:
            found[session_id].replies.append(Replies(*replies))
    each = select(messages.c.session_id, messages.c.at)
    each = each.where(messages.c.role == "bot", ~messages.c.captured, ~messages.c.repeated)
    for group in in_groups(session.row_id for session in found.values() if session.is_group):
        for session_id, at in view.all(each.where(messages.c.session_id.in_(group))):
            found[session_id].replies.append(Replies(at, at, 1))


def _add_turns(view: View, sessions: Iterable[SessionUse]) -> None:
    messages, in_chats = view.messages, {each.row_id: each for each in sessions if each.chat}
    written = select(*messages.c["session_id", "at", "details"]).where(messages.c.role == "human")
    first = select(messages.c.id).where(messages.c.session_id == view.sessions.c.id, messages.c.role == "human")
    firsts = select(first.order_by(messages.c.position).limit(1).correlate(view.sessions).scalar_subquery())
    for group in in_groups(in_chats.values()):
        direct = view.values(firsts.where(view.sessions.c.id.in_([each.row_id for each in group if not each.is_group])))
        shared = messages.c.session_id.in_([each.row_id for each in group if each.is_group])
        rows = [*view.all(written.where(messages.c.id.in_(direct))), *view.all(written.where(shared))]
        texts = view.unpacker(row.details for row in rows)
        for session_id, at, details in sorted(rows, key=lambda row: row.at):
            in_chats[session_id].turns.append((at, sender_in(texts.text(details))))


def _fixed(number: int) -> Any:
    """PostgreSQL groups only by expressions without parameters."""
    return literal_column(str(number))


def _usage(values: Sequence[Any]) -> Usage:
    return Usage(**dict(zip(USAGE_COLUMNS, values, strict=True)))
