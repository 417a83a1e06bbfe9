"""Aider: one Markdown file in each project, in which each launch is a session."""

import codecs
import io
import os
from collections import Counter
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from pathlib import Path

from hermarium.codec import plain, stable_id
from hermarium.errors import HermariumError, SourceError
from hermarium.harnesses.aider.history import launches, rows_of
from hermarium.harnesses.aider.parser import AiderParser
from hermarium.harnesses.file_source import FileSource, Found, Scanned
from hermarium.harnesses.source import Source, Transcript
from hermarium.settings import Settings
from hermarium.settings.loading import read_yaml

PARSER = AiderParser

_HISTORY, _CONFIG = ".aider.chat.history.md", ".aider.conf.yml"


def places(settings: Settings) -> list[Path]:
    named = _named_history()
    return [*settings.sources.aider.project_dirs, *([named] if named.is_absolute() else [])]


def discover(settings: Settings) -> list[Source]:
    return [Aider(settings)] if any(place.exists() for place in places(settings)) else []


def _named_history() -> Path:
    return Path(os.environ.get("AIDER_CHAT_HISTORY_FILE", "").strip() or _HISTORY).expanduser()


@lru_cache(256)
def _configured(config: Path, _changed_at: float) -> str | None:
    chosen = read_yaml(config, repeated_keys=True).get("chat-history-file")
    return str(chosen) if chosen else None


class Aider(FileSource):
    """One bot over all projects. Its home is the user's, so that it stays the same as the list of them changes."""

    harness = "aider"
    revision = 1
    bytes_a_row = 150

    def __init__(self, settings: Settings) -> None:
        super().__init__("aider", Path.home())
        self._settings = settings
        self._projects: dict[Path, Path] = {}
        self._launches = lru_cache(4)(self._read_launches)

    def files(self, faults: list[OSError]) -> Iterable[Path]:
        self._projects = {}
        for place in places(self._settings):
            try:
                project = place if place.is_dir() else place.parent
                configs = [config for config in (project / _CONFIG, self.home / _CONFIG) if config.is_file()]
                moved = filter(None, (_configured(config, config.stat().st_mtime) for config in configs))
                names: list[str | Path] = [_HISTORY, _named_history(), *moved]
                paths = [place, *(project / Path(name).expanduser() for name in names)]
                self._projects = {path.resolve(): project for path in paths if path.is_file()} | self._projects
            except OSError as error:
                faults.append(error)
            except HermariumError as error:
                faults.append(OSError(0, str(error), str(place)))
        return sorted(self._projects)

    def scan(self, path: Path, before: Scanned) -> Scanned:
        file, zone = Scanned(), self._settings.zone
        for part, (time, text) in self._launches(path).items():
            started_at = datetime.fromisoformat(time).replace(tzinfo=zone).timestamp() if time else path.stat().st_mtime
            file.sessions.append(Found(time or "undated", started_at, part, stable_id(text)))
        return file

    def transcript(self, path: Path, found: Found, cursor: str | None) -> Transcript:
        session = found.session()
        session.cwd = plain(str(self._projects[path]))
        return Transcript(session=session, rows=rows_of(self._launches(path)[found.part][1], found.started_at))

    def close(self) -> None:
        super().close()
        self._launches.cache_clear()

    def _read_launches(self, path: Path) -> dict[str, tuple[str, str]]:
        encoding = self._settings.sources.aider.encoding
        try:  # Decoded as a stream, since the last character may be half written.
            decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
            history = decoder.decode(path.read_bytes())
        except UnicodeError, LookupError:
            raise SourceError(
                f"is not {encoding} text. Set `sources.aider.encoding` as Aider's --encoding is."
            ) from None
        turns, found = Counter[str](), {}
        for time, text in launches(history):
            turns[time] += 1
            found[f"{time}/{turns[time]}"] = time, text
        return found
