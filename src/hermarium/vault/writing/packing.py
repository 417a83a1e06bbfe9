"""Turns records into column values. It needs no database, so it can run beside the previous write."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
from sqlalchemy import Table, Text

from hermarium.codec import dumps, plain
from hermarium.model import Batch, Derived, File, Message, RowLinks, Session, ToolCall, Usage
from hermarium.vault import schema
from hermarium.vault.index.chunks import Chunk, chunks_of, rank_of
from hermarium.vault.index.words import fold, sender_words
from hermarium.vault.storage.texts import Packer, in_blocks

ColumnMap = Mapping[str, Callable[[Any], Any]]  # For each column, how to get its value from a record.
Columns = dict[str, list[Any]]  # For each column, its value in every record.

USAGE_COLUMNS = Usage.__struct_fields__
DETAILS = ("finish_reason", "sender", "reply_to", "recall", "usage", "context")  # Stored as a list, so add at the end.

_encode_links = msgspec.msgpack.Encoder().encode
_details_of = attrgetter(*DETAILS)


class _Placed(NamedTuple):
    """A record that is known by its place in another."""

    owner: Any
    ordinal: int
    record: Any


def _named(names: str, **renamed: str) -> ColumnMap:
    return {name: attrgetter(path) for name, path in ({name: name for name in names.split()} | renamed).items()}


def _inside(path: str, names: Iterable[str], prefix: str = "") -> ColumnMap:
    """The fields of a record's part, which may be None."""
    part = attrgetter(path)

    def getter(name: str) -> Callable[[Any], Any]:
        return lambda record: getattr(part(record), name, None)

    return {prefix + name: getter(name) for name in names}


def _details(message: Message) -> str | None:
    details = list(_details_of(message))
    while details and details[-1] is None:
        details.pop()
    return dumps(details) if details else None


# `session_id` and `message_id` hold public ids here. The writer exchanges them for row ids.
_SESSIONS: ColumnMap = {
    **_named("channel title cwd model end_reason started_at ended_at archived merged repeats gone fields", uid="id"),
    **_named("copies_from read_at", seen_parent="parent", seen_relation="relation"),
    **_inside("chat", ("id", "name", "kind", "thread"), "chat_"),
    "hints": lambda session: None if session.hints == "{}" else session.hints,
}
_USAGE = {**_named("", session_id="owner.id"), **_inside("record", USAGE_COLUMNS)}
_CHARGES = {
    **_named("ordinal", session_id="record.session", row="record.row", at="record.at"),
    **_inside("record.usage", USAGE_COLUMNS),
}
_PROMPTS = _named("kind first_row text", session_id="session")
_ROWS = _named("number digest key role status at content fields identity inherited forgotten", session_id="session")
_OBSERVATIONS = _named("next_row digest key status at gone", session_id="session")
_LINKS: ColumnMap = {
    **_named("number at opens undone", session_id="session"),
    "links": lambda row: _encode_links(row.links),
}
_MESSAGES: ColumnMap = {
    **_named("position role state kind at gone compacted repeated captured text reasoning"),
    **_named("", uid="id", session_id="session"),
    "details": _details,
}
_TOOL_CALLS: ColumnMap = {
    **_named("ordinal", message_id="owner.id", session_id="owner.session", at="owner.at", call_id="record.id"),
    **{name: attrgetter(f"record.{name}") for name in ToolCall.__struct_fields__ if name != "id"},
}
_FILES = _named(
    "name direction media_type path at size message sha256 missing withheld", uid="id", session_id="session"
)
_PARTS = _named("parent text", uid="id", session_id="session")
_CALLS = {
    **_named("purpose at ended_at failed details response", uid="id", session_id="session"),
    **_inside("usage", USAGE_COLUMNS),
}


class Searchable(NamedTuple):
    owner: str  # The public id of a session, message or file.
    session: str | None
    rank: int
    values: tuple[Any, ...]  # start, tool_call, kind, at
    folded: str
    hints: tuple[int, str | None]  # For ranking: the text's length, and its sender.


class PackedBatch:
    def __init__(self, batch: Batch, derived: Derived | None = None) -> None:
        packer, derived = Packer(), derived or Derived()
        described = [each.session for each in derived.sessions]
        used = {session.id: session for session in (*batch.sessions, *described) if session.usage}.values()
        charges = [_Placed(each, *charge) for each in derived.sessions for charge in enumerate(each.charges)]
        self.sessions = _columns(packer, schema.sessions, _SESSIONS, batch.sessions)
        self.usage = _columns(packer, schema.usage, _USAGE, _parts_of(used, "usage"))
        self.charges = _columns(packer, schema.charges, _CHARGES, charges)
        self.prompts = _columns(packer, schema.prompts, _PROMPTS, batch.prompts)
        self.rows = _columns(packer, schema.rows, _ROWS, batch.rows)
        self.observations = _columns(packer, schema.observations, _OBSERVATIONS, batch.observations)
        self.links = _columns(packer, schema.links, _LINKS, derived.links)
        self.messages, self.tool_calls = message_columns(packer, batch.messages)
        self.files = _columns(packer, schema.files, _FILES, batch.files)
        self.parts = _columns(packer, schema.parts, _PARTS, batch.parts)
        self.calls = _columns(packer, schema.calls, _CALLS, batch.calls)
        compressor = ThreadPoolExecutor(1, "compressor")  # Compressing leaves the interpreter to the other threads.
        self.texts = compressor.submit(in_blocks, packer.long_texts)
        compressor.shutdown(wait=False)
        self.message_marks, self.derived = batch.message_marks, msgspec.structs.replace(derived, links=[])
        self.titles = searchable_titles(batch.sessions)
        self.message_chunks = searchable_messages(batch.messages)
        self.file_names = searchable_files(batch.files)


def message_columns(packer: Packer, messages: Sequence[Message]) -> tuple[Columns, Columns]:
    """The messages' columns, and those of their tool calls."""
    calls = _parts_of(messages, "tool_calls")
    return _columns(packer, schema.messages, _MESSAGES, messages), _columns(
        packer, schema.tool_calls, _TOOL_CALLS, calls
    )


def blank_fields(row: RowLinks) -> bytes:
    """What is left in `fields` of a row that was forgotten."""
    return Packer.inline(dumps(row.own))


def _parts_of(owners: Iterable[Any], name: str) -> list[_Placed]:
    return [_Placed(owner, ordinal, part) for owner in owners for ordinal, part in enumerate(getattr(owner, name))]


def _columns(packer: Packer, table: Table, column_map: ColumnMap, records: Sequence[Any]) -> Columns:
    columns = {}
    for name, getter in column_map.items():
        values, kind = list(map(getter, records)), table.c[name].type
        if isinstance(kind, schema.Packed):
            values = list(map(packer.pack, values))
        elif isinstance(kind, Text) and not "".join(filter(None, values)).isprintable():
            values = [value and plain(value) for value in values]  # PostgreSQL refuses NUL and lone surrogates.
        columns[name] = values
    return columns


def searchable_titles(sessions: Iterable[Session]) -> list[Searchable]:
    return [
        searchable_chunk(session.id, session.id, session.started_at, Chunk("title", None, 0, session.title))
        for session in sessions
        if session.title
    ]


def searchable_messages(messages: Iterable[Message]) -> list[Searchable]:
    return [searchable_chunk(each.id, each.session, each.at, chunk) for each in messages for chunk in chunks_of(each)]


def searchable_files(files: Iterable[File]) -> list[Searchable]:
    shareable = (file for file in files if not file.withheld)
    return [searchable_chunk(file.id, file.session, file.at, Chunk("file", None, 0, file.name)) for file in shareable]


def searchable_chunk(owner: str, session: str | None, at: float, chunk: Chunk) -> Searchable:
    kind, tool_call, start, text, sender = chunk
    folded = fold(text) + sender_words(sender) if sender else fold(text)
    hints = len(folded), sender and plain(sender)
    return Searchable(owner, session, rank_of(kind, at), (start, tool_call, kind, at), folded, hints)
