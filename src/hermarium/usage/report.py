"""Tokens and cost over a range of days, cut in every way that the Usage page shows."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any, Literal

from msgspec import Struct

from hermarium.errors import BadRequest
from hermarium.history import links
from hermarium.history.bots import bot_row_id
from hermarium.history.calendar import last_of_month, today
from hermarium.history.memo import settled_and_live, until_changed, until_sessions_change
from hermarium.usage.ledger import NONE, entries_in
from hermarium.usage.totals import Totals, dearest_first, each_summed, expense, merged, summed
from hermarium.vault import View
from hermarium.vault.queries.activity import Sessions
from hermarium.vault.queries.bots import StoredBot, all_bots
from hermarium.vault.queries.cron import job_names
from hermarium.vault.queries.sessions import sessions_named
from hermarium.vault.queries.spending import ToolFailure, latest_failures, tool_use

Period = Literal["30-days", "this-month", "last-month", "year"]

_CUTS = ("day", "model", "channel", "job", "chat", "sender", "project", "conversation")  # Fields of an entry.
_LISTED = 10
_FAILURES = 3


class Failure(Struct):
    at: float
    url: str


class ToolUse(Struct):
    name: str
    calls: int
    failed: int
    latest_failures: list[Failure] = []


class ConversationUse(Struct):
    """A conversation with its continuations and subagents, or a cron job with all its runs."""

    bot: str
    id: str
    title: str | None
    label: str | None
    url: str
    totals: Totals


class UsageReport(Struct, kw_only=True):
    """Each table adds up to `totals`."""

    since: date
    until: date
    totals: Totals
    by_day: dict[date, Totals]
    by_bot: dict[str, Totals]
    by_model: dict[str, Totals]
    by_channel: dict[str, Totals]
    by_job: dict[str, Totals]
    by_chat: dict[str, Totals]
    by_sender: dict[str, Totals]
    by_project: dict[str, Totals]
    job_urls: dict[str, str]
    tools: list[ToolUse]  # The most used.
    failing_tools: list[ToolUse]
    conversations: list[ConversationUse]  # The dearest.


class _Part(Struct):
    """What some of a bot's sessions used."""

    by: dict[str, dict[Any, Totals]]
    dearest: list[str]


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
def bot_totals(view: View, bot_id: int, cut: str, since: date, until: date) -> dict[Any, Totals]:
    """By one field of the ledger's entries."""
    return merged(_part(view, sessions, since, until).by[cut] for sessions in settled_and_live(bot_id))


def job_totals(view: View, bot_id: int, since: date, until: date) -> dict[str, Totals]:
    """By job, without the cost of pricing the bot's chats."""
    return merged(_job_part(view, sessions, since, until) for sessions in settled_and_live(bot_id))


@until_sessions_change
def _job_part(view: View, which: Sessions, since: date, until: date) -> dict[str, Totals]:
    groups = defaultdict[str, list[Totals]](list)
    for entry in entries_in(view, which, since, until, of_jobs=True):
        if entry.job != NONE:
            groups[entry.job].append(entry.totals)
    return each_summed(groups)


@until_changed
def _report(view: View, bot_id: int | None, since: date, until: date) -> UsageReport:
    bots = [bot for bot in all_bots(view) if bot_id in (None, bot.row_id)]

    def table(cut: str) -> dict[Any, Totals]:
        return dearest_first(merged(bot_totals(view, bot.row_id, cut, since, until) for bot in bots))

    by_day = {bot.id: bot_totals(view, bot.row_id, "day", since, until) for bot in bots}
    by_bot = {bot: summed(days.values()) for bot, days in by_day.items() if days}
    jobs = [job for bot in bots for job in _jobs(view, bot, since, until)]
    conversations = [each for bot in bots for each in _dearest(view, bot, since, until)]
    named_jobs, tools = _by_name(jobs), _tools(view, bots, since, until)
    unscheduled = {NONE: rest} if (rest := table("job").get(NONE)) else {}
    return UsageReport(
        since=since,
        until=until,
        totals=summed(by_bot.values()),
        by_day=dict(sorted(table("day").items())),
        by_bot=dearest_first(by_bot),
        by_model=table("model"),
        by_channel=table("channel"),
        by_job=dearest_first({name: job.totals for name, job in named_jobs.items()} | unscheduled),
        by_chat=table("chat"),
        by_sender=table("sender"),
        by_project=table("project"),
        job_urls={name: job.url for name, job in named_jobs.items()},
        tools=sorted(tools, key=lambda tool: (-tool.calls, tool.name))[:_LISTED],
        failing_tools=sorted((tool for tool in tools if tool.failed), key=lambda t: (-t.failed, t.name))[:_LISTED],
        conversations=heapq.nlargest(_LISTED, [*conversations, *jobs], key=lambda each: expense(each.totals)),
    )


@until_sessions_change
def _part(view: View, which: Sessions, since: date, until: date) -> _Part:
    entries, by = entries_in(view, which, since, until), {}
    for cut in _CUTS:
        groups = defaultdict[Any, list[Totals]](list)
        for entry in entries:
            if cut != "conversation" or entry.job == NONE:
                groups[getattr(entry, cut)].append(entry.senders_totals if cut == "sender" else entry.totals)
        by[cut] = each_summed(groups)
    return _Part(by, _most_expensive(by["conversation"]))


def _jobs(view: View, bot: StoredBot, since: date, until: date) -> list[ConversationUse]:
    names = job_names(view, bot.row_id)
    return [
        ConversationUse(bot.id, job, names.get(job), names.get(job, job), links.job_page(bot.id, job), totals)
        for job, totals in bot_totals(view, bot.row_id, "job", since, until).items()
        if job != NONE
    ]


def _by_name(jobs: Iterable[ConversationUse]) -> dict[str, ConversationUse]:
    named: dict[str, ConversationUse] = {}
    for job in jobs:
        name = job.label or job.id
        named[f"{name} ({job.bot} {job.id})" if name in named or name == NONE else name] = job
    return named


def _dearest(view: View, bot: StoredBot, since: date, until: date) -> list[ConversationUse]:
    settled, live = (_part(view, sessions, since, until) for sessions in settled_and_live(bot.row_id))
    old, new = settled.by["conversation"], live.by["conversation"]
    # A live session may continue a settled conversation, which can then join the dearest.
    totals = merged([{first: old[first] for first in {*settled.dearest, *new} & old.keys()}, new])
    return [
        ConversationUse(bot.id, first, session.title, session.label, links.session_page(bot.id, first), totals[first])
        for first, session in sessions_named(view, bot.row_id, _most_expensive(totals)).items()
    ]


def _most_expensive(table: Mapping[str, Totals]) -> list[str]:
    return heapq.nlargest(_LISTED, table, key=lambda name: (expense(table[name]), name))


def _tools(view: View, bots: Iterable[StoredBot], since: date, until: date) -> list[ToolUse]:
    by_name: dict[str, ToolUse] = {}
    for bot in bots:
        for sessions in settled_and_live(bot.row_id):
            counts, failures = _tool_part(view, sessions, since, until)
            for name, calls, failed in counts:
                tool = by_name.setdefault(name, ToolUse(name, 0, 0))
                tool.calls, tool.failed = tool.calls + calls, tool.failed + failed
            for at, name, session, message in failures:
                by_name[name].latest_failures.append(Failure(at, links.session_page(bot.id, session, message)))
    for tool in by_name.values():
        tool.latest_failures = heapq.nlargest(_FAILURES, tool.latest_failures, key=lambda each: each.at)
    return list(by_name.values())


@until_sessions_change
def _tool_part(
    view: View, which: Sessions, since: date, until: date
) -> tuple[list[tuple[str, int, int]], list[ToolFailure]]:
    return tool_use(view, which, since, until), latest_failures(view, which, since, until, _FAILURES)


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
