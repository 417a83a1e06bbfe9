"""Images that a row holds as base64. Their bytes become a file, and the row keeps a reference to it."""

import base64
import hashlib
import mimetypes
import re
from collections.abc import Callable

from hermarium.harnesses.source import Attachment
from hermarium.model import Direction

_DATA_URL = re.compile(r"data:([\w.+-]+/[\w.+-]+);base64,((?:[A-Za-z0-9+/]{4})++(?:[A-Za-z0-9+/]{2,3}={1,2})?)")
_REFERENCE = re.compile(r";hermarium-sha256,([0-9a-f]{64})")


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


def put_back(text: str, read: Callable[[str], bytes | None]) -> str:
    """The row as the harness stored it, given a way to read bytes by their SHA-256."""

    def data(reference: re.Match[str]) -> str:
        content = read(reference[1])
        return reference[0] if content is None else f";base64,{base64.b64encode(content).decode()}"

    return _REFERENCE.sub(data, text)
