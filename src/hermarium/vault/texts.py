"""How the vault holds text: a short one in its column, a long one once, by its hash.

Long texts that arrive together are compressed together, in blocks. Neighbours share most of their words, so that
takes half the space of compressing each alone.
"""

import sys
from collections.abc import Iterable, Iterator, Mapping
from hashlib import sha256

from sqlalchemy import ColumnElement, Connection, bindparam, select

from hermarium.codec import to_bytes, to_text
from hermarium.vault.schema import blocks, texts
from hermarium.vault.sql import in_groups
from hermarium.vault.transaction import Transaction

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_INLINE, _REFERENCE = b"\0", b"\1"
_LONGEST_INLINE = 200
_BLOCK = 96_000  # Bytes. Reading one text means inflating its whole block.
_PLACES = select(texts).where(texts.c.reference.in_(bindparam("references", expanding=True)))
_BLOCKS = select(blocks).where(blocks.c.id.in_(bindparam("ids", expanding=True)))


def reference_to(data: bytes) -> bytes:
    return _REFERENCE + sha256(data).digest()[:16]


def is_reference(column: ColumnElement[bytes]) -> ColumnElement[bool]:
    return column > _REFERENCE


def inflate(compressed: bytes) -> bytes:
    try:
        return zstd.decompress(compressed)
    except zstd.ZstdError as error:
        raise ValueError(str(error)) from None


class Packer:
    """Turns texts into column values, and gathers the long ones for `store_texts`."""

    def __init__(self) -> None:
        self.long_texts: dict[bytes, bytes] = {}
        self._references: dict[str, bytes] = {}

    def pack(self, text: str | None) -> bytes | None:
        if text is None:
            return None
        if len(text) <= _LONGEST_INLINE:
            return _INLINE + text.encode("utf-8", "surrogatepass")
        reference = self._references.get(text)
        if reference is None:
            data = to_bytes(text)
            reference = self._references[text] = reference_to(data)
            self.long_texts[reference] = data
        return reference


def store_texts(transaction: Transaction, long_texts: Mapping[bytes, bytes]) -> None:
    stored = {reference for (reference,) in transaction.lookup(texts.c.reference, long_texts)}
    groups = list(_in_blocks({key: data for key, data in long_texts.items() if key not in stored}))
    compressor, places, packed = zstd.ZstdCompressor(level=1), [], []
    for block_id, group in zip(transaction.new_ids(len(groups)), groups, strict=True):
        start = 0
        for reference, data in group.items():
            places.append((reference, block_id, start, len(data)))
            start += len(data)
        packed.append((block_id, compressor.compress(b"".join(group.values()), compressor.FLUSH_FRAME)))
    transaction.insert(blocks, blocks.columns.keys(), packed)
    transaction.insert(texts, texts.columns.keys(), sorted(places))


def _in_blocks(long_texts: Mapping[bytes, bytes]) -> Iterator[dict[bytes, bytes]]:
    group: dict[bytes, bytes] = {}
    size = 0
    for reference, data in long_texts.items():
        if group and size + len(data) > _BLOCK:
            yield group
            group, size = {}, 0
        group[reference] = data
        size += len(data)
    if group:
        yield group


def fetch_texts(connection: Connection, references: Iterable[bytes]) -> dict[bytes, bytes]:
    by_block: dict[int, list[tuple[bytes, int, int]]] = {}
    for group in in_groups(references):
        for reference, block_id, start, length in connection.execute(_PLACES, {"references": group}):
            by_block.setdefault(block_id, []).append((reference, start, start + length))
    found = {}
    for ids in in_groups(by_block, 100):
        for block_id, compressed in connection.execute(_BLOCKS, {"ids": ids}):
            block = inflate(compressed)
            found.update({reference: block[start:end] for reference, start, end in by_block[block_id]})
    return found


class Unpacker:
    """Fetches many packed values at once, then gives their text."""

    def __init__(self, connection: Connection, values: Iterable[bytes | None]) -> None:
        self._long_texts = fetch_texts(connection, {value for value in values if value and value[:1] == _REFERENCE})

    def text(self, value: bytes | None) -> str:
        return self.optional(value) or ""

    def optional(self, value: bytes | None) -> str | None:
        if value is None:
            return None
        return to_text(value[1:] if value[:1] == _INLINE else self._long_texts[value])
