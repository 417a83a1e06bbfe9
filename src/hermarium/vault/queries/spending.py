"""What the sessions that were active on some days used, as their harness stored it and as it was captured."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from msgspec import Struct
from sqlalchemy import Select, case, exists, func, select

from hermarium import days
from hermarium.model import Usage
from hermarium.vault.queries.activity import Sessions
from hermarium.vault.scope import View
from hermarium.vault.sql import day_number
from hermarium.vault.writing.packing import USAGE_COLUMNS


class SessionUse(Struct):
    """Its whole life's figures, not only those of the days asked for."""

    id: str
    title: str | None
    channel: str
    model: str | None
    continues: str | None
    started: date
    stored: list[Usage] = []
    replies: dict[date, int] = {}
    captured: list[tuple[date, str, Usage]] = []  # Each call's day, purpose and usage.


def session_use(view: View, which: Sessions, first: date, last: date) -> list[SessionUse]:
    sessions, usage, activity, calls = view.sessions, view.usage, view.activity, view.calls
    wanted, day = _active(view, which, first, last), day_number(view.zone)
    continues = case((sessions.c.relation == "continuation", sessions.c.parent))
    described = select(*sessions.c["id", "started_at", "uid", "title", "channel", "model"], continues)
    found = {
        row[0]: SessionUse(row[2], row[3], row[4], row[5], row[6], days.day_of(row[1], view.zone))
        for row in view.all(described.where(sessions.c.id.in_(wanted)))
    }
    stored = select(usage.c.session_id, *usage.c[USAGE_COLUMNS]).where(usage.c.session_id.in_(wanted))
    for session_id, *values in view.all(stored):
        found[session_id].stored.append(_usage(values))
    replies = select(activity.c.session_id, day, func.sum(activity.c.replies)).where(activity.c.replies > 0)
    replies = replies.where(activity.c.session_id.in_(wanted)).group_by(activity.c.session_id, day)
    for session_id, number, count in view.all(replies):
        found[session_id].replies[days.from_number(number)] = int(count)
    captured = select(*calls.c["session_id", "at", "purpose"], *calls.c[USAGE_COLUMNS])
    captured = captured.where(calls.c.session_id.in_(wanted), calls.c.model.is_not(None))
    for session_id, at, purpose, *values in view.all(captured):
        found[session_id].captured.append((days.day_of(at, view.zone), purpose, _usage(values)))
    return list(found.values())


def tool_use(view: View, which: Sessions, first: date, last: date) -> list[tuple[str, int, int]]:
    """Each tool's name, calls and failures."""
    calls, since, until = view.tool_calls, days.start_of(first, view.zone), days.end_of(last, view.zone)
    query = select(calls.c.name, func.count(), func.count(case((calls.c.failed, 1))))
    query = query.where(
        calls.c.session_id.in_(_active(view, which, first, last)), calls.c.at >= since, calls.c.at < until
    )
    return [(name, count, failed) for name, count, failed in view.all(query.group_by(calls.c.name))]


def _active(view: View, which: Sessions, first: date, last: date) -> Select[Any]:
    """Those that may have used something in these days. A captured call can come after the last message."""
    sessions, activity, calls = view.sessions, view.activity, view.calls
    since, until = days.start_of(first, view.zone), days.end_of(last, view.zone)
    called = select(calls.c.session_id).where(calls.c.bot_id == which.bot_id, calls.c.at.between(since, until))
    spoke = exists().where(activity.c.session_id == sessions.c.id, activity.c.slot < int(until // days.SLOT))
    overlaps = (sessions.c.last_at >= since) & ((sessions.c.started_at < until) | spoke.correlate_except(activity))
    return select(sessions.c.id).where(which.condition(view), overlaps | sessions.c.id.in_(called)).correlate(None)


def _usage(values: Sequence[Any]) -> Usage:
    return Usage(**dict(zip(USAGE_COLUMNS, values, strict=True)))
