"""Tokens and cost over a range of days: by day, bot, model, channel, tool and conversation."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Literal, Self, TypeVar

from msgspec import Struct

from hermarium.errors import BadRequest
from hermarium.history import links
from hermarium.history.apportion import Share, shares_of
from hermarium.history.bots import bot_row_id
from hermarium.history.calendar import last_of_month, today
from hermarium.history.memo import until_changed
from hermarium.history.prices import priced
from hermarium.vault import View
from hermarium.vault.queries.bots import all_bots
from hermarium.vault.queries.spending import SessionUse, session_use, tool_use

K = TypeVar("K")
Period = Literal["30-days", "this-month", "last-month", "year"]

_LISTED = 10


class Totals(Struct, gc=False):
    """`input` excludes cached tokens, and `output` includes reasoning."""

    calls: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    tokens: int = 0
    cache_hit_rate: float | None = None
    cost: float | None = None  # US dollars, for the usage that has a price. None if none has.
    estimated: bool = False  # The cost is not what a provider billed, or is apportioned.
    apportioned: bool = False  # The tokens are a guess at part of a session.
    unpriced: bool = False  # Some usage has no price, so the cost is only part of the bill.

    @classmethod
    def of(cls, share: Share) -> Self:
        usage = share.usage
        return cls(
            usage.calls,
            usage.input,
            usage.output,
            usage.cache_read,
            usage.cache_write,
            cost=usage.cost,
            estimated=usage.cost is not None and (usage.cost_estimated or share.apportioned),
            apportioned=share.apportioned,
            unpriced=usage.cost is None,
        )


def summed(parts: Iterable[Totals]) -> Totals:
    total = Totals()
    for part in parts:
        total.calls += part.calls
        total.input += part.input
        total.output += part.output
        total.cache_read += part.cache_read
        total.cache_write += part.cache_write
        total.estimated |= part.estimated
        total.apportioned |= part.apportioned
        total.unpriced |= part.unpriced
        if part.cost is not None:
            total.cost = (total.cost or 0) + part.cost
    sent = total.input + total.cache_read + total.cache_write
    total.tokens, total.cache_hit_rate = sent + total.output, total.cache_read / sent if sent else None
    return total


class ToolUse(Struct):
    name: str
    calls: int
    failed: int


class ConversationUse(Struct):
    bot: str
    id: str
    title: str | None
    url: str
    totals: Totals


class UsageReport(Struct, kw_only=True):
    since: date
    until: date
    totals: Totals
    by_day: dict[date, Totals]
    by_bot: dict[str, Totals]
    by_model: dict[str, Totals]
    by_channel: dict[str, Totals]
    tools: list[ToolUse]  # The most used.
    failing_tools: list[ToolUse]
    conversations: list[ConversationUse]  # The dearest.


class BotUsage(Struct):
    by_day: dict[date, Totals]
    by_model: dict[str, Totals]
    by_channel: dict[str, Totals]
    dearest: list[tuple[str, str | None, Totals]]


def days_of(view: View, period: Period, since: date | None = None, until: date | None = None) -> tuple[date, date]:
    """The first and last day. The period ends at `until`, and `since` replaces its start."""
    end = until or max(today(view), since or date.min)
    if period == "last-month":
        end = end.replace(day=1) - timedelta(days=1)
    starts = {"30-days": end - timedelta(days=29), "year": end - timedelta(days=364)}
    start = since or starts.get(period, end.replace(day=1))
    if start > end:
        raise BadRequest(f"The first day, {start}, is after the last, {end}.")
    return start, end


def usage_report(view: View, since: date, until: date, bot: str | None = None) -> UsageReport:
    return _report(view, bot_row_id(view, bot), since, until)


@until_changed
def _report(view: View, bot_id: int | None, since: date, until: date) -> UsageReport:
    bots = {bot.id: bot_usage(view, bot.row_id, since, until) for bot in all_bots(view) if bot_id in (None, bot.row_id)}
    tools = [ToolUse(*row) for row in tool_use(view, bot_id, since, until)]
    conversations = [
        ConversationUse(bot, session, title, links.session_page(bot, session), totals)
        for bot, usage in bots.items()
        for session, title, totals in usage.dearest
    ]
    by_bot = {bot: summed(usage.by_day.values()) for bot, usage in bots.items() if usage.by_day}
    return UsageReport(
        since=since,
        until=until,
        totals=summed(by_bot.values()),
        by_day=dict(sorted(_merged(usage.by_day for usage in bots.values()).items())),
        by_bot=_dearest_first(by_bot),
        by_model=_dearest_first(_merged(usage.by_model for usage in bots.values())),
        by_channel=_dearest_first(_merged(usage.by_channel for usage in bots.values())),
        tools=sorted(tools, key=lambda tool: (-tool.calls, tool.name))[:_LISTED],
        failing_tools=sorted((tool for tool in tools if tool.failed), key=lambda t: (-t.failed, t.name))[:_LISTED],
        conversations=heapq.nlargest(_LISTED, conversations, key=lambda each: _expense(each.totals)),
    )


@until_changed
def bot_usage(view: View, bot_id: int, since: date, until: date) -> BotUsage:
    sessions = {session.id: session for session in session_use(view, bot_id, since, until)}
    by_day = defaultdict[date, list[Totals]](list)
    by_model, by_channel, by_conversation = (defaultdict[str, list[Totals]](list) for _ in range(3))
    for session in sessions.values():
        conversation = _first_of_chain(session, sessions)
        for day, usage, apportioned in shares_of(session):
            if since <= day <= until:
                totals = Totals.of(Share(day, priced(usage, view.vault.settings.prices, day), apportioned))
                by_day[day].append(totals)
                by_model[usage.model or "unknown"].append(totals)
                by_channel[session.channel].append(totals)
                by_conversation[conversation].append(totals)
    dearest = heapq.nlargest(_LISTED, _each_summed(by_conversation).items(), key=lambda item: _expense(item[1]))
    return BotUsage(
        _each_summed(by_day),
        _each_summed(by_model),
        _each_summed(by_channel),
        [(session, sessions[session].title, totals) for session, totals in dearest],
    )


def by_month(by_day: Mapping[date, Totals]) -> dict[date, Totals]:
    """Each month under its first day."""
    return _merged({day.replace(day=1): totals} for day, totals in by_day.items())


def steps_of(since: date, until: date, monthly: bool) -> list[tuple[date, date]]:
    """Every day or month of the range, as its first and last day within it."""
    steps = []
    while since <= until:
        steps.append((since, min(last_of_month(since), until) if monthly else since))
        since = steps[-1][1] + timedelta(days=1)
    return steps


def _first_of_chain(session: SessionUse, sessions: Mapping[str, SessionUse]) -> str:
    seen = {session.id}
    while session.continues in sessions and session.continues not in seen:
        session = sessions[session.continues or ""]
        seen.add(session.id)
    return session.id


def _each_summed(groups: Mapping[K, list[Totals]]) -> dict[K, Totals]:
    return {key: summed(parts) for key, parts in groups.items()}


def _merged(tables: Iterable[Mapping[K, Totals]]) -> dict[K, Totals]:
    groups = defaultdict[K, list[Totals]](list)
    for table in tables:
        for key, totals in table.items():
            groups[key].append(totals)
    return _each_summed(groups)


def _expense(totals: Totals) -> tuple[float, int]:
    return totals.cost or 0, totals.tokens


def _dearest_first(table: Mapping[str, Totals]) -> dict[str, Totals]:
    return dict(sorted(table.items(), key=lambda item: _expense(item[1]), reverse=True))
