"""What trace reads of a session, beyond the records themselves."""

from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from sqlalchemy import func, select

from hermarium.model import Message, Row, Usage
from hermarium.vault.index.words import fold, words_of
from hermarium.vault.queries import kept, records
from hermarium.vault.queries.bots import all_bots
from hermarium.vault.queries.sessions import StoredSession, lane_of, sessions_matching, sessions_with_ids
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups


class Stub(NamedTuple):
    """A part without its text. Equal texts have equal keys."""

    parent: str | None
    key: bytes


def part_stubs(view: View, session: StoredSession) -> dict[str, Stub]:
    parts = view.parts
    query = select(parts.c.uid, parts.c.parent, parts.c.text).where(parts.c.session_id == session.row_id)
    return {uid: Stub(parent, bytes(key)) for uid, parent, key in view.all(query)}


def part_texts(view: View, session: StoredSession, uids: Iterable[str]) -> dict[str, str]:
    return {
        part.id: part.text
        for group in in_groups(set(uids))
        for part in records.parts_of(view, session.row_id, session.id, view.parts.c.uid.in_(group))
    }


def prompt_versions(view: View, session: StoredSession) -> list[tuple[str, int, bytes]]:
    """The kind, first row and packed text of each, oldest first."""
    prompts = view.prompts
    query = select(prompts.c.kind, prompts.c.first_row, prompts.c.text).where(prompts.c.session_id == session.row_id)
    return [
        (kind, row, bytes(text)) for kind, row, text in view.all(query.order_by(prompts.c.first_row, prompts.c.seq))
    ]


def rows_numbered(view: View, session: StoredSession, numbers: Iterable[int]) -> dict[int, Row]:
    """Their latest versions."""
    own = {session.row_id: session.id}
    found = (kept.rows_of(view, own, view.rows.c.number.in_(group))[session.id] for group in in_groups(set(numbers)))
    return {row.number: row for rows in found for row in rows}


def messages_named(view: View, bot_id: int, uids: Iterable[str]) -> dict[str, Message]:
    """A session's copies name messages of other sessions, so these are looked for in the whole bot."""
    messages = view.messages
    query = select(messages.c.id, messages.c.bot_id)
    found = (row for group in in_groups(set(uids)) for row in view.all(query.where(messages.c.uid.in_(group))))
    ids = [row_id for row_id, owner in found if owner == bot_id]
    return {message.id: message for message in records.messages_with_ids(view, ids)}


def repeated_messages(view: View, session: StoredSession) -> set[str]:
    messages = view.messages
    return set(view.values(select(messages.c.uid).where(messages.c.session_id == session.row_id, messages.c.repeated)))


def has_blob(view: View, bot_id: int, sha256: str) -> bool:
    """A transcript can name any hash, so only the bot's own files count."""
    files = view.files
    return view.value(select(files.c.id).where(files.c.bot_id == bot_id, files.c.sha256 == sha256).limit(1)) is not None


def token_totals(view: View, sessions: Iterable[StoredSession]) -> dict[int, Usage]:
    """By the sessions' row ids."""
    usage, names = view.usage, ("input", "output", "cache_read", "cache_write")
    query = select(usage.c.session_id, *(func.sum(usage.c[name]) for name in names)).group_by(usage.c.session_id)
    return {
        row_id: Usage(input=int(fresh), output=int(output), cache_read=int(read), cache_write=int(written))
        for group in in_groups(session.row_id for session in sessions)
        for row_id, fresh, output, read, written in view.all(query.where(usage.c.session_id.in_(group)))
    }


def session_choices(view: View, words: str, limit: int) -> list[StoredSession]:
    """The latest sessions whose names hold all the words. Cron runs and subagents come up only when sought."""
    if not (wanted := words_of(fold(words))):
        return sessions_matching(view, lane_of(view.sessions) == "chat", limit=limit)
    sessions, bots = view.sessions, {bot.row_id: f"{bot.id} {bot.name}" for bot in all_bots(view)}
    named = select(*sessions.c["id", "bot_id", "title", "uid", "channel", "chat_name"])
    found = (
        row_id
        for row_id, bot_id, *names in view.all(named.order_by(sessions.c.last_at.desc()))
        for folded in [fold(" ".join(filter(None, [bots.get(bot_id), *names]))).lower()]
        if all(word in folded for word in wanted)
    )
    return sessions_with_ids(view, list(islice(found, limit)))
