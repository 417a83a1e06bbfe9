"""Turns records into column values. It needs no database, so it can run beside the previous write.

A record's field goes to the column of the same name, unless a function here says otherwise.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import Table, Text

from hermarium.codec import dumps, plain
from hermarium.model import (
    Batch,
    Call,
    Charge,
    Chat,
    Derived,
    File,
    Message,
    Observation,
    Part,
    Prompt,
    Row,
    RowLinks,
    Session,
    ToolCall,
    Usage,
)
from hermarium.vault import schema
from hermarium.vault.columns import Columns, columns_of
from hermarium.vault.index.searchable import searchable_files, searchable_messages, searchable_titles
from hermarium.vault.storage.texts import Packer, in_blocks

USAGE_COLUMNS = Usage.__struct_fields__
DETAILS = ("finish_reason", "sender", "reply_to", "recall", "usage", "context")  # Stored as a list, so add at the end.

_encode_links = msgspec.msgpack.Encoder().encode


class PackedBatch:
    """`session_id` and `message_id` hold public ids here. The writer exchanges them for row ids."""

    def __init__(self, batch: Batch, derived: Derived | None = None) -> None:
        packer, derived = Packer(), derived or Derived()
        described = [each.session for each in derived.sessions]
        used = {session.id: session for session in (*batch.sessions, *described) if session.usage}.values()
        self.sessions = _packed(packer, schema.sessions, _sessions(batch.sessions))
        self.usage = _packed(packer, schema.usage, _usage(list(used)))
        self.charges = _packed(packer, schema.charges, _charges([each.charges for each in derived.sessions]))
        self.prompts = _packed(packer, schema.prompts, _in_session(Prompt, batch.prompts))
        self.rows = _packed(packer, schema.rows, _in_session(Row, batch.rows))
        self.observations = _packed(packer, schema.observations, _in_session(Observation, batch.observations))
        self.links = _links(derived.links)
        self.messages, self.tool_calls = message_columns(packer, batch.messages)
        self.files = _packed(packer, schema.files, _in_session(File, batch.files))
        self.parts = _packed(packer, schema.parts, _in_session(Part, batch.parts))
        self.calls = _packed(packer, schema.calls, _with_usage(_in_session(Call, batch.calls)))
        compressor = ThreadPoolExecutor(1, "compressor")  # Compressing leaves the interpreter to the other threads.
        self.texts = compressor.submit(in_blocks, packer.long_texts)
        compressor.shutdown(wait=False)
        self.message_marks, self.derived = batch.message_marks, msgspec.structs.replace(derived, links=[])
        self.titles = searchable_titles(batch.sessions)
        self.message_chunks = searchable_messages(batch.messages)
        self.file_names = searchable_files(batch.files)


def message_columns(packer: Packer, messages: Sequence[Message]) -> tuple[Columns, Columns]:
    """The messages' columns, and those of their tool calls."""
    columns = _in_session(Message, messages)
    columns["details"] = list(map(_details, zip(*map(columns.pop, DETAILS), strict=True)))
    calls = _calls_of(columns.pop("tool_calls"), columns)
    return _packed(packer, schema.messages, columns), _packed(packer, schema.tool_calls, calls)


def blank_fields(row: RowLinks) -> bytes:
    """What is left in `fields` of a row that was forgotten."""
    return Packer.inline(dumps(row.own))


def _packed(packer: Packer, table: Table, columns: Columns) -> Columns:
    for name, values in columns.items():
        kind = table.c[name].type
        if isinstance(kind, schema.Packed):
            columns[name] = list(map(packer.pack, values))
        elif isinstance(kind, Text) and ("\0" in (joined := "".join(filter(None, values))) or not joined.isascii()):
            columns[name] = [value and plain(value) for value in values]  # PostgreSQL refuses NUL and lone surrogates.
    return columns


def _renamed(columns: Columns, **names: str) -> Columns:
    return {names.get(name, name): values for name, values in columns.items()}


def _in_session[T: Struct](kind: type[T], records: Iterable[T]) -> Columns:
    return _renamed(columns_of(kind, records), id="uid", session="session_id")


def _optional[T: Struct](kind: type[T], records: Sequence[T | None], prefix: str = "") -> Columns:
    return {prefix + name: [getattr(each, name, None) for each in records] for name in kind.__struct_fields__}


def _with_usage(columns: Columns) -> Columns:
    usage = columns.pop("usage")
    return columns | _optional(Usage, usage)


def _ordinals(groups: Iterable[Sequence[object]]) -> list[int]:
    return list(chain.from_iterable(map(range, map(len, groups))))


def _for_each(groups: Iterable[Sequence[object]], values: Iterable[Any]) -> list[Any]:
    """Each group's value, once for every member."""
    return list(chain.from_iterable(map(repeat, values, map(len, groups), strict=True)))


def _sessions(sessions: Sequence[Session]) -> Columns:
    columns = _renamed(columns_of(Session, sessions), id="uid", parent="seen_parent", relation="seen_relation")
    del columns["usage"]
    columns["hints"] = [None if hints == "{}" else hints for hints in columns["hints"]]
    chats = columns.pop("chat")
    return columns | _optional(Chat, chats, "chat_")


def _usage(sessions: Sequence[Session]) -> Columns:
    totals = [session.usage for session in sessions]
    owners = _for_each(totals, (session.id for session in sessions))
    return columns_of(Usage, chain.from_iterable(totals)) | {"session_id": owners}


def _charges(by_session: Sequence[Sequence[Charge]]) -> Columns:
    return _with_usage(_in_session(Charge, chain.from_iterable(by_session))) | {"ordinal": _ordinals(by_session)}


def _links(rows: Sequence[RowLinks]) -> Columns:
    columns = _in_session(RowLinks, rows)
    return columns | {"links": list(map(_encode_links, columns["links"]))}


def _calls_of(by_message: Sequence[Sequence[ToolCall]], messages: Columns) -> Columns:
    calls = _renamed(columns_of(ToolCall, chain.from_iterable(by_message)), id="call_id")
    owners: Columns = {name: _for_each(by_message, messages[name]) for name in ("uid", "session_id", "at")}
    return calls | _renamed(owners, uid="message_id") | {"ordinal": _ordinals(by_message)}


def _details(values: tuple[object, ...]) -> str | None:
    details = list(values)
    while details and details[-1] is None:
        details.pop()
    return dumps(details) if details else None
