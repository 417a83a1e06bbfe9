"""Hermes' media folders, and which files that a message names may be taken."""

import re
import stat
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from hermarium.harnesses.source import Attachment
from hermarium.model import Direction
from hermarium.settings import data_folder

EXPIRED = "expired"
_LEGACY_FOLDERS = {
    "cache/documents": "document_cache",
    "cache/images": "image_cache",
    "cache/audio": "audio_cache",
    "cache/videos": "video_cache",
    "cache/screenshots": "browser_screenshots",
}
_CLIPBOARD = "images"
_FOLDERS = (*_LEGACY_FOLDERS, *_LEGACY_FOLDERS.values(), _CLIPBOARD)
_CURRENT_FOLDERS = {legacy: current for current, legacy in _LEGACY_FOLDERS.items()}
# A home may have been moved, or be mounted elsewhere than in the container that wrote the path.
_IN_CACHE = re.compile(rf"(?:^|/)({'|'.join(_FOLDERS[:-1])}|images(?=/clip_))/((?:[^/.][^/]*/)*[^/.][^/]*)$")
_RECEIVED = re.compile("(?:doc|img|audio|video)_[0-9a-f]{12}|clip_")
_CLOCK_SLACK = 2.0
_LONGEST_INLINED = 1 << 20


def original_name(path: str) -> str:
    return re.sub("^doc_[0-9a-f]{12}_(?=.)", "", re.split(r"[/\\]", path)[-1]) or "file"


class Media:
    def __init__(self, home: Path, root: Path, allow_dirs: Sequence[Path]) -> None:
        self._home, self._root, self._allow_dirs = home, root, allow_dirs
        self.folders = [home / name for name in _FOLDERS]

    def cache_path(self, path: str) -> str | None:
        found = _IN_CACHE.search(path.replace("\\", "/"))
        return found and f"{_CURRENT_FOLDERS.get(found[1], found[1])}/{found[2]}"

    def cached_files(self) -> Iterator[Attachment]:
        for folder in self.folders:
            for path in sorted(folder.rglob("[!.]*")):
                if self.cache_path(str(path)) and self._in_media_folder(path):
                    direction: Direction = "inbound" if _RECEIVED.match(path.name) else "outbound"
                    yield Attachment(str(path), original_name(path.name), direction)

    def cached_text(self, path: str) -> str | None:
        try:
            found = self._cached(path)
            small = found and found.stat().st_size <= _LONGEST_INLINED
            return found.read_bytes().decode("utf-8", "replace") if found and small else None
        except (OSError, ValueError):
            return None

    def locate(self, path: str, at: float) -> Path | str:
        try:
            return self._cached(path) or self._elsewhere(path, at)
        except (OSError, ValueError, RuntimeError) as error:
            return f"unreadable: {getattr(error, 'strerror', None) or 'not a valid path'}"

    def _cached(self, path: str) -> Path | None:
        if (cache_path := self.cache_path(path)) is None:
            return None
        places = [cache_path]
        places += [
            cache_path.replace(new, old, 1) for new, old in _LEGACY_FOLDERS.items() if cache_path.startswith(new)
        ]
        # A gateway that serves several profiles may use the root's cache.
        candidates = (home / place for home in (self._home, self._root) for place in places)
        return next((each.resolve() for each in candidates if self._in_media_folder(each)), None)

    def _in_media_folder(self, path: Path) -> bool:
        if not path.is_file():
            return False
        real, homes = path.resolve(), (self._home.resolve(), self._root.resolve())
        folders = ((home / name).resolve() for home in homes for name in _FOLDERS)
        # A folder that is a link up to the home would let in all of Hermes' secrets.
        return any(real.is_relative_to(each) and not homes[0].is_relative_to(each) for each in folders)

    def _elsewhere(self, path: str, at: float) -> Path | str:
        named = Path(path).expanduser()
        if not named.is_absolute() or not named.exists():
            return EXPIRED if self.cache_path(path) else "not found"
        real = named.resolve()
        status = real.stat()
        if not stat.S_ISREG(status.st_mode):
            return "not a regular file"
        if real.name.startswith("state.db") or real.is_relative_to(data_folder().resolve()):
            return "not taken: a store of Hermes or Hermarium"
        if self._in_media_folder(real) or any(real.is_relative_to(each.resolve()) for each in self._allow_dirs):
            return real
        private = (self._root.resolve(), self._home.resolve())
        open_places = (Path.home().resolve(), Path(tempfile.gettempdir()).resolve())
        if any(map(real.is_relative_to, private)) or not any(_in_plain_view(real, each) for each in open_places):
            return "not taken: a private or unknown place (see files.allow_dirs)"
        return real if status.st_mtime <= at + _CLOCK_SLACK else "changed since the message"


def _in_plain_view(path: Path, base: Path) -> bool:
    if base == base.parent or not path.is_relative_to(base):
        return False
    return not any(_is_hidden(step) for step in (path, *path.parents) if step != base and step.is_relative_to(base))


def _is_hidden(path: Path) -> bool:
    status = path.stat()
    windows = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
    macos = getattr(status, "st_flags", 0) & stat.UF_HIDDEN
    return path.name.startswith(".") or bool(windows or macos)
