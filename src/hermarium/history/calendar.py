"""A bot's history by month and day, with chats kept apart from what ran in the background."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import date, timedelta
from typing import NamedTuple

from msgspec import Struct

from hermarium import days
from hermarium.history.memo import settled_and_live, until_changed, until_sessions_change
from hermarium.model import Lane
from hermarium.vault import View
from hermarium.vault.queries.activity import SessionDay, messages_by_day, sessions_by_day


class Filter(NamedTuple):
    lane: Lane = "chat"
    channel: str | None = None
    chat: str | None = None

    def admits(self, session: SessionDay) -> bool:
        narrowed = self.channel in (None, session.channel) and self.chat in (None, session.chat_id)
        return narrowed and session.lane == self.lane


class Facet(NamedTuple):
    """A filter on offer. For a lane `size` is its sessions, and otherwise its messages."""

    filter: Filter
    name: str
    size: int


class Month(Struct):
    first: date
    days: int = 0
    messages: int = 0


class Day(Struct):
    day: date
    sessions: list[SessionDay]

    @property
    def messages(self) -> int:
        return sum(session.messages for session in self.sessions)

    def in_lane(self, lane: Lane) -> list[SessionDay]:
        return [session for session in self.sessions if session.lane == lane]


def today(view: View) -> date:
    return days.day_of(time.time(), view.zone)


def last_of_month(day: date) -> date:
    return (day.replace(day=28) + timedelta(days=4)).replace(day=1) - timedelta(days=1)


@until_changed
def daily_counts(view: View, bot_id: int) -> dict[date, int]:
    """Oldest first."""
    counts = Counter[date]()
    for sessions in settled_and_live(bot_id):
        counts.update(_messages_by_day(view, sessions))
    return dict(sorted(counts.items()))


_messages_by_day = until_sessions_change(messages_by_day)


def months_of(view: View, bot_id: int) -> list[Month]:
    """Newest first."""
    months: dict[date, Month] = {}
    for day, count in reversed(daily_counts(view, bot_id).items()):
        month = months.setdefault(day.replace(day=1), Month(day.replace(day=1)))
        month.days += 1
        month.messages += count
    return list(months.values())


@until_changed
def sessions_in(view: View, bot_id: int, first: date, last: date) -> list[SessionDay]:
    return sessions_by_day(view, bot_id, first, last)


def by_day(sessions: Iterable[SessionDay]) -> list[Day]:
    """Newest first."""
    grouped = defaultdict[date, list[SessionDay]](list)
    for session in sessions:
        grouped[session.day].append(session)
    return [Day(day, grouped[day]) for day in sorted(grouped, reverse=True)]


def facets_of(sessions: Iterable[SessionDay]) -> list[Facet]:
    """The lanes that have something, and between them each channel and chat where there is a choice."""
    lanes = defaultdict[Lane, set[str]](set)
    channels, chats, names = Counter[Filter](), Counter[Filter](), dict[Filter, str]()
    for session in sessions:
        lanes[session.lane].add(session.id)
        if session.lane == "chat":
            channel, chat = Filter(channel=session.channel), Filter(channel=session.channel, chat=session.chat_id)
            channels[channel] += session.messages
            names[channel] = session.channel
            if session.chat_id:
                chats[chat] += session.messages
                names[chat] = session.chat_name or session.chat_id
    choices = [
        Facet(choice, names[choice], count)
        for counted in (channels, chats)
        if len(counted) > 1
        for choice, count in counted.most_common()
    ]
    order: tuple[Lane, ...] = ("chat", "cron", "subagent")
    return [Facet(Filter(lane), lane, len(lanes[lane])) for lane in order if lane in lanes] + choices
