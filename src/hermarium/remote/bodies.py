"""Reads a request's body into records, in bounded time and memory."""

import re
from typing import Any

import msgspec

from hermarium.codec import loads
from hermarium.errors import BadRequest, TooLarge
from hermarium.remote.protocol import MOST_VALUES, VERSION

# Each value follows a bracket, a brace or a comma that is outside any string.
_TOO_MANY_VALUES = re.compile(
    rb'(?:[^"\[{,]*+(?:"[^"\\]*+(?:\\.[^"\\]*+)*+"[^"\[{,]*+){0,2}+[\[{,]){%d}+' % MOST_VALUES
)


def parse(body: bytes, kind: Any) -> Any:
    if sum(map(body.count, b"[{,")) >= MOST_VALUES and _TOO_MANY_VALUES.match(body):
        raise TooLarge(f"A body may hold {MOST_VALUES:,} JSON values.")
    try:
        document = loads(body)
        if isinstance(document, dict) and isinstance(version := document.get("version"), int) and version > VERSION:
            raise BadRequest(f"This server speaks version {VERSION}, not {version}. Upgrade Hermarium on the server.")
        return msgspec.convert(document, kind)
    except ValueError as error:
        raise BadRequest(f"The body is not valid: {error}") from None


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The body is over the limit of {limit >> 20:,} MiB.")
