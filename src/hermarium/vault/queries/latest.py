"""The end of a conversation, and which bots hold some sessions."""

from collections.abc import Collection, Sequence

from sqlalchemy import select

from hermarium.codec import plain
from hermarium.model import File, Message
from hermarium.vault.queries import records, threads
from hermarium.vault.queries.sessions import StoredSession, sessions_matching
from hermarium.vault.scope import View


def last_messages(view: View, sessions: Collection[StoredSession], limit: int) -> tuple[list[Message], list[File]]:
    """Oldest first, without those that were undone, and the files that they carried."""
    conditions = [*threads.of_sessions(view, sessions), view.messages.c.state == "kept"]
    messages = records.messages_with_ids(view, threads.ids_before(view, conditions, None, limit))
    return messages, records.files_where(view, view.files.c.message.in_([message.id for message in messages]))


def sessions_on(view: View, bot_id: int, channel: str, limit: int) -> list[StoredSession]:
    sessions = view.sessions
    spoken = sessions.c.channel == plain(channel), sessions.c.relation.is_distinct_from("subagent")
    return sessions_matching(view, sessions.c.bot_id == bot_id, *spoken, limit=limit)


def holders_of(view: View, session_ids: Sequence[str]) -> dict[int, set[str]]:
    """For each bot that has any of the sessions, those that it has."""
    sessions, held = view.sessions, dict[int, set[str]]()
    wanted = sessions.c.uid.in_([plain(each) for each in session_ids])
    for bot_id, uid in view.all(select(sessions.c.bot_id, sessions.c.uid).where(wanted)):
        held.setdefault(bot_id, set()).add(uid)
    return held
