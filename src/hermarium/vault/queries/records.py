"""Turns stored rows back into the records that were written."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain
from typing import Any

from sqlalchemy import ColumnElement, select

from hermarium.codec import loads
from hermarium.model import Call, Chat, File, Message, Part, Prompt, Session, ToolCall, Usage
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups
from hermarium.vault.writing.packing import DETAILS, USAGE_COLUMNS

_AS_STORED = ("position", "role", "kind", "at", "state", "gone", "compacted", "repeated", "captured")


def chat_of(session: Any) -> Chat | None:
    return Chat(session.chat_id, session.chat_name, session.chat_kind, session.chat_thread) if session.chat_id else None


def usage_of(row: Any) -> Usage | None:
    return None if row.model is None else Usage(**{name: getattr(row, name) for name in USAGE_COLUMNS})


def sessions_where(view: View, *conditions: ColumnElement[bool]) -> list[Session]:
    """The kept records, whose parents are those that their readers saw."""
    found = view.all(select(view.sessions).where(*conditions).order_by(view.sessions.c.id))
    texts, usage = (
        view.unpacker(packed for row in found for packed in (row.fields, row.hints)),
        defaultdict[int, list[Usage]](list),
    )
    for group in in_groups(row.id for row in found):
        for row in view.all(select(view.usage).where(view.usage.c.session_id.in_(group))):
            usage[row.session_id].append(usage_of(row) or Usage())
    plain_fields = "channel started_at ended_at end_reason title copies_from cwd model archived merged repeats gone"
    return [
        Session(
            id=row.uid,
            chat=chat_of(row),
            usage=usage[row.id],
            fields=texts.text(row.fields),
            hints=texts.text(row.hints) or "{}",
            read_at=row.read_at,
            parent=row.seen_parent,
            relation=row.seen_relation,
            **{name: getattr(row, name) for name in plain_fields.split()},
        )
        for row in found
    ]


def messages_with_ids(view: View, ids: Sequence[int], *, with_tools: bool = True) -> list[Message]:
    """In the order of `ids`, which are the vault's row ids."""
    by_id: dict[int, Message] = {}
    messages, sessions, tool_calls = view.messages, view.sessions, view.tool_calls
    stored = select(*messages.c["id", "text", "reasoning", "details", "uid"], sessions.c.uid, *messages.c[_AS_STORED])
    stored = stored.join(sessions, sessions.c.id == messages.c.session_id)
    in_order = select(*tool_calls.c["message_id", "arguments", "result", "call_id", "name", "failed"])
    in_order = in_order.order_by(tool_calls.c.message_id, tool_calls.c.ordinal)
    for group in in_groups(ids):
        found = view.all(stored.where(messages.c.id.in_(group)))
        calls = view.all(in_order.where(tool_calls.c.message_id.in_(group))) if with_tools else []
        texts = view.unpacker(chain(*(row[1:4] for row in found), *(call[1:3] for call in calls)))
        for row_id, text, reasoning, details, uid, session, *same in found:
            fields = dict(zip((*_AS_STORED, *DETAILS), chain(same, loads(texts.text(details) or "[]")), strict=False))
            if (usage := fields.get("usage")) is not None:
                fields["usage"] = Usage(**usage)
            by_id[row_id] = Message(
                id=uid, session=session, text=texts.text(text), reasoning=texts.optional(reasoning), **fields
            )
        for message_id, arguments, result, call_id, name, failed in calls:
            call = ToolCall(call_id, name, texts.text(arguments), texts.optional(result), failed)
            by_id[message_id].tool_calls.append(call)
    return [by_id[row_id] for row_id in ids if row_id in by_id]


def message_ids(view: View, *conditions: ColumnElement[bool]) -> list[int]:
    messages = view.messages
    return view.values(select(messages.c.id).where(*conditions).order_by(messages.c.position, messages.c.uid))


def files_where(view: View, *conditions: ColumnElement[bool]) -> list[File]:
    files, sessions = view.files, view.sessions
    query = select(files, sessions.c.uid.label("session")).outerjoin(sessions, sessions.c.id == files.c.session_id)
    return [file_of(row) for row in view.all(query.where(*conditions).order_by(files.c.at, files.c.id))]


def file_of(row: Any) -> File:
    return File(id=row.uid, **{name: getattr(row, name) for name in File.__struct_fields__ if name != "id"})


def prompts_of(view: View, session_id: int, session: str, *conditions: ColumnElement[bool]) -> list[Prompt]:
    prompts = view.prompts
    query = select(prompts).where(prompts.c.session_id == session_id, *conditions)
    found = view.all(query.order_by(prompts.c.first_row, prompts.c.seq))
    texts = view.unpacker(row.text for row in found)
    return [Prompt(session, row.kind, texts.text(row.text), row.first_row) for row in found]


def parts_of(view: View, session_id: int, session: str, *conditions: ColumnElement[bool]) -> list[Part]:
    found = view.all(select(view.parts).where(view.parts.c.session_id == session_id, *conditions))
    texts = view.unpacker(row.text for row in found)
    return [Part(session, row.uid, row.parent, texts.text(row.text)) for row in found]


def calls_of(view: View, session_id: int, session: str, *conditions: ColumnElement[bool]) -> list[Call]:
    calls = view.calls
    found = view.all(
        select(calls).where(calls.c.session_id == session_id, *conditions).order_by(calls.c.at, calls.c.uid)
    )
    texts = view.unpacker(packed for row in found for packed in (row.details, row.response))
    return [
        Call(
            id=row.uid,
            session=session,
            at=row.at,
            ended_at=row.ended_at,
            purpose=row.purpose,
            usage=usage_of(row),
            failed=row.failed,
            details=texts.text(row.details),
            response=texts.optional(row.response),
        )
        for row in found
    ]


def latest_words_of_people(view: View, bot_id: int, limit: int) -> list[str]:
    messages = view.messages
    said = select(messages.c.text).where(messages.c.bot_id == bot_id, messages.c.role == "human")
    found = view.values(said.order_by(messages.c.at.desc()).limit(limit))
    return list(map(view.unpacker(found).text, found))
