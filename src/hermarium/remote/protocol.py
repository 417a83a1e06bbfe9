"""What goes over `POST /api/bots/history`."""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from hermarium.model import Batch, Bot, Chat, Direction, Id, Problem, Sha256, Time, Tombstone

PATH = "/api/bots/history"
VERSION = 1
LARGEST_BODY = 64 << 20
LARGEST_BLOB = 4 << 30
MOST_RECORDS = 100_000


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


class Delivery(Struct, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """One bot's records, written all or not at all. Every blob that they name must have been uploaded."""

    version: Literal[1]
    bot: Bot
    records: Batch = field(default_factory=Batch)
    events: list[Event] = []
    tombstones: list[Tombstone] = []
    merges: list[Merge] | None = None  # All of the bot's, in place of those that the server has.
    problems: list[Problem] | None = None  # Likewise.
    cursor: Id | None = None  # Kept for the sender, which resumes from it.


class Receipt(Struct):
    bot: str
    sessions: int = 0
    messages: int = 0
    files: int = 0


class ServerState(Struct):
    version: int
    cursors: dict[str, str | None]  # By bot key.


Hashes = Annotated[list[Sha256], Meta(max_length=MOST_RECORDS)]
