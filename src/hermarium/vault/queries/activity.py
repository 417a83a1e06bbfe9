"""How much was said, and on which days."""

from collections import Counter
from datetime import date
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from hermarium import days
from hermarium.model import Lane
from hermarium.vault.queries.labels import labels_of
from hermarium.vault.queries.sessions import lane_of
from hermarium.vault.scope import View
from hermarium.vault.sql import day_number


class SessionDay(NamedTuple):
    """What one session said on one day."""

    day: date
    bot_id: int
    id: str
    label: str | None
    channel: str
    relation: str | None
    chat_id: str | None
    chat_name: str | None
    lane: Lane
    messages: int
    last_at: float


class Sessions(NamedTuple):
    """A bot's sessions that were last active before a moment or, with `later`, since."""

    bot_id: int
    moment: float
    later: bool

    def condition(self, view: View) -> ColumnElement[bool]:
        last_at = view.sessions.c.last_at
        return (view.sessions.c.bot_id == self.bot_id) & (
            last_at >= self.moment if self.later else last_at < self.moment
        )


def version_of(view: View, which: Sessions) -> tuple[int, int]:
    """Changes when one of the sessions does, or joins or leaves them."""
    count, total = view.first(select(func.count(), func.sum(view.sessions.c.seq)).where(which.condition(view)))
    return count, total


def messages_by_day(view: View, which: Sessions) -> Counter[date]:
    """How many messages people and the bot exchanged. A day with only notices is there, with none."""
    activity, day = view.activity, day_number(view.zone)
    own = activity.c.session_id.in_(select(view.sessions.c.id).where(which.condition(view)))
    counted = view.all(select(day, func.sum(activity.c.messages)).where(own).group_by(day))
    return Counter({days.from_number(number): int(count) for number, count in counted})


def file_counts(view: View) -> dict[int, int]:
    counted = select(view.files.c.bot_id, func.count()).group_by(view.files.c.bot_id)
    return {bot_id: count for bot_id, count in view.all(counted)}


def in_days(view: View, first: date, last: date) -> ColumnElement[bool]:
    since, until = days.start_of(first, view.zone), days.end_of(last, view.zone)
    return view.activity.c.slot.between(int(since // days.SLOT), int(until // days.SLOT) - 1)


def sessions_by_day(view: View, bot_id: int, first: date, last: date) -> list[SessionDay]:
    """In the order in which they first spoke."""
    activity, sessions, day = view.activity, view.sessions, day_number(view.zone)
    named = [sessions.c[name] for name in ("bot_id", "uid", "id", "channel", "relation", "chat_id", "chat_name")]
    found = view.all(
        select(day, *named, lane_of(view.sessions), func.sum(activity.c.messages), func.max(activity.c.last_at))
        .select_from(activity.join(sessions, sessions.c.id == activity.c.session_id))
        .where(activity.c.bot_id == bot_id, in_days(view, first, last))
        .group_by(day, *named)
        .order_by(func.min(activity.c.last_at))
    )
    labels = labels_of(view, {row.id for row in found})
    return [
        SessionDay._make((days.from_number(number), bot_id, uid, labels.get(row_id), *rest, int(messages), last_at))
        for number, _, uid, row_id, *rest, messages, last_at in found
    ]


def active_days_around(view: View, bot_id: int, day: date) -> tuple[date | None, date | None]:
    """The nearest days with messages before and after this one."""
    slot, own = view.activity.c.slot, view.activity.c.bot_id == bot_id
    before = select(func.max(slot)).where(own, slot < int(days.start_of(day, view.zone) // days.SLOT))
    after = select(func.min(slot)).where(own, slot >= int(days.end_of(day, view.zone) // days.SLOT))
    earlier, later = (
        None if found is None else days.day_of(found * days.SLOT, view.zone)
        for found in view.first(select(before.scalar_subquery(), after.scalar_subquery()))
    )
    return earlier, later


def last_active(view: View, bot_id: int) -> float | None:
    at: float | None = view.value(select(func.max(view.sessions.c.last_at)).where(view.sessions.c.bot_id == bot_id))
    return at


def messages_by_channel(view: View, which: Sessions) -> Counter[str]:
    channel, total = view.sessions.c.channel, func.sum(view.sessions.c.messages)
    counted = view.all(select(channel, total).where(which.condition(view)).group_by(channel))
    return Counter({name: int(count) for name, count in counted})


def change_of(view: View, bot_id: int) -> int | None:
    """Rises whenever the bot's history changes."""
    change: int | None = view.value(select(view.bots.c.seq).where(view.bots.c.id == bot_id))
    return change
