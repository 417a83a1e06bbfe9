"""Images that a row holds as base64. Their bytes become a file, and the row keeps a reference to it."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Callable, Iterator
from typing import Any

from hermarium.harnesses.source import Attachment
from hermarium.model import Direction

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+);base64,((?:[A-Za-z0-9+/]{4})++(?:[A-Za-z0-9+/]{2,3}={1,2})?)")
_REFERENCE = re.compile(r"(;?)hermarium-sha256,([0-9a-f]{64})")
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+")
_NAMED = re.compile(rf"(?:data:({_MEDIA_TYPE.pattern});)?hermarium-sha256,([0-9a-f]{{64}})")
MARK = "hermarium-sha256,"


def take_out(text: str) -> tuple[str, list[bytes]]:
    """The text with a reference in place of each data URL, and their bytes."""
    taken = []

    def reference(url: re.Match[str]) -> str:
        data = base64.b64decode(url[2] + "==")
        if base64.b64encode(data).decode() != url[2]:  # It would not come back as it was.
            return url[0]
        taken.append(data)
        return f"data:{url[1]};{MARK}{hashlib.sha256(data).hexdigest()}"

    return _DATA_URL.sub(reference, text), taken


def take_from(value: object) -> list[bytes]:
    """The same for parsed JSON, in place."""
    found = []
    for holder, key, prefix in _places(value):
        replaced, taken = take_out(f"{prefix}base64,{holder[key]}" if prefix else holder[key])
        if taken:
            holder[key] = replaced.removeprefix(prefix)
            found += taken
    return found


def named_in(value: object, direction: Direction) -> list[Attachment]:
    """The files that were taken out of parsed JSON. A reference that merely stands in some text is none."""
    found = {}
    for holder, key, prefix in _places(value):
        if (named := _NAMED.fullmatch(prefix + holder[key])) and named[1]:
            media_type, sha256 = named.groups()
            made_up = f"{media_type.partition('/')[0]}_{sha256[:12]}{mimetypes.guess_extension(media_type) or ''}"
            found[sha256] = Attachment("", str(holder.get("filename") or made_up), direction, sha256, media_type)
    return list(found.values())


def _places(value: object) -> Iterator[tuple[dict[str, Any], str, str]]:
    """Each data URL, and each string of bare base64 with the start of the URL that its media type gives."""
    if isinstance(value, list):
        for item in value:
            yield from _places(item)
    elif isinstance(value, dict):
        media_type = str(value.get("media_type") or value.get("mimeType") or value.get("type"))
        for key, item in value.items():
            if not isinstance(item, str):
                yield from _places(item)
            elif key in ("url", "image_url", "uri") and item.startswith("data:"):
                yield value, key, ""
            elif key in ("data", "base64") and _MEDIA_TYPE.fullmatch(media_type):
                yield value, key, f"data:{media_type};"


def put_back(text: str, read: Callable[[str], bytes | None]) -> str:
    """The row as the harness stored it, given a way to read bytes by their SHA-256."""

    def data(reference: re.Match[str]) -> str:
        content = read(reference[2])
        if content is None:
            return reference[0]
        return (";base64," if reference[1] else "") + base64.b64encode(content).decode()

    return _REFERENCE.sub(data, text)
