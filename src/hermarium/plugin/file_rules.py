"""Which files a transcript may bring into the vault. The plugin and Hermes' reader both ask here."""

import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

LEGACY_FOLDERS = {
    "cache/documents": "document_cache",
    "cache/images": "image_cache",
    "cache/audio": "audio_cache",
    "cache/videos": "video_cache",
    "cache/screenshots": "browser_screenshots",
}
CLIPBOARD = "images"
_UPLOAD_FOLDERS = ("attachments", "webui/attachments")
_WORKSPACE_UPLOADS = (".hermes", "desktop-attachments")
MEDIA_FOLDERS = (*LEGACY_FOLDERS, *LEGACY_FOLDERS.values(), CLIPBOARD)


def root_of(home: Path) -> Path:
    return home.parent.parent if home.parent.name == "profiles" else home


class FileRules:
    """Its methods take paths whose links are resolved."""

    def __init__(self, home: Path, data_folder: Path, allow_dirs: Iterable[Path]) -> None:
        self._homes, self._data_folder = {home.resolve(), root_of(home).resolve()}, data_folder.resolve()
        folders = ((each / name).resolve() for each in self._homes for name in (*MEDIA_FOLDERS, *_UPLOAD_FOLDERS))
        # A folder that is a link up to the home would let in all of Hermes' secrets.
        self._media = {folder for folder in folders if not any(each.is_relative_to(folder) for each in self._homes)}
        self._allowed = self._media | {each.resolve() for each in allow_dirs}

    def is_media(self, real: Path) -> bool:
        return not self._media.isdisjoint(real.parents)

    def is_allowed(self, real: Path) -> bool:
        return not self._allowed.isdisjoint(real.parents) or real.parts[-3:-1] == _WORKSPACE_UPLOADS

    def is_in_a_data_folder(self, real: Path) -> bool:
        return real.is_relative_to(self._data_folder) or any(map(_is_data_folder, real.parents))

    def refusal(self, real: Path) -> str | None:
        if not stat.S_ISREG(real.stat().st_mode):
            return "not a regular file"
        # To open and close the database, under any name, would drop the locks that this process holds on it.
        stores = (home / f"state.db{suffix}" for home in self._homes for suffix in ("", "-wal", "-shm"))
        is_store = real.name.startswith("state.db") or any(each.exists() and real.samefile(each) for each in stores)
        if is_store or self.is_in_a_data_folder(real):
            return "not taken: a store of Hermes or Hermarium"
        if self.is_allowed(real):
            return None
        open_places = (Path.home().resolve(), Path(tempfile.gettempdir()).resolve())
        if any(map(real.is_relative_to, self._homes)) or not any(_in_plain_view(real, each) for each in open_places):
            return "not taken: a private or unknown place (see files.allow_dirs)"
        return None


def _is_data_folder(folder: Path) -> bool:
    """Whether it is any Hermarium's data folder, or a backup of one."""
    return (folder / "machine-id").exists() and any((folder / name).exists() for name in ("vault.db", "config.yaml"))


def _in_plain_view(path: Path, base: Path) -> bool:
    steps = [step for step in (path, *path.parents) if base in step.parents]
    return base != base.parent and bool(steps) and not any(map(_is_hidden, steps))


def _is_hidden(path: Path) -> bool:
    status = path.stat()
    windows = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
    macos = getattr(status, "st_flags", 0) & stat.UF_HIDDEN
    return path.name.startswith(".") or bool(windows or macos)
