"""What sync asks before it writes captured events beside the stored rows."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import func, select

from hermarium.codec import plain
from hermarium.errors import DamagedText
from hermarium.model import File, Message
from hermarium.vault.queries import records
from hermarium.vault.queries.sessions import StoredSession, sessions_matching
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups
from hermarium.vault.storage.texts import reference_to


def session_ids(view: View, bot_id: int, uids: Iterable[str]) -> dict[str, int]:
    sessions = view.sessions
    query = select(sessions.c.uid, sessions.c.id, sessions.c.bot_id)
    found = (row for group in in_groups(uids) for row in view.all(query.where(sessions.c.uid.in_(group))))
    return {uid: row_id for uid, row_id, owner in found if owner == bot_id}


def stored_parts(view: View, session_id: int, uids: Iterable[str]) -> set[str]:
    query = select(view.parts.c.uid).where(view.parts.c.session_id == session_id)
    return {uid for group in in_groups(uids) for uid in view.values(query.where(view.parts.c.uid.in_(group)))}


def long_text(view: View, sha256: str) -> str | None:
    reference = reference_to(b"")[:1] + bytes.fromhex(sha256)[:16]  # A reference is a mark and half the hash.
    try:
        return view.unpacker([reference]).text(reference)
    except DamagedText:
        return None


def sessions_of_chat(view: View, bot_id: int, channel: str, chat: str, named: Iterable[str]) -> list[StoredSession]:
    """And the `named` ones, since an older Hermes doesn't say which chat a past session was in."""
    sessions = view.sessions
    of_chat = (sessions.c.channel == plain(channel)) & (sessions.c.chat_id == plain(chat))
    return sessions_matching(view, sessions.c.bot_id == bot_id, of_chat | sessions.c.uid.in_(sorted(named)))


def chats_changed(view: View, bot_id: int, after_seq: int) -> dict[tuple[str, str], float]:
    """By channel and chat, the earliest time of a stored message that was written after `after_seq`."""
    sessions, messages = view.sessions, view.messages
    changed = select(sessions.c.id, sessions.c.bot_id, sessions.c.channel, sessions.c.chat_id)
    first = select(func.min(messages.c.at)).where(messages.c.seq > after_seq, ~messages.c.captured)
    found: dict[tuple[str, str], float] = {}
    for row_id, owner, channel, chat in view.all(changed.where(sessions.c.seq > after_seq)):
        if owner == bot_id and chat and (at := view.value(first.where(messages.c.session_id == row_id))) is not None:
            found[channel, chat] = min(at, found.get((channel, chat), at))
    return found


def messages_between(
    view: View, sessions: Iterable[StoredSession], start: float, end: float, *, captured: bool, after_seq: int = 0
) -> list[Message]:
    messages = view.messages
    ids = [
        row_id
        for session in sessions
        if captured or (session.last_at >= start and session.started_at - 86_400 <= end)
        for row_id in records.message_ids(
            view,
            messages.c.session_id == session.row_id,
            messages.c.position >= int((start - 1) * 1_000_000),
            messages.c.at.between(start, end),
            messages.c.captured == captured,
            messages.c.seq > after_seq,
        )
    ]
    return sorted(records.messages_with_ids(view, ids, with_tools=False), key=lambda message: message.at)


def files_of(view: View, bot_id: int, messages: Iterable[str], loose_paths: Iterable[str]) -> list[File]:
    """The messages' files, and those at `loose_paths` that belong to no message yet."""
    files = view.files
    wanted: list[Any] = [files.c.message.in_(group) for group in in_groups(messages)]
    wanted += [files.c.message.is_(None) & files.c.path.in_(group) for group in in_groups(loose_paths)]
    return [file for each in wanted for file in records.files_where(view, files.c.bot_id == bot_id, each)]


def event_ids(view: View, bot_id: int) -> list[str]:
    """Oldest first."""
    events = view.chat_events
    return view.values(select(events.c.uid).where(events.c.bot_id == bot_id).order_by(events.c.at, events.c.uid))


def event_records(view: View, bot_id: int, uids: Iterable[str]) -> list[str]:
    events = view.chat_events
    query = select(events.c.record).where(events.c.bot_id == bot_id).order_by(events.c.at)
    found = [packed for group in in_groups(uids) for packed in view.values(query.where(events.c.uid.in_(group)))]
    return list(map(view.unpacker(found).text, found))
