"""Images that a row holds as base64. Their bytes become a file, and the row keeps a reference to it."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Callable

from hermarium.harnesses.source import Attachment
from hermarium.model import Direction

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+);base64,((?:[A-Za-z0-9+/]{4})++(?:[A-Za-z0-9+/]{2,3}={1,2})?)")
_REFERENCE = re.compile(r"(;?)hermarium-sha256,([0-9a-f]{64})")
_MEDIA_TYPE = re.compile(r"[\w.+-]+/[\w.+-]+")


def attachment_of(data: bytes, media_type: str, direction: Direction) -> Attachment:
    name = f"{media_type.partition('/')[0]}_{hashlib.sha256(data).hexdigest()[:12]}"
    return Attachment("", name + (mimetypes.guess_extension(media_type) or ""), direction, data, media_type)


def take_out(text: str, direction: Direction) -> tuple[str, list[Attachment]]:
    attachments = []

    def reference(url: re.Match[str]) -> str:
        data = base64.b64decode(url[2] + "==")
        if base64.b64encode(data).decode() != url[2]:  # It would not come back as it was.
            return url[0]
        attachments.append(attachment_of(data, url[1], direction))
        return f"data:{url[1]};hermarium-sha256,{hashlib.sha256(data).hexdigest()}"

    return _DATA_URL.sub(reference, text), attachments


def take_from(value: object, direction: Direction) -> list[Attachment]:
    """The same for parsed JSON, in place: a data URL, or bare base64 beside its media type."""
    if isinstance(value, list):
        return [attachment for item in value for attachment in take_from(item, direction)]
    if not isinstance(value, dict):
        return []
    found: list[Attachment] = []
    media_type = str(value.get("media_type") or value.get("mimeType") or value.get("type"))
    for key, item in value.items():
        if not isinstance(item, str):
            found += take_from(item, direction)
        elif key in ("url", "image_url", "uri") and item.startswith("data:"):
            value[key], taken = take_out(item, direction)
            for attachment in taken:
                attachment.name = str(value.get("filename") or attachment.name)
            found += taken
        elif key in ("data", "base64") and _MEDIA_TYPE.fullmatch(media_type):
            prefix = f"data:{media_type};"
            replaced, taken = take_out(f"{prefix}base64,{item}", direction)
            value[key] = replaced.removeprefix(prefix) if taken else item
            found += taken
    return list({attachment.data: attachment for attachment in found}.values())


def put_back(text: str, read: Callable[[str], bytes | None]) -> str:
    """The row as the harness stored it, given a way to read bytes by their SHA-256."""

    def data(reference: re.Match[str]) -> str:
        content = read(reference[2])
        if content is None:
            return reference[0]
        return (";base64," if reference[1] else "") + base64.b64encode(content).decode()

    return _REFERENCE.sub(data, text)
