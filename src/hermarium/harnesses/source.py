"""What a harness's reader gives to sync. A reader knows its own store, and nothing of the vault."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from msgspec import Struct

from hermarium.errors import SourceError
from hermarium.model import Direction, Problem, Row, Session


class Listing(Struct, gc=False):
    """A session, as far as it can be known without reading it."""

    id: str
    fingerprint: str  # The session is read again when this changes.
    active_at: float
    size: int  # About how many rows it has.
    copies_from: str | None = None  # A session whose messages this one may begin with. That one is read first.


class Survey(Struct, kw_only=True):
    listings: list[Listing]  # Every session, unreadable ones too: one that is left out has gone from the source.
    covers: set[str] | None = None  # A glance looks for these sessions alone, and says nothing of the others.
    problems: list[Problem] = []  # With any, nothing is marked as gone, and the next sync looks again.
    events: list[Problem] = []  # Reported once, such as a store that was replaced.
    memo: str | None = None  # Handed to the next survey.
    model: str | None = None
    provider: str | None = None


class Attachment(Struct):
    path: str  # As the message names it. Empty for bytes that are in the row itself.
    name: str
    direction: Direction
    sha256: str | None = None  # Of bytes that were in the row itself.
    media_type: str | None = None
    doubtful: bool = False  # It is a file only if its bytes can be had.
    vouched: bool = False  # The owner attached it, or the harness delivered it. Only then may it lie outside the cache.


class SourceRow(Row, kw_only=True, gc=False):
    """A row as it is read. Its key and time must be the same at every read, and unique in its session."""

    blobs: Sequence[bytes] = ()  # What it held as base64. The row names them by their hashes.
    flaw: str | None = None  # Why the record could not be read. It is reported when the row is first kept.


class Transcript(Struct, kw_only=True):
    """`rows` may be lazy. Sync looks at the other fields again once they have run out."""

    session: Session
    rows: Iterable[SourceRow]
    appended: bool = False  # Only what follows the cursor, though up to OVERLAP earlier rows may come first.
    cursor: str | None = None  # Handed to the next read.
    interrupted: bool = False  # The store changed under the read, so `rows` stopped early.
    system_prompt: str | None = None
    tools: str | None = None


OVERLAP = 32


class Source(ABC):
    """One bot's store. A reader raises SourceError, or OSError, for what it can't read."""

    harness: str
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

    def glance(self, memo: str | None) -> Survey | None:
        """Survey only the sessions in use, new or gone, if they explain what has changed since the last look."""
        return None

    @abstractmethod
    def read(self, listing: Listing, cursor: str | None) -> Transcript:
        """One session of the last survey: whole, or from the cursor of an earlier read if it has only grown."""

    def close(self) -> None:  # noqa: B027
        """Let go of what `survey` and `read` opened. The source may be surveyed again."""

    def locate(self, attachment: Attachment, at: float, *, sent_again: bool = False) -> Path | str:
        """Where bytes that may be taken are, or why there are none. `sent_again` says that a later message names it."""
        return "not kept by the harness"

    def may_share(self, path: str, *, vouched: bool) -> bool:
        """Whether a file that was once taken from this path could be taken under today's rule."""
        return vouched

    def cached_files(self) -> Iterable[Attachment]:
        return ()


class MissingSource(Source):
    """Stands for a store that has gone, when its kept rows are derived again."""

    def stamp(self) -> str:
        return ""

    def survey(self, memo: str | None) -> Survey:
        raise SourceError(f"{self.home} has gone.")

    def read(self, listing: Listing, cursor: str | None) -> Transcript:
        raise SourceError(f"{self.home} has gone.")

    def locate(self, attachment: Attachment, at: float, *, sent_again: bool = False) -> Path | str:
        return "expired"


@contextmanager
def source_errors() -> Iterator[None]:
    """Whatever goes wrong in reading one session, the others are still read."""
    try:
        yield
    except SourceError:
        raise
    except Exception as error:
        raise SourceError(str(error) if isinstance(error, OSError) else f"{type(error).__name__}: {error}") from error
