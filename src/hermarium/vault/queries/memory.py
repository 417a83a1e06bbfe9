"""The versions of a bot's memory and skills, and the calls and messages that may explain them."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, select

from hermarium.model import MemoryVersion
from hermarium.vault.queries.activity import Sessions
from hermarium.vault.queries.sessions import lane_of
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups


class StoredCall(NamedTuple):
    session_id: int
    message: str
    position: int
    at: float
    tool: str
    arguments: str
    result: str | None


def versions_of(view: View, bot_id: int, *conditions: ColumnElement[bool]) -> list[MemoryVersion]:
    """Oldest first."""
    versions = view.memory_versions
    query = select(*versions.c["file", "at", "text"]).where(versions.c.bot_id == bot_id, *conditions)
    found = view.all(query.order_by(versions.c.at))
    texts = view.unpacker(row.text for row in found)
    return [MemoryVersion(file, at, texts.optional(text)) for file, at, text in found]


def version_times(view: View, bot_id: int) -> set[tuple[str, float]]:
    versions = view.memory_versions
    return {(file, at) for file, at in view.all(select(*versions.c["file", "at"]).where(versions.c.bot_id == bot_id))}


def latest_versions(view: View, bot_id: int) -> dict[str, MemoryVersion]:
    versions, later = view.memory_versions, view.memory_versions.alias()
    superseded = select(later.c.at).where(later.c.bot_id == bot_id, later.c.file == versions.c.file)
    return {
        each.file: each for each in versions_of(view, bot_id, ~superseded.where(later.c.at > versions.c.at).exists())
    }


def calls_of_tools(view: View, which: Sessions, tools: Collection[str]) -> list[StoredCall]:
    calls = view.tool_calls
    own = calls.c.session_id.in_(select(view.sessions.c.id).where(which.condition(view)))
    return _calls(view, own, calls.c.name.in_(tools), ~calls.c.failed)


def calls_between(view: View, bot_id: int, since: float, until: float) -> list[StoredCall]:
    messages = view.messages
    return _calls(view, messages.c.bot_id == bot_id, messages.c.at.between(since, until), ~view.tool_calls.c.failed)


def captured_replies(view: View, which: Sessions, purpose: str) -> Sequence[Any]:
    """The session, time and response part of each captured call."""
    calls = view.calls
    query = select(*calls.c["session_id", "at", "ended_at", "response"]).where(calls.c.purpose == purpose)
    own = calls.c.session_id.in_(select(view.sessions.c.id).where(which.condition(view)))
    return view.all(query.where(own, calls.c.response.is_not(None)))


def first_prompts(view: View, which: Sessions) -> Iterator[tuple[float, float, str]]:
    """The start and end of each chat, with the system prompt that it was first seen with."""
    sessions, prompts = view.sessions, view.prompts
    query = select(sessions.c.started_at, sessions.c.last_at, prompts.c.text).where(
        prompts.c.session_id == sessions.c.id
    )
    query = query.where(which.condition(view), lane_of(view.sessions) == "chat", prompts.c.kind == "system")
    for group in in_groups(view.all(query.where(prompts.c.first_row == 0).order_by(sessions.c.id)), 200):
        texts = view.unpacker(row.text for row in group)
        yield from ((started_at, last_at, texts.text(text)) for started_at, last_at, text in group)


def requests_in(view: View, session_ids: Iterable[int]) -> Iterator[Any]:
    """What people, and cron jobs, asked in the sessions, in order. Texts are left packed."""
    messages = view.messages
    query = select(*messages.c["session_id", "position", "uid", "role", "text", "details"])
    query = query.where((messages.c.role == "human") | (messages.c.kind == "cron"))
    for group in in_groups(session_ids):
        yield from view.all(
            query.where(messages.c.session_id.in_(group)).order_by(*messages.c["session_id", "position"])
        )


def _calls(view: View, *conditions: ColumnElement[bool]) -> list[StoredCall]:
    calls, messages = view.tool_calls, view.messages
    query = select(*messages.c["session_id", "uid", "position", "at"], *calls.c["name", "arguments", "result"])
    query = query.where(calls.c.message_id == messages.c.id, ~messages.c.repeated, *conditions)
    found = view.all(query.order_by(messages.c.position, calls.c.ordinal))
    texts = view.unpacker(packed for row in found for packed in row[-2:])
    return [StoredCall._make((*row[:-2], texts.text(row.arguments), texts.optional(row.result))) for row in found]
