"""Finding and listing sessions."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, FromClause, Integer, Select, case, exists, func, select

from hermarium.codec import plain
from hermarium.days import SLOT
from hermarium.errors import BadRequest, NotFound
from hermarium.model import Chat, Lane, Relation, Session
from hermarium.vault.queries.labels import labels_of
from hermarium.vault.queries.old_ids import current_id
from hermarium.vault.queries.records import chat_of, sessions_where
from hermarium.vault.scope import View

_DELEGATED = ("subagent", "tool")
BACKGROUND_CHANNELS = ("cron", *_DELEGATED)


class StoredSession(Struct, frozen=True, kw_only=True):
    row_id: int
    id: str
    bot: str
    chat: Chat | None
    merged_into: str | None  # The session that tidy wrote in this one's place.
    label: str | None  # What to call it: the title, or else how it begins.
    bot_id: int
    lane: Lane
    channel: str
    title: str | None
    parent: str | None
    relation: Relation | None
    cwd: str | None
    model: str | None
    started_at: float
    last_at: float
    ended_at: float | None
    end_reason: str | None
    archived: bool
    merged: bool
    gone: bool
    messages: int
    merged_messages: int  # Those of its originals, which it repeats and which count there.
    seq: int


@lru_cache(maxsize=16)
def lane_of(sessions: FromClause) -> ColumnElement[str]:
    channel = sessions.c.channel
    delegated = channel.in_(_DELEGATED) | (sessions.c.relation == "subagent")
    return case((delegated, "subagent"), (channel == "cron", "cron"), else_="chat")


def sessions_matching(view: View, *conditions: ColumnElement[bool], limit: int | None = None) -> list[StoredSession]:
    """Most recently active first."""
    sessions = view.sessions
    query = (
        _described(sessions, view.bots, view.merges)
        .where(*conditions)
        .order_by(sessions.c.last_at.desc(), sessions.c.uid)
        .limit(limit)
    )
    plain_fields = StoredSession.__struct_fields__[6:]
    found = view.all(query)
    labels = labels_of(view, (row.id for row in found if not row.title))
    return [
        StoredSession(
            row_id=row.id,
            id=row.uid,
            bot=row.alias,
            chat=chat_of(row),
            merged_into=row.merged_into,
            label=row.title or labels.get(row.id),
            **{name: getattr(row, name) for name in plain_fields},
        )
        for row in found
    ]


def sessions_named(view: View, bot_id: int, uids: Iterable[str]) -> dict[str, StoredSession]:
    return {each.id: each for each in sessions_matching(view, view.sessions.c.uid.in_(uids)) if each.bot_id == bot_id}


def sessions_with_ids(view: View, row_ids: Iterable[int]) -> list[StoredSession]:
    return sessions_matching(view, view.sessions.c.id.in_(row_ids))


def record_of(view: View, session: StoredSession) -> Session:
    return sessions_where(view, view.sessions.c.id == session.row_id)[0]


def recent_sessions(
    view: View,
    *conditions: ColumnElement[bool],
    bot_id: int | None = None,
    background: bool = False,
    limit: int | None = None,
) -> list[StoredSession]:
    """With `background`, cron runs, subagents and the originals of a merge are listed too."""
    wanted = [*conditions] if bot_id is None else [*conditions, view.sessions.c.bot_id == bot_id]
    if not background:
        wanted += [
            lane_of(view.sessions) == "chat",
            ~_merged_away(view.sessions, view.merges),
            ~_unmerged(view.sessions, view.merges),
        ]
    return sessions_matching(view, *wanted, limit=limit)


def on_channel(view: View, channel: str) -> ColumnElement[bool]:
    return view.sessions.c.channel == plain(channel)


def active_between(view: View, since: float | None, until: float | None) -> ColumnElement[bool]:
    """Something was said in it then. A day begins with a slot in every time zone."""
    activity = view.activity
    said = select(activity.c.slot).where(activity.c.session_id == view.sessions.c.id)
    said = said if since is None else said.where(activity.c.slot >= int(since // SLOT))
    return (said if until is None else said.where(activity.c.slot < int(until // SLOT))).exists()


@lru_cache(maxsize=16)
def _merged_away(sessions: FromClause, merges: FromClause) -> ColumnElement[bool]:
    """An original stays out of sight unless somebody has gone on with it since."""
    result = sessions.alias()
    its_result = (result.c.bot_id == merges.c.merged_bot_id) & (result.c.uid == merges.c.merged)
    later = exists().where(its_result, result.c.started_at >= sessions.c.last_at).correlate_except(result)
    return merges.c.merged.is_not(None) & later


@lru_cache(maxsize=16)
def _unmerged(sessions: FromClause, merges: FromClause) -> ColumnElement[bool]:
    """What is left of a merge that was undone."""
    links = merges.alias()
    standing = exists().where(links.c.merged_bot_id == sessions.c.bot_id, links.c.merged == sessions.c.uid)
    return sessions.c.merged & sessions.c.gone & (sessions.c.messages == 0) & ~standing


def find_session(view: View, session_id: str, bot_id: int | None = None) -> StoredSession:
    """By its id, or by the start of it."""
    uid, wanted = view.sessions.c.uid, plain(session_id)
    of_bot = [] if bot_id is None else [view.sessions.c.bot_id == bot_id]
    found = sessions_matching(view, uid == wanted, *of_bot)
    if not found and wanted:
        found = sessions_matching(view, uid.startswith(wanted, autoescape=True), *of_bot, limit=6)
    if not found:
        raise NotFound(f"There is no session {session_id!r}.")
    if len(found) > 1:
        choices = ", ".join(f"{each.id} of {each.bot}" for each in found)
        raise BadRequest(f"{session_id!r} could be {choices}. Give the whole id, and the bot.")
    return found[0]


def bot_of_message(view: View, message: str, bot_id: int | None = None) -> int:
    owners = view.values(
        select(view.messages.c.bot_id).where(view.messages.c.uid == current_id(view, view.messages, message, bot_id))
    )
    owners = [owner for owner in owners if bot_id in (None, owner)]
    if not owners:
        raise NotFound(f"There is no message {message!r}.")
    if len(owners) > 1:
        raise BadRequest(f"Several bots have message {message!r}. Give the bot.")
    return int(owners[0])


def children_of(view: View, session: StoredSession) -> list[StoredSession]:
    children = sessions_matching(view, view.sessions.c.parent == session.id)
    return sorted((child for child in children if child.bot_id == session.bot_id), key=lambda child: child.started_at)


def parent_of(view: View, session: StoredSession) -> StoredSession | None:
    named = sessions_matching(view, view.sessions.c.uid == session.parent) if session.parent else []
    return next((parent for parent in named if parent.bot_id == session.bot_id), None)


def conversation_of(view: View, session: StoredSession) -> list[StoredSession]:
    """The conversation that the session is part of."""
    found = [session]
    for each in found:
        parent = parent_of(view, each) if each.relation == "continuation" else None
        continued = [child for child in children_of(view, each) if child.relation == "continuation"]
        found += [other for other in (parent, *continued) if other and other not in found]
    return next(conversations_among(found), [session])


def conversation_keys(view: View, row_ids: Iterable[int]) -> dict[int, int]:
    """For each session, the row id of the first in its chain of continuations."""
    sessions, parent = view.sessions, view.sessions.alias()
    its_parent = (parent.c.uid == sessions.c.parent) & (parent.c.bot_id == sessions.c.bot_id)
    query = select(sessions.c.id, parent.c.id).join(parent, its_parent).where(sessions.c.relation == "continuation")
    keys = {row_id: row_id for row_id in row_ids}
    parents, asked = dict[int, int](), set(keys)
    while asked:
        found = {child: earlier for child, earlier in view.all(query.where(sessions.c.id.in_(asked)))}
        parents |= found
        asked = set(found.values()) - parents.keys()
    for _ in parents:  # No chain has more steps, unless it is a loop.
        keys = {row_id: parents.get(key, key) for row_id, key in keys.items()}
    return keys


def conversations_among(sessions: Sequence[StoredSession]) -> Iterator[list[StoredSession]]:
    """Each chain of continuations, first to last. It includes any fork, since Hermes shows all of that together."""
    known, later = {session.id for session in sessions}, defaultdict[str | None, list[StoredSession]](list)
    for session in sessions:
        later[session.parent if session.relation == "continuation" and session.parent in known else None].append(
            session
        )
    for first in later[None]:
        chain = [first]
        for session in chain:
            chain += later.get(session.id, ())
        yield [first, *sorted(chain[1:], key=lambda each: each.started_at)]


@lru_cache(maxsize=16)
def _described(sessions: FromClause, bots: FromClause, merges: FromClause) -> Select[Any]:
    links, originals = merges.alias(), sessions.alias()
    repeated = (
        select(func.coalesce(func.sum(originals.c.messages), 0))
        .join_from(links, originals, (originals.c.bot_id == links.c.bot_id) & (originals.c.uid == links.c.session))
        .where(links.c.merged_bot_id == sessions.c.bot_id, links.c.merged == sessions.c.uid)
    )
    merged_messages = case((sessions.c.merged, repeated.scalar_subquery().cast(Integer)), else_=0)
    return (
        select(sessions, bots.c.alias, merges.c.merged.label("merged_into"), lane_of(sessions).label("lane"))
        .add_columns(merged_messages.label("merged_messages"))
        .join(bots, bots.c.id == sessions.c.bot_id)
        .outerjoin(merges, (merges.c.bot_id == sessions.c.bot_id) & (merges.c.session == sessions.c.uid))
    )
