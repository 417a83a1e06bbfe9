"""Runs of messages in reading order, a page at a time."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, func, select

from hermarium.codec import plain
from hermarium.model import COMPACTION
from hermarium.vault.queries.old_ids import current_id
from hermarium.vault.queries.sessions import StoredSession, lane_of
from hermarium.vault.scope import View

Conditions = Sequence[ColumnElement[bool]]


class Place(NamedTuple):
    position: int
    id: str
    session: str
    at: float


def place_of(view: View, bot_id: int, message: str) -> Place | None:
    messages, sessions = view.messages, view.sessions
    found = view.first(
        select(messages.c.position, messages.c.uid, sessions.c.uid, messages.c.at)
        .join_from(messages, sessions, sessions.c.id == messages.c.session_id)
        .where(messages.c.uid == current_id(view, messages, message, bot_id), messages.c.bot_id == bot_id)
    )
    return found and Place(*found)


def of_days(view: View, bot_id: int, since: float, until: float) -> Conditions:
    messages = view.messages
    return [messages.c.bot_id == bot_id, *in_period(view, since, until), ~messages.c.repeated]


def of_sessions(view: View, sessions: Collection[StoredSession]) -> Conditions:
    return [view.messages.c.session_id.in_([session.row_id for session in sessions])]


def of_lane(view: View, lane: str, channel: str | None, chat: str | None) -> Conditions:
    """A lane's messages, narrowed to a channel and a chat."""
    sessions, wanted = view.sessions, [lane_of(view.sessions) == lane]
    wanted += [sessions.c.channel == plain(channel)] if channel else []
    wanted += [sessions.c.chat_id == plain(chat)] if chat else []
    return [select(sessions.c.id).where(sessions.c.id == view.messages.c.session_id, *wanted).exists()]


def in_period(view: View, since: float, until: float) -> Conditions:
    return [view.messages.c.at >= since, view.messages.c.at < until]


def ids_from(view: View, conditions: Conditions, start: Place | None, limit: int) -> list[int]:
    """Row ids from a message on, itself included; without one, from the first."""
    position, uid = view.messages.c.position, view.messages.c.uid
    onward = [position >= start.position, (position > start.position) | (uid >= start.id)] if start else []
    return view.values(select(view.messages.c.id).where(*conditions, *onward).order_by(position, uid).limit(limit))


def ids_before(view: View, conditions: Conditions, end: Place | None, limit: int) -> list[int]:
    """The row ids that lead up to a message, itself left out; without one, the last."""
    position, uid = view.messages.c.position, view.messages.c.uid
    earlier = [position <= end.position, (position < end.position) | (uid < end.id)] if end else []
    query = select(view.messages.c.id).where(*conditions, *earlier).order_by(position.desc(), uid.desc())
    return view.values(query.limit(limit))[::-1]


def first_positions(view: View, sessions: Collection[StoredSession]) -> dict[str, int]:
    first = select(func.min(view.messages.c.position)).where(view.messages.c.session_id == view.sessions.c.id)
    wanted = view.sessions.c.id.in_([session.row_id for session in sessions])
    return {uid: at for uid, at in view.all(select(view.sessions.c.uid, first.scalar_subquery()).where(wanted))}


def unannounced_compression(view: View, session: StoredSession) -> int | None:
    """The position of the last compacted message, in a session that kept no summary to mark the place."""
    messages = view.messages
    own = select(messages.c.position).where(messages.c.session_id == session.row_id).limit(1)
    if view.value(own.where(messages.c.kind == COMPACTION)) is not None:
        return None
    position: int | None = view.value(own.where(messages.c.compacted).order_by(messages.c.position.desc()))
    return position


def originals_of(view: View, merged: StoredSession) -> Sequence[Any]:
    """Each session that tidy merged into this one."""
    return _across_merges(view, merged, ("merged_bot_id", "merged"), to=("bot_id", "session"))


def merges_of(view: View, original: StoredSession) -> Sequence[Any]:
    """The session that tidy wrote in this one's place, if the scope may see it."""
    return _across_merges(view, original, ("bot_id", "session"), to=("merged_bot_id", "merged"))


def _across_merges(view: View, session: StoredSession, side: tuple[str, str], to: tuple[str, str]) -> Sequence[Any]:
    """The bot, id and title of the sessions on the other side. A side names a merge's bot and session columns."""
    merges, sessions, bots = view.merges, view.sessions, view.bots
    (own_bot, own_id), (other_bot, other_id) = merges.c[side], merges.c[to]
    return view.all(
        select(bots.c.alias.label("bot"), sessions.c.uid.label("id"), sessions.c.title)
        .select_from(merges.join(bots, bots.c.id == other_bot))
        .join(sessions, (sessions.c.bot_id == other_bot) & (sessions.c.uid == other_id))
        .where(own_bot == session.bot_id, own_id == session.id)
        .order_by(sessions.c.started_at)
    )


def ids_and_times(view: View, conditions: Conditions) -> Sequence[tuple[int, float]]:
    messages = view.messages
    return view.all(select(messages.c.id, messages.c.at).where(*conditions).order_by(*messages.c["position", "uid"]))
