"""What a harness's reader gives to sync. A reader knows its own store, and nothing of the vault."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from hermarium.model import Direction, Message, Problem, Row, Session


class Listing(Struct, gc=False):
    """A session, as far as it can be known without reading it."""

    id: str
    fingerprint: str  # The session is read again when this changes.
    active_at: float
    size: int  # About how many rows it has.
    copies_from: str | None = None  # A session whose messages this one may begin with. That one is read first.


class Survey(Struct, kw_only=True):
    listings: list[Listing]  # Every session, unreadable ones too: one that is left out has gone from the source.
    problems: list[Problem] = []  # With any, nothing is marked as gone, and the next sync looks again.
    events: list[Problem] = []  # Reported once, such as a store that was replaced.
    memo: str | None = None  # Handed to the next survey.
    model: str | None = None
    provider: str | None = None


class Attachment(Struct):
    path: str  # As the message names it. Empty for bytes that are in the row itself.
    name: str
    direction: Direction
    data: bytes | None = None
    media_type: str | None = None
    doubtful: bool = False  # It is a file only if its bytes can be had.
    vouched: bool = False  # The owner attached it, or the harness delivered it. Only then may it lie outside the cache.


class ParsedMessage(Struct):
    message: Message
    identity: str | None = None  # The text that a copy of the row would repeat, if not the message's own.
    attachments: list[Attachment] = []
    aside: bool = False  # Carried by the row beside its main message, and so a copy when that is.


class ToolResult(Struct):
    call_id: str
    text: str
    failed: bool = False
    attachments: list[Attachment] = []


class ParsedRow(Struct):
    """A row and what it means. Its key and time must be the same at every read, and unique in its session."""

    row: Row
    says: list[ParsedMessage] = []
    results: list[ToolResult] = []
    extends: bool = False  # `says` goes on with the message before it: one reply that spans several rows.
    inherited: bool = False  # A copy of a row in `Listing.copies_from`. It says nothing new if the vault has that row.
    flaw: str | None = None  # Why the record could not be understood. Reported when its row is first stored.


class Transcript(Struct, kw_only=True):
    """`entries` may be lazy. Sync looks at the other fields again once they have run out."""

    session: Session
    entries: Iterable[ParsedRow]
    appended: bool = False  # Only what follows the cursor, though up to OVERLAP earlier rows may come first.
    cursor: str | None = None  # Handed to the next read.
    interrupted: bool = False  # The store changed under the read, so `entries` stopped early.
    system_prompt: str | None = None
    tools: str | None = None


OVERLAP = 32


class Source(ABC):
    """One bot's store. A reader raises SourceError, or OSError, for what it can't read."""

    harness: str
    replays = False  # Whether the harness copies a session's rows within that session, unannounced.
    edits_unseen = True  # Whether a session can change and keep its fingerprint, so that it needs rereading.

    def __init__(self, profile: str, home: Path) -> None:
        self.profile, self.home = profile, home

    @abstractmethod
    def stamp(self) -> str:
        """Changes when anything in the store does. It is polled, so it should only stat files."""

    def safe_stamp(self) -> str:
        try:
            return self.stamp()
        except OSError as error:  # The survey will report it.
            return str(error)

    @abstractmethod
    def survey(self, memo: str | None) -> Survey: ...

    @abstractmethod
    def read(self, listing: Listing, cursor: str | None) -> Transcript:
        """One session of the last survey: whole, or from the cursor of an earlier read if it has only grown."""

    def close(self) -> None:  # noqa: B027
        """Let go of what `survey` and `read` opened. The source may be surveyed again."""

    def cache_path(self, attachment: Attachment) -> str | None:
        """The attachment's place in the harness's own media folders, if it names one."""
        return None

    def locate(self, attachment: Attachment, at: float) -> Path | str:
        """Where bytes that may be taken are, or why there are none."""
        return "not kept by the harness"

    def cached_files(self) -> Iterable[Attachment]:
        return ()
