"""The media type of a file, by its name."""

import mimetypes
from pathlib import Path

_UNKNOWN_TYPE = "application/octet-stream"
# Python's own table, not the system's, so that a file has the same type on every machine.
_TYPES = mimetypes.MimeTypes().types_map[True] | {
    ".ogg": "audio/ogg",
    ".oga": "audio/ogg",
    ".m4a": "audio/mp4",
    ".webp": "image/webp",
    ".md": "text/markdown",
    ".log": "text/plain",
    ".yaml": "text/yaml",
    ".yml": "text/yaml",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
    ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    ".pptx": "application/vnd.openxmlformats-officedocument.presentationml.presentation",
}


def media_type_of(name: str, stated: str | None = None) -> str:
    if stated and "*" not in stated:
        return stated
    return _TYPES.get(Path(name).suffix.lower(), _UNKNOWN_TYPE)
