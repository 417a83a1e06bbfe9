"""The signs that something is wrong with a bot."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import case, func, select

from hermarium.model import Health
from hermarium.vault import schema
from hermarium.vault.queries.sessions import StoredSession
from hermarium.vault.scope import View


def health_of(view: View, bot_id: int) -> Health:
    row = view.first(select(view.health).where(view.health.c.bot_id == bot_id))
    return Health(**{name: getattr(row, name) for name in Health.__struct_fields__}) if row else Health()


def last_said(view: View, session: StoredSession, count: int) -> list[int]:
    """The row ids of the last things that people and the bot said, latest first."""
    messages = view.messages
    said = select(messages.c.id).where(messages.c.session_id == session.row_id, messages.c.role != "notice")
    return view.values(said.where(messages.c.state == "kept").order_by(messages.c.position.desc()).limit(count))


def failing_tools(view: View, bot_id: int, since: float, at_least: int) -> Sequence[Any]:
    """The name, count and first time of the tools whose latest calls all failed, and the last one's message id."""
    calls, sessions = view.tool_calls, view.sessions
    recent = select(sessions.c.id).where(sessions.c.bot_id == bot_id, sessions.c.last_at >= since)
    worked = func.max(case((calls.c.failed | calls.c.result.is_(None), 0), else_=calls.c.at))
    ranked = select(
        *calls.c["name", "at", "failed", "message_id"], worked.over(partition_by=calls.c.name).label("worked_at")
    )
    each = ranked.where(calls.c.session_id.in_(recent), calls.c.at >= since).subquery()
    query = select(each.c.name, func.count(), func.min(each.c.at), func.max(each.c.message_id))
    query = query.where(each.c.failed, each.c.at > each.c.worked_at).group_by(each.c.name)
    return view.all(query.having(func.count() >= at_least))


def dismissed(view: View) -> set[str]:
    return set(view.values(select(schema.dismissed_alerts)))
