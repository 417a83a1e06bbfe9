"""Sessions, and what was said in one, in the shape that commands and the API give."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Any

from msgspec import Struct

from hermarium import days
from hermarium.codec import json_object
from hermarium.history import links
from hermarium.history.bots import bot_row_id
from hermarium.history.resuming import command_for
from hermarium.model import Chat, Direction, File, Message, Relation, Role, State
from hermarium.vault import View
from hermarium.vault.queries.messages import said_in
from hermarium.vault.queries.sessions import (
    BACKGROUND_CHANNELS,
    StoredSession,
    active_between,
    conversation_of,
    find_session,
    on_channel,
    recent_sessions,
)

RECENT = 50


class SessionSummary(Struct, kw_only=True):
    id: str
    bot: str
    channel: str
    title: str | None
    label: str | None
    parent: str | None
    relation: Relation | None
    gone: bool
    archived: bool
    merged: bool
    merged_into: str | None
    chat: Chat | None
    model: str | None
    started_at: datetime
    last_at: datetime
    message_count: int
    url: str


class ShownToolCall(Struct):
    name: str
    arguments: Any
    result: str | None
    failed: bool


class ShownFile(Struct):
    id: str
    name: str
    direction: Direction
    sha256: str | None
    size: int | None
    missing: str | None


class ShownMessage(Struct, kw_only=True):
    id: str
    role: Role
    kind: str | None
    text: str
    state: State
    gone: bool
    at: datetime
    sender: str | None
    reply_to: str | None
    recall: str | None
    context: str | None
    reasoning: str | None
    tool_calls: list[ShownToolCall]
    files: list[ShownFile]


class ShownSession(SessionSummary, kw_only=True):
    resume: str | None  # The command that resumes its conversation.
    messages: list[ShownMessage]


def moment(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def list_sessions(
    view: View,
    bot: str | None = None,
    *,
    everything: bool = False,
    since: date | None = None,
    until: date | None = None,
    channel: str | None = None,
) -> list[SessionSummary]:
    """`until` is the last day included. Naming a channel lists its sessions even if they ran in the background."""
    conditions = [on_channel(view, channel)] if channel else []
    if since or until:
        start, end = (
            days.start_of(since, view.zone) if since else None,
            days.end_of(until, view.zone) if until else None,
        )
        conditions.append(active_between(view, start, end))
    found = recent_sessions(
        view,
        *conditions,
        bot_id=bot_row_id(view, bot),
        background=everything or channel in BACKGROUND_CHANNELS,
        limit=None if everything or since or until else RECENT,
    )
    return [SessionSummary(**_summary(session)) for session in found]


def show_session(view: View, session_id: str, bot: str | None = None) -> ShownSession:
    """What was said in this session itself, without what it copied from its parent."""
    session = find_session(view, session_id, bot_row_id(view, bot))
    resume = command_for(view, conversation_of(view, session))
    return ShownSession(**_summary(session), resume=resume, messages=[shown(*each) for each in said_in(view, session)])


def shown(message: Message, files: Iterable[File]) -> ShownMessage:
    return ShownMessage(
        id=message.id,
        role=message.role,
        kind=message.kind,
        text=message.text,
        state=message.state,
        gone=message.gone,
        at=moment(message.at),
        sender=message.sender,
        reply_to=message.reply_to,
        recall=message.recall,
        context=message.context,
        reasoning=message.reasoning,
        tool_calls=[
            ShownToolCall(call.name, _parsed(call.arguments), call.result, call.failed) for call in message.tool_calls
        ],
        files=[ShownFile(file.id, file.name, file.direction, file.sha256, file.size, file.missing) for file in files],
    )


def _parsed(arguments: str) -> Any:
    return json_object(arguments) or ({} if arguments.strip() in ("", "{}") else arguments)


def _summary(session: StoredSession) -> dict[str, Any]:
    same = [name for name in SessionSummary.__struct_fields__ if name in StoredSession.__struct_fields__]
    return {name: getattr(session, name) for name in same} | {
        "started_at": moment(session.started_at),
        "last_at": moment(session.last_at),
        "message_count": session.messages + session.merged_messages,
        "url": links.session_page(session.bot, session.id),
    }
