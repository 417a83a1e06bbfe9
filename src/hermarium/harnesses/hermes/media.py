"""Hermes' media folders, and where the files that its messages name are now."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from hermarium.harnesses.source import Attachment
from hermarium.model import Direction
from hermarium.plugin.file_rules import CLIPBOARD, LEGACY_FOLDERS, MEDIA_FOLDERS, FileRules, root_of
from hermarium.settings import data_folder

_CURRENT_FOLDERS = {legacy: current for current, legacy in LEGACY_FOLDERS.items()}
# A home may have been moved, or be mounted elsewhere than in the container that wrote the path.
_FOLDER = "|".join([*LEGACY_FOLDERS, *_CURRENT_FOLDERS, f"{CLIPBOARD}(?=/(?:clip|upload)_)"])
_IN_CACHE = re.compile(rf"(?:^|/)({_FOLDER})/((?:[^/.][^/]*/)*[^/.][^/]*)$")
_RECEIVED = re.compile("(?:doc|img|audio|video)_[0-9a-f]{12}|clip_|upload_")
# Hermes gives what it receives or generates a name of its own. A bot may write any other name again.
_NAMED_ONCE = re.compile(r"^[a-z]+_[0-9a-f]{12}(?![0-9a-z])|_\d{8}_\d{6}|[0-9a-f]{32}|^clip_")
_CLOCK_SLACK = 2.0


def original_name(path: str) -> str:
    return re.sub("^doc_[0-9a-f]{12}_(?=.)", "", re.split(r"[/\\]", path)[-1]) or "file"


def cache_path(path: str) -> str | None:
    """Where in a home's media folders the path points, by their current names."""
    found = _IN_CACHE.search(path.replace("\\", "/"))
    return found and f"{_CURRENT_FOLDERS.get(found[1], found[1])}/{found[2]}"


class Media:
    """It resolves links once, so make a new one for each pass."""

    def __init__(self, home: Path, allow_dirs: Sequence[Path]) -> None:
        self._home, self._allow_dirs = home, allow_dirs

    @cached_property
    def _places(self) -> FileRules:
        return FileRules(self._home, data_folder(), self._allow_dirs)

    def cached_files(self) -> Iterator[Attachment]:
        for folder in (self._home / name for name in MEDIA_FOLDERS):
            for path in sorted(map(str, folder.rglob("[!.]*"))):
                if cache_path(path):
                    direction: Direction = "inbound" if _RECEIVED.match(Path(path).name) else "outbound"
                    yield Attachment(path, original_name(path), direction)

    def may_share(self, path: str, *, vouched: bool) -> bool:
        try:
            real = Path(path).expanduser().resolve()
            return not self._places.is_in_a_data_folder(real) and (vouched or self._places.is_allowed(real))
        except OSError, ValueError, RuntimeError:
            return False

    def locate(self, attachment: Attachment, at: float, *, sent_again: bool) -> Path | str:
        try:
            if (cached := self._cached(attachment.path)) is None:
                return self._elsewhere(attachment, at)
            if attachment.direction == "inbound" or _NAMED_ONCE.search(cached.name):
                return cached
            return _if_unchanged(cached, at) if sent_again or not self._was_copied(cached) else cached
        except (OSError, ValueError, RuntimeError) as error:
            return f"unreadable: {getattr(error, 'strerror', None) or 'not a valid path'}"

    def _was_copied(self, path: Path) -> bool:
        """A plain copy of a home gives its files the time of the copy, which says nothing about their contents."""
        config = self._home / "config.yaml"
        return config.exists() and abs(path.stat().st_mtime - config.stat().st_mtime) <= _CLOCK_SLACK

    def _cached(self, path: str) -> Path | None:
        if (place := cache_path(path)) is None:
            return None
        places = [place, *(place.replace(new, old, 1) for new, old in LEGACY_FOLDERS.items() if place.startswith(new))]
        # A gateway that serves several profiles may use the root's cache.
        candidates = (home / each for home in (self._home, root_of(self._home)) for each in places)
        found = (each.resolve() for each in candidates if each.is_file())
        return next((each for each in found if self._places.is_media(each) and not self._places.refusal(each)), None)

    def _elsewhere(self, attachment: Attachment, at: float) -> Path | str:
        path = attachment.path
        named = Path(path).expanduser()
        if not named.is_absolute() or not named.exists():
            return "expired" if cache_path(path) else "not found"
        real = named.resolve()
        if refusal := self._places.refusal(real):
            return refusal
        if self._places.is_allowed(real):
            return real
        if not attachment.vouched:
            return "not taken: only named in the text (see files.allow_dirs)"
        if named.is_symlink() and cache_path(path):
            return "not taken: a link out of the cache"
        return _if_unchanged(real, at)


def _if_unchanged(path: Path, at: float) -> Path | str:
    return path if path.stat().st_mtime <= at + _CLOCK_SLACK else "changed since the message"
