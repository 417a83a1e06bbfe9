"""A day or a conversation as a thread, a page at a time."""

from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

from msgspec import Struct

from hermarium import days
from hermarium.history.calendar import Filter, sessions_in
from hermarium.history.resuming import command_for
from hermarium.model import File, Message
from hermarium.vault import View
from hermarium.vault.queries import records, threads
from hermarium.vault.queries.activity import SessionDay
from hermarium.vault.queries.bots import all_bots
from hermarium.vault.queries.messages import with_files
from hermarium.vault.queries.sessions import (
    StoredSession,
    children_of,
    conversation_of,
    find_session,
    parent_of,
    sessions_named,
)

PAGE = 60
_LEAD_IN = 10  # Messages shown before the one that a link opens at.


class Window(NamedTuple):
    """Which page, by a message's id. With none, the first; with `last`, the last."""

    at: str | None = None
    after: str | None = None
    before: str | None = None
    last: bool = False
    near: str | None = None  # As `at`, but it only places the page.
    whole: str | None = None  # Shown as the message that a page opens at is.

    @property
    def focus(self) -> str | None:
        return self.at or self.whole


class ThreadEntry(Struct, kw_only=True):
    message: Message
    files: list[File]
    session: StoredSession
    day: date
    new_day: bool
    new_session: bool  # The message before it in this thread is another session's.
    opens_session: bool
    ends_compacted: bool  # The last turn that a compression dropped, where no summary marks the place.


class Thread(Struct):
    entries: list[ThreadEntry]
    earlier: bool
    later: bool


class Conversation(Struct, kw_only=True):
    chain: list[StoredSession]
    parent: StoredSession | None
    children: list[StoredSession]  # Branches, subagents and what followed a reset.
    originals: Sequence[Any]
    merged_into: Sequence[Any]
    resume: str | None  # The command.
    revivable: bool

    @property
    def title(self) -> str | None:
        return next((session.title for session in self.chain if session.title), self.chain[0].label)


def day_thread(view: View, bot_id: int, day: date, wanted: Filter | None, window: Window) -> tuple[Thread, Filter]:
    """Also gives the filter in force: the chats, unless the day has none or the link leads elsewhere."""
    sessions = sessions_in(view, bot_id, day, day)
    target = threads.place_of(view, bot_id, window.at) if window.at else None
    chosen = _filter_for(sessions, wanted, target.session if target else None)
    conditions = threads.of_days(view, bot_id, days.start_of(day, view.zone), days.end_of(day, view.zone))
    if not all(map(chosen.admits, sessions)):
        conditions = [*conditions, *threads.of_lane(view, *chosen)]
    return _page(view, bot_id, conditions, window), chosen


def find_message(view: View, bot_id: int, message: str) -> tuple[date, str] | None:
    """Its day, and the id that it has now."""
    place = threads.place_of(view, bot_id, message)
    return (days.day_of(place.at, view.zone), place.id) if place else None


def first_of_day(view: View, bot_id: int, day: date, session_id: str) -> str | None:
    """The id of the first message that a session has on a day."""
    own = threads.of_sessions(view, [find_session(view, session_id, bot_id)])
    within = threads.in_period(view, days.start_of(day, view.zone), days.end_of(day, view.zone))
    found = records.messages_with_ids(view, threads.ids_from(view, [*own, *within], None, 1), with_tools=False)
    return found[0].id if found else None


def conversation(view: View, bot_id: int, session_id: str) -> Conversation:
    bot = next(each for each in all_bots(view) if each.row_id == bot_id)
    chain = conversation_of(view, find_session(view, session_id, bot_id))
    return Conversation(
        chain=chain,
        parent=parent_of(view, chain[0]),
        children=[child for session in chain for child in children_of(view, session) if child not in chain],
        originals=[each for session in chain if session.merged for each in threads.originals_of(view, session)],
        merged_into=[each for session in chain if session.merged_into for each in threads.merges_of(view, session)][:1],
        resume=command_for(view, chain),
        revivable=chain[-1].gone and view.scope.owner and bot.harness == "hermes" and bot.machine == view.vault.machine,
    )


def conversation_thread(view: View, chain: Sequence[StoredSession], window: Window) -> Thread:
    return _page(view, chain[0].bot_id, threads.of_sessions(view, chain), window)


def entries_of(view: View, bot_id: int, ids: Sequence[int], before: int | None = None) -> list[ThreadEntry]:
    """`before` is the message that precedes them in their thread."""
    loaded = with_files(view, bot_id, ids)
    messages = [each.message for each in loaded]
    previous = next(iter(records.messages_with_ids(view, [before], with_tools=False)), None) if before else None
    sessions = sessions_named(view, bot_id, {message.session for message in messages})
    firsts = threads.first_positions(view, sessions.values())
    compressed = {message.session for message in messages if message.compacted}
    cuts = {session: threads.unannounced_compression(view, sessions[session]) for session in compressed}
    entries = []
    for message, files in loaded:
        day = days.day_of(message.at, view.zone)
        entries.append(
            ThreadEntry(
                message=message,
                files=files,
                session=sessions[message.session],
                day=day,
                new_day=previous is None or days.day_of(previous.at, view.zone) != day,
                new_session=previous is None or previous.session != message.session,
                opens_session=firsts[message.session] == message.position,
                ends_compacted=cuts.get(message.session) == message.position,
            )
        )
        previous = message
    return entries


def _filter_for(sessions: Sequence[SessionDay], wanted: Filter | None, target: str | None) -> Filter:
    holder = next((session for session in sessions if session.id == target), None)
    if wanted and (holder is None or wanted.admits(holder)):
        return wanted
    lanes = {session.lane for session in ([holder] if holder else sessions)}
    return Filter(min(lanes, default="chat"))  # Lanes sort as chat, cron, subagent.


def _page(view: View, bot_id: int, conditions: threads.Conditions, window: Window) -> Thread:
    window = window._replace(at=window.at or window.near)
    named = window.at or window.after or window.before
    place = threads.place_of(view, bot_id, named) if named else None
    if window.last or (place and window.before and not window.at):
        lead, room = PAGE, 0
    else:
        lead, room = _LEAD_IN if window.at else 0, PAGE
    earlier = threads.ids_before(view, conditions, place, lead + 1) if place or window.last else []
    later = threads.ids_from(view, conditions, place, room + 2) if place or not window.last else []
    if place and window.after and not window.at:
        earlier, later = later[:1], later[1:]
    before = earlier.pop(0) if len(earlier) > lead else None
    return Thread(entries_of(view, bot_id, earlier + later[:room], before), before is not None, len(later) > room)
