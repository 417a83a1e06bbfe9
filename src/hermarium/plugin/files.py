"""Copies a chat's files into the spool, within the limits that Hermarium keeps to when it reads a transcript."""

import stat
import tempfile
from pathlib import Path
from typing import Any

from .spool import Spool

_MEDIA_FOLDERS = (
    *("cache/documents", "cache/images", "cache/audio", "cache/videos", "cache/screenshots", "images"),
    *("document_cache", "image_cache", "audio_cache", "video_cache", "browser_screenshots"),
)


def copied(spool: Spool, path: str) -> dict[str, Any]:
    """The file's record: with `sha256`, or with why it is `missing`."""
    try:
        real = Path(path).expanduser().resolve()
        refusal = _refusal(spool, real)
        return {"path": path, "missing": refusal} if refusal else {"path": path, "sha256": spool.share_file(real)}
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and not error.filename:  # It is our side that has no room.
            spool.note_trouble(error.strerror or str(error))
        return {"path": path, "missing": f"not captured: {getattr(error, 'strerror', None) or error}"}


def _refusal(spool: Spool, real: Path) -> str | None:
    home = spool.home.resolve()
    homes = {home, home.parent.parent if home.parent.name == "profiles" else home}
    if not stat.S_ISREG(real.stat().st_mode):
        return "not a regular file"
    # To open and close the database, under any name, would drop the locks that this process holds on it.
    stores = (store for each in homes for store in each.glob("state.db*"))
    ours = spool.folder.resolve().parents[1] if spool.folder.parent.name == "spool" else spool.folder.resolve()
    if real.name.startswith("state.db") or any(map(real.samefile, stores)) or real.is_relative_to(ours):
        return "not taken: a store of Hermes or Hermarium"
    media = [(each / name).resolve() for each in homes for name in _MEDIA_FOLDERS]
    allowed = [each for each in media if not home.is_relative_to(each)] + [each.resolve() for each in spool.allow_dirs]
    if any(map(real.is_relative_to, allowed)):
        return None
    open_places = (Path.home().resolve(), Path(tempfile.gettempdir()).resolve())
    if any(map(real.is_relative_to, homes)) or not any(_in_plain_view(real, each) for each in open_places):
        return "not taken: a private or unknown place (see files.allow_dirs)"
    return None


def _in_plain_view(path: Path, base: Path) -> bool:
    steps = [step for step in (path, *path.parents) if base in step.parents]
    return base != base.parent and bool(steps) and not any(map(_is_hidden, steps))


def _is_hidden(path: Path) -> bool:
    status = path.stat()
    flags = getattr(status, "st_file_attributes", 0) & stat.FILE_ATTRIBUTE_HIDDEN
    return path.name.startswith(".") or bool(flags or getattr(status, "st_flags", 0) & stat.UF_HIDDEN)
