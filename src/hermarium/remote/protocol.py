"""What goes over `POST /api/bots/history`."""

from typing import Annotated, Final, Literal

from msgspec import Meta, Struct, field

from hermarium.model import (
    Batch,
    Bot,
    Chat,
    Direction,
    HomeRecords,
    Id,
    Link,
    Problem,
    Row,
    Sha256,
    Time,
    Tombstone,
    Whole,
)

PATH = "/api/bots/history"
VERSION: Final = 2  # Version 1 sent rows with their links and fates, and the messages made of them.
LARGEST_BODY = 64 << 20
LARGEST_BLOB = 4 << 30
MOST_RECORDS = 100_000
MOST_VALUES = 2_500_000  # In one body. Each takes far more memory than its few bytes of JSON.


class EventFile(Struct, forbid_unknown_fields=True):
    name: str
    sha256: Sha256
    media_type: str | None = None


class Event(Struct, kw_only=True, forbid_unknown_fields=True):
    """A message as a gateway saw it. Sending the same session and id again replaces it."""

    id: Id
    session: Id
    direction: Direction
    at: Time
    text: str = ""
    channel: Id = "gateway"
    chat: Chat | None = None
    sender: str | None = None
    files: list[EventFile] = []


class Merge(Struct, array_like=True):
    session: Id
    into_bot: Id  # Its key.
    into_session: Id


class DeliveredRow(Row, kw_only=True, gc=False):
    """A row, with the fields that only version 1 has."""

    status: Literal["live", "compacted", "undone", "superseded"] = "live"  # type: ignore[assignment]
    gone: bool = False
    opens: bool = False
    links: list[Link] = field(default_factory=list)


class Records(Batch, kw_only=True):
    rows: list[DeliveredRow] = field(default_factory=list)  # type: ignore[assignment]


class Delivery(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """One bot's records, written all or not at all. Every blob that they name must have been uploaded."""

    version: Literal[1, 2]
    bot: Bot
    records: Records = field(default_factory=Records)
    home: HomeRecords | None = None
    events: list[Event] = []
    tombstones: list[Tombstone] = []
    merges: list[Merge] | None = None  # All that the sender knows of.
    problems: list[Problem] | None = None  # In place of those that the server has.
    cursor: Id | None = None  # Kept for the sender, which resumes from it.


class Receipt(Struct):
    bot: str
    sessions: int = 0
    messages: int = 0
    files: int = 0


class ServerState(Struct):
    version: int
    cursors: dict[str, str | None]  # By bot key.
    forgotten: list[str] = []  # The keys of the bots that the server's owner had forgotten.


class Introduced(Struct):
    bot: Bot
    first_rows: list[tuple[str, Whole]]  # Each session's id, and the digest of its first row.


class Introduction(Struct):
    """All of a machine's bots, so that the server can tell which of them it has under other keys."""

    machine: Id
    bots: list[Introduced]


Hashes = Annotated[list[Sha256], Meta(max_length=MOST_RECORDS)]
