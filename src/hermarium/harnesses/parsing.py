"""What a harness's parser gives to the derivation. A parser sees kept rows and records, and never a source."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, ClassVar

import msgspec
from msgspec import Struct

from hermarium.codec import dumps, loads
from hermarium.harnesses.source import Attachment
from hermarium.model import Message, Relation, Row, Session, ToolCall, Usage
from hermarium.settings import Settings

# What parsing a record raises when its fields have other types than its harness gives them.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError)
UNREADABLE_ROLE = "unreadable"  # Of a row that holds a record which its reader could not make out.

ReadDocument = Callable[[str], str | None]  # The text of a kept file, by the path that a message names.


class ParsedMessage(Struct, gc=False):
    message: Message
    identity: str | None = None  # The text that a copy of the row would repeat, if not the message's own.
    attachments: Sequence[Attachment] = ()
    aside: bool = False  # Carried by the row beside its main message, and so a copy when that is.


class ToolResult(Struct, gc=False):
    call_id: str
    text: str
    failed: bool = False
    attachments: Sequence[Attachment] = ()
    call_uid: str | None = None  # The harness's own id for the call, where a provider may repeat `call_id`.

    def answer(self, calls: Iterable[ToolCall]) -> bool:
        """Give the result to the first of the calls that waits for it, and say whether one did."""
        for call in calls:
            if call.id == self.call_id and call.result is None:
                call.result, call.failed = self.text, self.failed
                return True
        return False


class ParsedRow(Struct, gc=False):
    says: Sequence[ParsedMessage] = ()
    results: Sequence[ToolResult] = ()
    extends: bool = False  # `says` goes on with the message before it: one reply that spans several rows.
    uid: str | None = None  # The harness's id for the message, which its copies keep.
    absorbed: Sequence[str] = ()  # The uids of the rows that were joined into this one.
    call_uids: dict[str, str] | None = None  # By call id.
    spent: Usage | None = None  # What a model call used. Of rows with one `spent_id`, the last counts.
    consulted: Sequence[Usage] = ()  # What other models used within that call, such as an advisor.
    spent_id: str | None = None
    spent_at: float | None = None
    flaw: str | None = None  # What was odd about the row.


class ParserState(Struct):
    """All that a parser carries from row to row."""


class Parser(ABC):
    """Parses one session's rows, in order."""

    VERSION: ClassVar[int] = 1  # Raise it with any change to what a row means. Every session is then derived again.
    replays: ClassVar[bool] = False  # Whether the harness copies a session's rows within that session, unannounced.
    needs_options: ClassVar[bool] = False

    def __init__(self, session: Session, options: str | None, documents: ReadDocument) -> None:
        self.session, self.options, self.documents = session, options, documents
        self.state: Any = self.begin()

    def begin(self) -> ParserState:
        """Take in the session's record, and give the state before its first row."""
        return ParserState()

    @abstractmethod
    def parse(self, row: Row, following: Row | None) -> ParsedRow:
        """May raise any of MISSHAPEN."""

    def describe(self) -> Session:
        """The session's record, with what the rows so far say of it."""
        return self.session

    def saved_state(self) -> str:
        return dumps(self.state)

    def restore_state(self, saved: str) -> None:
        self.state = msgspec.convert(loads(saved), type(self.state))

    @classmethod
    def options_in(cls, settings: Settings, profile: str) -> str | None:
        """The settings that change what a bot's rows mean."""
        return None

    @classmethod
    def relation_to(cls, session: Session, parent: Session) -> Relation | None:
        return session.relation

    @classmethod
    def quote_in(cls, row: Row) -> str | None:
        """What the row repeats of the message that it replies to."""
        return None

    @classmethod
    def file_key(cls, path: str) -> str:
        """The same for every spelling of one file's path."""
        return path


def said(*messages: Message) -> list[ParsedMessage]:
    return [ParsedMessage(message) for message in messages]
