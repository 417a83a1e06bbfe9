"""Keeps a harness's JSON record as a row, and gets the record back."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any

from hermarium.codec import dumps, loads, plain
from hermarium.harnesses import inline
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.parsing import UNREADABLE_ROLE, ParsedRow, ToolResult, said
from hermarium.harnesses.source import SourceRow
from hermarium.model import Message, Row, Session, ToolCall

COMMAND = "command"  # The kind of notice for what the user told the harness itself.
BRIEF = "brief"
_TEXT_BLOCKS = (None, "text", "input_text", "output_text")

Place = tuple[Record, str]  # An object inside a record, and one of its keys.
TextPlaces = Callable[[Record], Iterable[Place]]  # Where a harness's record may hold its text.


def text_places(holder: Record, key: str) -> Iterator[Place]:
    """The places of the text under `key`, which is a string or a list of blocks."""
    if not isinstance(holder.get(key), list):
        yield holder, key
    for block in blocks_of(holder.get(key)):
        if block.get("type") == "tool_result":
            yield from text_places(block, "content")
        elif block.get("type") in _TEXT_BLOCKS:
            yield block, "text"


def row_of(key: str, at: float, role: str, record: Record, places: TextPlaces | None = None) -> SourceRow:
    """A record's one piece of text moves to the row's content, so that it is stored once with its message."""
    content = None
    match list(places(record)) if places else []:
        case [(holder, name)] if text_of(holder.get(name)):
            content = holder.pop(name)
    row = SourceRow(key=key, at=at, role=role, content=content, fields=dumps(record))
    if "base64" in row.fields or '"mimeType"' in row.fields:
        row.blobs, row.fields = inline.take_from(record), dumps(record)
    return row


def record_of(row: Row, places: TextPlaces) -> Record:
    """The record that `row_of` was given, but for its inline files."""
    record: Record = loads(row.fields)
    if row.content is not None:
        holder, name = next(((holder, name) for holder, name in places(record) if name not in holder), ({}, ""))
        holder[name] = row.content
    return record


def parsed(row: Row, record: Record, messages: Sequence[Message] = (), results: Sequence[ToolResult] = ()) -> ParsedRow:
    """The record's inline files go with its first result, or else with its last message."""
    found = ParsedRow(said(*messages), results)
    if (messages or results) and inline.MARK in row.fields:
        inbound = not results and messages[-1].role != "bot"
        carrier = results[0] if results else found.says[-1]
        carrier.attachments = inline.named_in(record, "inbound" if inbound else "outbound")
    return found


def unread_in(record: Record, roles: Collection[str], types: Collection[str]) -> str | None:
    """The flaw of a message whose blocks would be dropped or misread for want of a known role or type."""
    for block in blocks_of(record.get("content")):
        if (role := record.get("role")) not in roles:
            return f"has the unknown role {role!r}" if role else "is a message without a role"
        if not (kind := block.get("type")):
            return "has a part without a type"
        if kind not in types and text_of(block.get("text")):
            return f"has text in a part of the unknown type {kind!r}"
    return None


def as_briefs(found: ParsedRow, row: Row, session: Session) -> ParsedRow:
    """What a subagent is asked comes from its parent, and not from a person. What it inherited stays as it was."""
    if session.relation == "subagent" or session.channel == "subagent":
        for each in found.says:
            if each.message.role == "human" and not row.inherited:
                each.message.role, each.message.kind = "notice", BRIEF
    return found


def unreadable(key: str, at: float, stored: str | bytes, flaw: str) -> SourceRow:
    content = stored.decode("utf-8", "backslashreplace") if isinstance(stored, bytes) else stored
    return SourceRow(key=key, at=at, role=UNREADABLE_ROLE, content=content.rstrip("\r\n"), flaw=flaw)


def pieces_in(value: object) -> list[str]:
    """The text of a string or of each block in a list."""
    if isinstance(value, list):
        return [
            piece for block in value for piece in pieces_in(block.get("text") if isinstance(block, dict) else block)
        ]
    return [value] if value and isinstance(value, str) else []


def text_in(value: object) -> str:
    return dumps(value) if value and isinstance(value, dict) else "\n".join(pieces_in(value))


def notice(kind: str, text: str, at: float) -> Message:
    return Message(role="notice", kind=kind, text=text, at=at)


def call_of(call_id: object, name: object, arguments: object) -> ToolCall:
    encoded = arguments if isinstance(arguments, str) else dumps({} if arguments is None else arguments)
    return ToolCall(id_of(call_id), id_of(name) or "unknown", encoded)


def id_of(value: object) -> str:
    return "" if value is None else plain(str(value))[:400]


def text_of(value: object) -> str | None:
    return value if value and isinstance(value, str) else None


def object_of(value: object) -> Record:
    return value if isinstance(value, dict) else {}


def blocks_of(value: Any) -> list[Record]:
    return [block for block in value if isinstance(block, dict)] if isinstance(value, list) else []


def joined(pieces: Iterable[str | None]) -> str:
    return "\n\n".join(filter(None, pieces))


def terminal_session(
    session_id: str, started_at: float, parent: str | None = None, *, subagent: bool = False
) -> Session:
    session = Session(id=session_id, channel="subagent" if subagent else "cli", started_at=started_at)
    if parent and parent != session_id:
        session.parent, session.relation = parent, "subagent" if subagent else "branch"
    return session


class Keys:
    """For records with no lasting id: each one's turn among those of its time."""

    def __init__(self) -> None:
        self._taken: Counter[float] = Counter()

    def next(self, at: float) -> str:
        self._taken[at] += 1
        return str(self._taken[at])
