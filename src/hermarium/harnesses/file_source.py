"""A source whose sessions are in files. It remembers what each file holds, and opens only those that changed."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from pathlib import Path

import msgspec
from msgspec import Struct

from hermarium import disk
from hermarium.codec import dumps, loads, plain, stable_id
from hermarium.harnesses import forks
from hermarium.harnesses.jsonl import UNREADABLE
from hermarium.harnesses.parsing import MISSHAPEN
from hermarium.harnesses.records import terminal_session
from hermarium.harnesses.source import Listing, Source, Survey, Transcript
from hermarium.model import Problem, Session

NO_MESSAGE = "has records, but no message in a form that this release knows."


class Found(Struct, omit_defaults=True):
    """A session in a file. A reader fills the fields down to `copies_from`."""

    name: str  # Its id in the harness, which another file may use too.
    started_at: float  # The first value stays, since it may come from the file's time or the machine's zone.
    part: str = ""  # Which of the file's sessions it is.
    digest: str = ""  # Changes when it does. Otherwise any change to the file counts.
    opening: str = ""  # Sessions that begin alike may be forks.
    parent: str | None = None
    subagent: bool = False
    copies_from: str | None = None
    copied: int = 0  # How many of its marks are that session's.
    diverged: bool = False  # So `copied` is final.
    id: str = ""

    def carry_on(self, old: Found) -> None:
        self.id, self.started_at, self.copies_from = old.id, old.started_at, old.copies_from or self.copies_from
        self.copied, self.diverged = old.copied, old.diverged

    def session(self) -> Session:
        return terminal_session(self.id, self.started_at, self.parent or self.copies_from, subagent=self.subagent)


class Scanned(Struct, omit_defaults=True):
    sessions: list[Found] = []
    titles: dict[str, str] = {}  # For sessions in other files.
    stamp: str = ""
    size: int = 0
    changed_at: float = 0
    flaw: str | None = None  # Told once, when the file is first found to have it.


class FileSource(Source):
    edits_unseen = False
    revision = 0  # Raise it when a reader finds more in a file than it did. Every file is then read again.
    bytes_a_row = 1500  # Roughly, to size a session without reading it.

    def __init__(self, profile: str, home: Path) -> None:
        super().__init__(profile, home)
        self.scanned: dict[str, Scanned] = {}
        self._found: dict[str, tuple[Path, Found]] = {}

    @abstractmethod
    def files(self, faults: list[OSError]) -> Iterable[Path]: ...

    @abstractmethod
    def scan(self, path: Path, before: Scanned) -> Scanned:
        """What a file holds, reading as little of it as will do."""

    @abstractmethod
    def transcript(self, path: Path, found: Found, cursor: str | None) -> Transcript: ...

    def side_files(self) -> Iterable[Path]:
        """Others whose changes matter."""
        return ()

    def side_stamp(self, path: Path, found: Found) -> str:
        """What the side files hold for one session."""
        return ""

    def marks(self, path: Path, found: Found) -> Sequence[forks.Mark]:
        return ()

    def stamp(self) -> str:
        faults: list[OSError] = []
        paths = [*self.files(faults), *self.side_files()]
        return stable_id(disk.stamp(*paths), *paths, *faults)

    def survey(self, memo: str | None) -> Survey:
        before = msgspec.convert(loads(memo or "{}"), dict[str, Scanned])
        faults: list[OSError] = []
        survey, self.scanned = Survey(listings=[]), {}
        for path in self.files(faults):
            earlier = before.get(str(path), Scanned())
            try:
                file = self.scanned[str(path)] = self._rescanned(path, earlier)
                if file.flaw and file.flaw != earlier.flaw:
                    survey.events.append(Problem(plain(str(path)), file.flaw))
            except FileNotFoundError:
                continue
            except (*UNREADABLE, *MISSHAPEN) as error:
                survey.problems.append(Problem(plain(str(path)), getattr(error, "strerror", None) or str(error)))
                self.scanned[str(path)] = earlier
        survey.problems += [Problem(plain(str(fault.filename)), fault.strerror or str(fault)) for fault in faults]
        self._trace_forks(self._name_sessions(before), before)
        for session_id, (path, found) in self._found.items():
            file = self.scanned[str(path)]
            fingerprint = stable_id(found.digest or file.stamp, self.side_stamp(path, found))
            size = file.size // self.bytes_a_row // len(file.sessions) + 1
            survey.listings.append(Listing(session_id, fingerprint, file.changed_at, size, found.copies_from))
        survey.memo = dumps((before if faults else {}) | self.scanned)
        return survey

    def read(self, listing: Listing, cursor: str | None) -> Transcript:
        return self.transcript(*self._found[listing.id], cursor)

    def close(self) -> None:
        self.scanned, self._found = {}, {}

    def _rescanned(self, path: Path, before: Scanned) -> Scanned:
        if (stamp := disk.stamp(path) + "+" * self.revision) == before.stamp:
            return before
        status, file = path.stat(), self.scan(path, before)
        file.stamp, file.size, file.changed_at = stamp, status.st_size, status.st_mtime
        known = {(found.name, found.part): found for found in before.sessions}
        for found in file.sessions:
            if old := known.get((found.name, found.part)):
                found.carry_on(old)
        return file

    def _name_sessions(self, before: dict[str, Scanned]) -> set[str]:
        """Gives ids to the sessions that are new, and returns them. Of two with one name, the second is `name~2`."""
        every = [(Path(path), found) for path, file in self.scanned.items() for found in file.sessions]
        self._found = {found.id: (path, found) for path, found in every if found.id}
        moved = {
            (Path(path).name.removesuffix(".zst"), found.name, found.part): found
            for path in before.keys() - self.scanned.keys()
            for found in before[path].sessions
        }
        new = set()
        for path, found in sorted((each for each in every if not each[1].id), key=lambda each: each[1].started_at):
            old = moved.pop((path.name.removesuffix(".zst"), found.name, found.part), None)
            if old and old.id not in self._found:
                found.carry_on(old)
            else:
                names = (f"{found.name}~{number}" if number > 1 else found.name for number in count(1))
                found.id = next(name for name in names if name not in self._found)
                new.add(found.id)
            self._found[found.id] = path, found
        return new

    def _trace_forks(self, new: set[str], before: dict[str, Scanned]) -> None:
        @cache
        def marks(session_id: str) -> Sequence[forks.Mark]:
            try:
                return self.marks(*self._found[session_id])
            except (*UNREADABLE, *MISSHAPEN):
                return ()  # Reading it will name the cause.

        def age(session_id: str) -> tuple[object, ...]:
            """With no other sign, the original is the one that went its own way first."""
            found = self._found[session_id][1]
            return session_id in new, found.subagent, found.copies_from is not None, marks(session_id)

        for family in forks.families({key: found.opening for key, (_, found) in self._found.items()}):
            if new.intersection(family):
                family.sort(key=age)
                for index, session_id in enumerate(family):
                    found = self._found[session_id][1]
                    unlinked = session_id in new and found.copies_from not in self._found
                    if unlinked and (origin := forks.origin_of(session_id, family[:index], marks)):
                        found.copies_from = origin.session
        for session_id, (path, found) in self._found.items():
            changed = self.scanned[str(path)] is not before.get(str(path))
            original = found.copies_from
            if changed and original and original != session_id and original in self._found and not found.diverged:
                found.copied = forks.copied(marks(session_id), marks(original))
                found.diverged = found.copied < len(marks(session_id))
