"""Writes one profile's spool, a private folder that Hermarium drains. `docs/capture.md` has the format."""

import hashlib
import json
import os
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

VERSION = 1
DEFAULT_CAP_MB = 2000
EVENTS, SHARED, SEEN = "events", "shared", "seen"
LOADED, CAPTURED, TROUBLE = "loaded", "captured", "trouble"
DRAFT = ".draft-"

_TROUBLE_SIZE = 512
_MEASURE_EVERY = 60.0


class Full(OSError):
    """The spool has reached its cap."""


def folder_for(spools: Path, home: Path) -> Path:
    """Named after the home, so that a profile cloned with its plugins gets a spool of its own."""
    return spools / hashlib.sha256(os.fsencode(home.resolve())).hexdigest()[:16]


def seen_file(folder: Path, session: str) -> Path:
    return folder / SEEN / hashlib.sha256(encoded(session)).hexdigest()[:32]


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")


def size_of(folder: Path) -> int:
    total = 0
    for name in (EVENTS, SHARED):
        with suppress(FileNotFoundError), os.scandir(folder / name) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # Drained meanwhile.
                    total += entry.stat().st_size
    return total


def prepare(folder: Path) -> None:
    """The marks are made beforehand, because a full disk still lets a file be overwritten."""
    for each in reversed([folder, *folder.parents]):
        if not each.is_dir():
            each.mkdir(mode=0o700, exist_ok=True)
    for name in (EVENTS, SHARED, SEEN):
        (folder / name).mkdir(mode=0o700, exist_ok=True)
    for name in (LOADED, CAPTURED, TROUBLE):
        with suppress(FileExistsError), open(folder / name, "xb", opener=_privately) as mark:
            mark.write(b" " * _TROUBLE_SIZE)


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class Spool:
    def __init__(self, folder: Path, cap: int, home: Path, allow_dirs: Sequence[Path]) -> None:
        self.folder, self.home, self.allow_dirs = folder, home, allow_dirs
        self._cap, self._size, self._measured_at = cap, 0, float("-inf")
        self._last_name = 0

    @contextmanager
    def recording(self) -> Iterator[None]:
        """A disk or a spool that is full drops what the block records, and says so in `trouble`."""
        try:
            if not (self.folder / TROUBLE).exists():
                prepare(self.folder)
            yield
        except OSError as error:
            self.note_trouble(error.strerror or str(error))

    def add(self, kind: str, event: dict[str, Any], *, durable: bool = False) -> None:
        data = json.dumps({"version": VERSION, **event}, separators=(",", ":")).encode()
        self._reserve(len(data))
        self._last_name = max(time.time_ns(), self._last_name + 1)  # Names order events, and clocks can be coarse.
        name = f"{self._last_name:020}-{uuid.uuid4().hex[:8]}.{kind}"
        with self._draft(EVENTS, [data], durable=durable) as draft:
            draft.replace(self.folder / EVENTS / name)
        self._mark(CAPTURED)

    def share_text(self, data: bytes) -> str:
        """Keep a text once for all events, under its SHA-256."""
        name = hashlib.sha256(data).hexdigest()
        try:
            os.utime(self.folder / SHARED / name)
        except FileNotFoundError:
            self._reserve(len(data))
            with self._draft(SHARED, [data], durable=False) as draft:
                draft.replace(self.folder / SHARED / name)
        return name

    def share_file(self, path: Path) -> str:
        self._reserve(path.stat().st_size)
        digest = hashlib.sha256()

        def pieces() -> Iterator[bytes]:
            with path.open("rb") as file:
                while piece := file.read(1 << 20):
                    digest.update(piece)
                    yield piece

        with self._draft(SHARED, pieces(), durable=True) as draft:
            draft.replace(self.folder / SHARED / digest.hexdigest())
        return digest.hexdigest()

    def seen(self, session: str) -> set[str]:
        """The session's parts that were spooled before. Hermarium deletes the list if it lacks one of them."""
        try:
            return set(seen_file(self.folder, session).read_text(encoding="ascii", errors="replace").split())
        except FileNotFoundError:
            return set()

    def note_seen(self, session: str, parts: Iterable[str]) -> None:
        with open(seen_file(self.folder, session), "ab", opener=_privately) as file:
            file.write("".join(f" {part}" for part in parts).encode())

    def note_loaded(self) -> None:
        with self.recording():
            self._mark(LOADED)

    def note_trouble(self, cause: str) -> None:
        with suppress(OSError):
            self._mark(TROUBLE, cause)

    def _mark(self, name: str, text: str = "") -> None:
        with (self.folder / name).open("r+b") as mark:
            mark.write(f"{time.time():.6f} {text}".encode("ascii", "replace")[:_TROUBLE_SIZE].ljust(_TROUBLE_SIZE))

    def _reserve(self, size: int) -> None:
        """Measuring takes a look at every file, so it is done now and then, and whenever there seems to be no room."""
        if time.monotonic() - self._measured_at > _MEASURE_EVERY or self._size + size > self._cap:
            self._size, self._measured_at = size_of(self.folder), time.monotonic()
        if self._size + size > self._cap:
            raise Full(f"The spool reached its cap of {self._cap / 1_000_000:g} MB")
        self._size += size

    @contextmanager
    def _draft(self, folder: str, content: Iterable[bytes], *, durable: bool) -> Iterator[Path]:
        descriptor, name = tempfile.mkstemp(dir=self.folder / folder, prefix=DRAFT)
        try:
            with os.fdopen(descriptor, "wb") as draft:
                draft.writelines(content)
                if durable:
                    draft.flush()
                    os.fsync(draft.fileno())
            yield Path(name)
        except BaseException:
            Path(name).unlink(missing_ok=True)
            raise
