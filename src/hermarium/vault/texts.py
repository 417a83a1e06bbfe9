"""How the vault holds text: a short one in its column, a long one compressed and once, by its hash."""

import sys
from collections.abc import Iterable
from hashlib import sha256

from sqlalchemy import Connection, bindparam, select

from hermarium.codec import to_bytes, to_text
from hermarium.vault import schema
from hermarium.vault.sql import in_groups

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_INLINE, REFERENCE = b"\0", b"\1"
_LONGEST_INLINE = 200
_BY_REFERENCE = select(schema.texts).where(schema.texts.c.reference.in_(bindparam("references", expanding=True)))


def reference_to(data: bytes) -> bytes:
    return REFERENCE + sha256(data).digest()[:16]


def inflate(compressed: bytes) -> bytes:
    try:
        return zstd.decompress(compressed)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None


class Packer:
    """Turns texts into column values, and gathers the long ones for the `texts` table."""

    def __init__(self) -> None:
        self.long_texts: dict[bytes, bytes] = {}
        self._packed: dict[str, bytes] = {}
        self._compressor = zstd.ZstdCompressor(level=1)

    def pack(self, text: str | None) -> bytes | None:
        if text is None:
            return None
        if len(text) <= _LONGEST_INLINE:
            return _INLINE + text.encode("utf-8", "surrogatepass")
        reference = self._packed.get(text)
        if reference is None:
            data = to_bytes(text)
            reference = self._packed[text] = reference_to(data)
            self.long_texts[reference] = self._compressor.compress(data, zstd.ZstdCompressor.FLUSH_FRAME)
        return reference


class Unpacker:
    """Fetches many packed values at once, then gives their text."""

    def __init__(self, connection: Connection, values: Iterable[bytes | None]) -> None:
        references = {value for value in values if value and value[:1] == REFERENCE}
        self._compressed: dict[bytes, bytes] = {
            reference: compressed
            for group in in_groups(references)
            for reference, compressed in connection.execute(_BY_REFERENCE, {"references": group})
        }

    def text(self, value: bytes | None) -> str:
        return self.optional(value) or ""

    def optional(self, value: bytes | None) -> str | None:
        if value is None:
            return None
        return to_text(value[1:] if value[:1] == _INLINE else inflate(self._compressed[value]))
