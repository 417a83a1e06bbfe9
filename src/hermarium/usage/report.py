"""Tokens and cost over a range of days: by day, bot, model, channel, tool and conversation."""

import heapq
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Literal

from msgspec import Struct

from hermarium.errors import BadRequest
from hermarium.history import links
from hermarium.history.bots import bot_row_id
from hermarium.history.calendar import last_of_month, today
from hermarium.history.memo import settled_and_live, until_changed, until_sessions_change
from hermarium.usage.apportion import Share, shares_of
from hermarium.usage.prices import priced
from hermarium.usage.totals import Totals, dearest_first, each_summed, expense, merged, summed
from hermarium.vault import View
from hermarium.vault.queries.activity import Sessions
from hermarium.vault.queries.bots import all_bots
from hermarium.vault.queries.spending import session_use, tool_use

Period = Literal["30-days", "this-month", "last-month", "year"]

_LISTED = 10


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
    tools: list[ToolUse]  # A name may come twice.
    dearest: list[tuple[str, str | None, Totals]]


class _Link(Struct, gc=False):
    continues: str | None
    title: str | None


class _Part(Struct):
    """What some of a bot's sessions used."""

    usage: BotUsage
    by_conversation: dict[str, Totals]
    chains: dict[str, _Link]  # By session.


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
    tools = _tools_summed(tool for usage in bots.values() for tool in usage.tools)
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
        by_day=dict(sorted(merged(usage.by_day for usage in bots.values()).items())),
        by_bot=dearest_first(by_bot),
        by_model=dearest_first(merged(usage.by_model for usage in bots.values())),
        by_channel=dearest_first(merged(usage.by_channel for usage in bots.values())),
        tools=sorted(tools, key=lambda tool: (-tool.calls, tool.name))[:_LISTED],
        failing_tools=sorted((tool for tool in tools if tool.failed), key=lambda t: (-t.failed, t.name))[:_LISTED],
        conversations=heapq.nlargest(_LISTED, conversations, key=lambda each: expense(each.totals)),
    )


@until_changed
def bot_usage(view: View, bot_id: int, since: date, until: date) -> BotUsage:
    settled, live = (_part(view, sessions, since, until) for sessions in settled_and_live(bot_id))
    chains = ChainMap(live.chains, settled.chains)
    # A live session may continue a settled conversation, which can then join the dearest.
    continued = [{_first_of_chain(first, chains): totals} for first, totals in live.by_conversation.items()]
    candidates = {first for first, _, _ in settled.usage.dearest}.union(*continued) & settled.by_conversation.keys()
    conversations = merged([{first: settled.by_conversation[first] for first in candidates}, *continued])
    return BotUsage(
        merged([settled.usage.by_day, live.usage.by_day]),
        merged([settled.usage.by_model, live.usage.by_model]),
        merged([settled.usage.by_channel, live.usage.by_channel]),
        settled.usage.tools + live.usage.tools,
        _dearest(conversations, chains),
    )


@until_sessions_change
def _part(view: View, which: Sessions, since: date, until: date) -> _Part:
    sessions = session_use(view, which, since, until)
    chains = {session.id: _Link(session.continues, session.title) for session in sessions}
    by_day = defaultdict[date, list[Totals]](list)
    by_model, by_channel, by_conversation = (defaultdict[str, list[Totals]](list) for _ in range(3))
    for session in sessions:
        conversation = _first_of_chain(session.id, chains)
        for day, usage, apportioned in shares_of(session):
            if since <= day <= until:
                totals = Totals.of(Share(day, priced(usage, view.vault.settings.prices, day), apportioned))
                by_day[day].append(totals)
                by_model[usage.model or "unknown"].append(totals)
                by_channel[session.channel].append(totals)
                by_conversation[conversation].append(totals)
    tools, conversations = [ToolUse(*row) for row in tool_use(view, which, since, until)], each_summed(by_conversation)
    dearest = _dearest(conversations, chains)
    whole = BotUsage(each_summed(by_day), each_summed(by_model), each_summed(by_channel), tools, dearest)
    return _Part(whole, conversations, chains)


def _dearest(conversations: Mapping[str, Totals], chains: Mapping[str, _Link]) -> list[tuple[str, str | None, Totals]]:
    found = heapq.nlargest(_LISTED, conversations.items(), key=lambda item: (expense(item[1]), item[0]))
    return [(first, chains[first].title, totals) for first, totals in found]


def _tools_summed(tools: Iterable[ToolUse]) -> list[ToolUse]:
    by_name: dict[str, ToolUse] = {}
    for tool in tools:
        total = by_name.setdefault(tool.name, ToolUse(tool.name, 0, 0))
        total.calls, total.failed = total.calls + tool.calls, total.failed + tool.failed
    return list(by_name.values())


def by_month(by_day: Mapping[date, Totals]) -> dict[date, Totals]:
    """Each month under its first day."""
    return merged({day.replace(day=1): totals} for day, totals in by_day.items())


def steps_of(since: date, until: date, monthly: bool) -> list[tuple[date, date]]:
    """Every day or month of the range, as its first and last day within it."""
    steps = []
    while since <= until:
        steps.append((since, min(last_of_month(since), until) if monthly else since))
        since = steps[-1][1] + timedelta(days=1)
    return steps


def _first_of_chain(session: str, chains: Mapping[str, _Link]) -> str:
    seen = {session}
    while (earlier := chains[session].continues) and earlier in chains and earlier not in seen:
        seen.add(session := earlier)
    return session
