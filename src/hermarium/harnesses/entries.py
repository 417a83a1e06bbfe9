"""Turns a harness's JSON record into a row and what it says."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from hermarium.codec import dumps, plain
from hermarium.harnesses import inline
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.source import ParsedMessage, ParsedRow, ToolResult
from hermarium.model import Message, Row, Session, ToolCall

# What reading a record raises when its fields have other types than its harness gives them.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
COMMAND = "command"  # The kind of notice for what the user told the harness itself.


class Texts:
    """Gathers a record's text. Where that is one piece, it moves to the row's content, and is stored once."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._place: tuple[Record, str] = ({}, "")

    def take(self, holder: Record, key: str) -> str:
        """The text under `key`, which is a string or a list of blocks."""
        value = holder.get(key)
        if isinstance(value, list):
            blocks = (block if isinstance(block, dict) else {"text": block} for block in value)
            return "\n".join(filter(None, [self.take(block, "text") for block in blocks]))
        if value and isinstance(value, str):
            self.pieces.append(value)
            self._place = holder, key
            return value
        return dumps(value) if value and isinstance(value, dict) else ""

    def lift(self) -> str | None:
        holder, key = self._place
        return holder.pop(key, None) if len(self.pieces) == 1 else None


def entry_of(
    key: str,
    at: float,
    role: str,
    record: Record,
    texts: Texts | None = None,
    messages: Sequence[Message] = (),
    results: Sequence[ToolResult] = (),
) -> ParsedRow:
    content = texts.lift() if texts else None
    row = Row(key=key, at=at, role=role, content=content, fields=dumps(record))
    entry = ParsedRow(row, [ParsedMessage(message) for message in messages], list(results))
    if (messages or results) and ("base64" in row.fields or '"mimeType"' in row.fields):
        files = inline.take_from(record, "inbound" if role == "user" else "outbound")
        (entry.results[0].attachments if results else entry.says[-1].attachments).extend(files)
        row.fields = dumps(record)
    return entry


def unreadable(key: str, at: float, stored: str | bytes, flaw: str) -> ParsedRow:
    content = stored.decode("utf-8", "backslashreplace") if isinstance(stored, bytes) else stored
    return ParsedRow(Row(key=key, at=at, role="unreadable", content=content.rstrip("\r\n")), flaw=flaw)


def misshapen(error: Exception) -> str:
    return f"has an unexpected shape ({type(error).__name__}: {error})"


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
