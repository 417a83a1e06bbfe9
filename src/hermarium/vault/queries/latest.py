"""A channel's latest sessions, and which bots hold some sessions."""

from collections.abc import Sequence

from sqlalchemy import select

from hermarium.codec import plain
from hermarium.vault.queries.sessions import StoredSession, lane_of, sessions_matching
from hermarium.vault.scope import View


def sessions_on(view: View, bot_id: int, channel: str, limit: int) -> list[StoredSession]:
    sessions = view.sessions
    spoken = sessions.c.channel == plain(channel), lane_of(view.sessions) != "subagent"
    return sessions_matching(view, sessions.c.bot_id == bot_id, *spoken, limit=limit)


def holders_of(view: View, session_ids: Sequence[str]) -> dict[int, set[str]]:
    """For each bot that has any of the sessions, those that it has."""
    sessions, held = view.sessions, dict[int, set[str]]()
    wanted = sessions.c.uid.in_([plain(each) for each in session_ids])
    for bot_id, uid in view.all(select(sessions.c.bot_id, sessions.c.uid).where(wanted)):
        held.setdefault(bot_id, set()).add(uid)
    return held


def sessions_of_chat(view: View, channel: str, chat_id: str) -> list[StoredSession]:
    """Without subagents, whose work nobody in the chat saw."""
    sessions = view.sessions
    same = sessions.c.channel == plain(channel), sessions.c.chat_id == plain(chat_id)
    return sessions_matching(view, *same, lane_of(view.sessions) == "chat")


def last_prompt_time(view: View, session: StoredSession) -> float | None:
    messages = view.messages
    prompts = select(messages.c.at).where(messages.c.session_id == session.row_id, messages.c.role == "human")
    at: float | None = view.value(prompts.order_by(messages.c.position.desc()).limit(1))
    return at
