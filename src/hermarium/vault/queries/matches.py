"""Fetches the text that a chunk stands for, and says where it is from."""

from collections.abc import Sequence
from functools import cache, lru_cache
from operator import attrgetter
from typing import Any

from msgspec import Struct
from sqlalchemy import FromClause, Select, select

from hermarium.model import ToolCall
from hermarium.vault.index.chunks import EXTRA_TIER, tier_of, tool_text
from hermarium.vault.queries.labels import label_from, request_column
from hermarium.vault.scope import View
from hermarium.vault.sql import Among


class Match(Struct, kw_only=True):
    bot: str
    kind: str
    at: float
    text: str  # All of it. The chunk begins at `start`.
    start: int
    session: str | None
    title: str | None  # Or, lacking one, the session's label.
    channel: str | None
    message: str | None
    sender: str | None
    state: str | None
    tool: str | None
    file: str | None
    name: str | None  # An extra text's.
    page: str | None


_AS_STORED = [name for name in Match.__struct_fields__ if name not in ("text", "title", "message")]
_stored = attrgetter(*_AS_STORED)


def matches_of(view: View, chunk_ids: Sequence[int]) -> dict[int, Match]:
    query = _query(view.chunks, view.bots, view.sessions, view.messages, view.tool_calls, view.files, view.extra_texts)
    rows = view.all(query, {"ids": chunk_ids}) if chunk_ids else []
    texts = view.unpacker(packed for row in rows for packed in (*_packed(row), row.request))
    matches, label = {}, cache(label_from)
    for row in rows:
        text: str | None
        if row.kind == "tool":
            text = tool_text(ToolCall("", row.tool, texts.text(row.arguments), texts.optional(row.result)))
        elif row.kind in ("title", "file"):
            text = row.title if row.kind == "title" else row.file_name
        else:
            text = texts.optional(*_packed(row))
        if text is not None:  # A file may have been withheld since it was indexed.
            title = row.title or label(texts.text(row.request), row.cwd)
            same = dict(zip(_AS_STORED, _stored(row), strict=True))
            matches[row.id] = Match(text=text, title=title, message=row.message or row.carrier, **same)
    return matches


def _packed(row: Any) -> tuple[bytes | None, ...]:
    if row.kind == "tool":
        return row.arguments, row.result
    return (row.extra if tier_of(row.id) >= EXTRA_TIER else row.text,)


@lru_cache(maxsize=16)
def _query(*tables: FromClause) -> Select[Any]:
    chunks, bots, sessions, messages, tool_calls, files, extras = tables
    its_call = (tool_calls.c.message_id == messages.c.id) & (tool_calls.c.ordinal == chunks.c.tool_call)
    return (
        select(chunks, bots.c.alias.label("bot"), sessions.c.uid.label("session"), sessions.c.title, sessions.c.channel)
        .add_columns(sessions.c.cwd, request_column(sessions, messages))
        .add_columns(messages.c.uid.label("message"), messages.c.state, messages.c.text)
        .add_columns(tool_calls.c.name.label("tool"), tool_calls.c.arguments, tool_calls.c.result)
        .add_columns(files.c.uid.label("file"), files.c.name.label("file_name"), files.c.message.label("carrier"))
        .add_columns(extras.c.name, extras.c.page, extras.c.text.label("extra"))
        .select_from(chunks)
        .join(bots, bots.c.id == chunks.c.bot_id)
        .outerjoin(sessions, sessions.c.id == chunks.c.session_id)
        .outerjoin(messages, messages.c.id == chunks.c.owner_id)
        .outerjoin(tool_calls, its_call)
        .outerjoin(files, files.c.id == chunks.c.owner_id)
        .outerjoin(extras, (extras.c.owner_id == chunks.c.owner_id) & (extras.c.kind == chunks.c.kind))
        .where(Among(chunks.c.id, "ids"))
    )
