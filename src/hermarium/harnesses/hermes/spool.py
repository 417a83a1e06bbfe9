"""Reads the spool that the capture plugin writes."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from hermarium.codec import loads
from hermarium.errors import SourceError
from hermarium.model import Role
from hermarium.plugin import spool as layout

DAMAGED = "damaged"
_REVIEWED = "reviewed"
_CHAT_RIPENS_IN = 3.0  # By then Hermes has usually stored the message itself.
_LEFTOVERS_LAST = 3600.0
_SEEN_LASTS = 7 * 86_400.0


class NewerSpool(SourceError):
    """Written by a later release of the plugin."""


class SpooledPart(Struct):
    id: str
    parent: str | None
    text: str | None = None
    shared: str | None = None  # Instead of `text`, the name of the file that holds it.


class CallEvent(Struct, kw_only=True):
    """An attempt at a model call, as far as it has got. A later event with its id replaces it."""

    id: str
    session: str
    at: float
    purpose: str
    platform: str
    model: str
    provider: str
    api_mode: str
    turn: str
    call: str
    request: dict[str, Any]
    exact: bool
    parts: list[SpooledPart]
    ended_at: float | None = None
    usage: dict[str, int] | None = None
    error: dict[str, str] | None = None
    response: str | None = None


class SpooledFile(Struct):
    path: str
    sha256: str | None = None
    missing: str | None = None


class ChatEvent(Struct, kw_only=True):
    """A message that the gateway received or delivered. An edit has the id of the message that it changes."""

    id: str
    platform: str
    chat: str
    role: Role
    text: str
    at: float
    files: list[SpooledFile]
    stamped_at: float | None = None  # By the platform, which is the time that Hermes gives its row.
    sender: str | None = None
    session: str | None = None
    thread: str | None = None
    chat_name: str | None = None
    chat_kind: str | None = None


class Mark(NamedTuple):
    at: float
    text: str


def spools_in(data_folder: Path) -> Path:
    return data_folder / "spool"


class SpoolReader:
    def __init__(self, data_folder: Path, home: Path) -> None:
        self.folder = layout.folder_for(spools_in(data_folder), home)
        self._events = self.folder / layout.EVENTS

    def pending(self, *, ripe_only: bool = False) -> list[Path]:
        """Oldest first."""
        try:
            names = sorted(name for name in os.listdir(self._events) if not name.startswith("."))  # noqa: PTH208
        except FileNotFoundError:
            return []
        if ripe_only:
            now = time.time_ns()
            green = f"{now - int(_CHAT_RIPENS_IN * 1e9):020}", f"{now + 10**9:020}"
            names = [name for name in names if not (name.endswith(".chat") and green[0] < name < green[1])]
        return [self._events / name for name in names]

    def read(self, path: Path) -> CallEvent | ChatEvent:
        """Raises ValueError for a damaged file."""
        event = loads(path.read_bytes())
        version = event.get("version") if isinstance(event, dict) else None
        if isinstance(version, int) and version > layout.VERSION:
            raise NewerSpool(
                f"The spool has format {version}, and this Hermarium reads up to {layout.VERSION}. "
                "Upgrade Hermarium; the spool is left as it is."
            )
        # Texts may hold lone surrogates, which msgspec accepts in Python objects but not in JSON.
        return msgspec.convert(event, CallEvent) if path.suffix == ".call" else msgspec.convert(event, ChatEvent)

    def shared(self, sha256: str) -> Path:
        return self.folder / layout.SHARED / Path(sha256).name

    def size_of(self, sha256: str) -> int:
        return self.shared(sha256).stat().st_size if self.shared(sha256).exists() else 0

    def reviewed(self) -> int:
        """The vault's change number up to which captured messages were checked against stored ones."""
        mark = self.mark(_REVIEWED)
        return int(mark.at) if mark else 0

    def note_reviewed(self, seq: int) -> None:
        (self.folder / _REVIEWED).write_text(str(seq), encoding="ascii")

    def set_aside(self, path: Path) -> Path:
        (self.folder / DAMAGED).mkdir(mode=0o700, exist_ok=True)
        return path.replace(self.folder / DAMAGED / path.name)

    def ask_again(self, session: str) -> None:
        """Have the plugin spool the session's next request whole."""
        layout.seen_file(self.folder, session).unlink(missing_ok=True)

    def sweep(self, used: Iterable[str]) -> None:
        """Delete the shared files that are now in the vault, and what a crash left behind."""
        for sha256 in used:
            self.shared(sha256).unlink(missing_ok=True)
        if self.pending():
            return
        ages = {f"{layout.SHARED}/*": _LEFTOVERS_LAST, f"{layout.EVENTS}/.*": _LEFTOVERS_LAST}
        for pattern, lasts in (ages | {f"{layout.SEEN}/*": _SEEN_LASTS}).items():
            for path in self.folder.glob(pattern):
                with suppress(FileNotFoundError):
                    if time.time() - path.stat().st_mtime > lasts:
                        path.unlink()

    def mark(self, name: str) -> Mark | None:
        try:
            at, _, text = (self.folder / name).read_text(encoding="ascii").strip().partition(" ")
            return Mark(float(at), text)
        except FileNotFoundError, ValueError:
            return None
