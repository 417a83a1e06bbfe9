"""Copies a chat's files into the spool."""

from pathlib import Path
from typing import Any

from .file_rules import FileRules
from .spool import Spool


def copied(spool: Spool, path: str) -> dict[str, Any]:
    """The file's record: with `sha256`, or with why it is `missing`."""
    try:
        real = Path(path).expanduser().resolve()
        data_folder = spool.folder.parents[1] if spool.folder.parent.name == "spool" else spool.folder
        refusal = FileRules(spool.home, data_folder, spool.allow_dirs).refusal(real)
        return {"path": path, "missing": refusal} if refusal else {"path": path, "sha256": spool.share_file(real)}
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and not error.filename:  # It is our side that has no room.
            spool.note_trouble(error.strerror or str(error))
        return {"path": path, "missing": f"not captured: {getattr(error, 'strerror', None) or error}"}
