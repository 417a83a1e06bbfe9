"""How the vault holds text: a short one in its column, a long one once, by its hash.

Long texts that arrive together are compressed together, in blocks. Neighbours share most of their words, so that
takes half the space of compressing each alone.
"""

from collections.abc import Iterable, Mapping, Sequence
from compression import zstd
from hashlib import sha256
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, select

from hermarium.codec import to_bytes, to_text
from hermarium.errors import DamagedText
from hermarium.vault.schema import blocks, texts
from hermarium.vault.sql import in_groups
from hermarium.vault.transaction import Transaction

_INLINE, _REFERENCE = b"\0", b"\1"
_LONGEST_INLINE = 200
_BLOCK = 80_000  # Bytes. Reading one text means inflating its whole block.
_DAMAGED = "Some text in the vault is damaged or missing. Run `hermarium check`."
_PLACES = select(texts).where(texts.c.reference.in_(bindparam("references", expanding=True)))
_BLOCKS = select(blocks).where(blocks.c.id.in_(bindparam("ids", expanding=True)))


def reference_to(data: bytes) -> bytes:
    return _REFERENCE + sha256(data).digest()[:16]


def is_reference(column: ColumnElement[bytes]) -> ColumnElement[bool]:
    return column > _REFERENCE


def inflate(compressed: bytes) -> bytes:
    try:
        return zstd.decompress(compressed)
    except zstd.ZstdError:
        raise DamagedText(_DAMAGED) from None


class Packer:
    """Turns texts into column values, and gathers the long ones for `in_blocks`."""

    def __init__(self) -> None:
        self.long_texts: dict[bytes, bytes] = {}
        self._references: dict[str, bytes] = {}

    @staticmethod
    def inline(text: str) -> bytes:
        return _INLINE + to_bytes(text)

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


class Block(NamedTuple):
    compressed: bytes
    places: list[tuple[bytes, int, int]]  # Each text's reference, start and length.


def in_blocks(long_texts: Mapping[bytes, bytes]) -> list[Block]:
    compressor, found = zstd.ZstdCompressor(level=2), []
    content, places = bytearray(), list[tuple[bytes, int, int]]()
    for count, (reference, data) in enumerate(long_texts.items(), start=1):
        places.append((reference, len(content), len(data)))
        content += data
        if len(content) >= _BLOCK or count == len(long_texts):
            found.append(Block(compressor.compress(content, compressor.FLUSH_FRAME), places))
            content, places = bytearray(), []
    return found


def store_texts(transaction: Transaction, packed: Sequence[Block]) -> None:
    """A block that holds a text which is there already is made again without it."""
    references = [reference for block in packed for reference, _, _ in block.places]
    stored = {reference for (reference,) in transaction.lookup(texts.c.reference, references)}
    new, rest = [], {}
    for block in packed:
        if stored and any(reference in stored for reference, _, _ in block.places):
            content = inflate(block.compressed)
            rest.update({key: content[start : start + size] for key, start, size in block.places if key not in stored})
        else:
            new.append(block)
    new += in_blocks(rest)
    numbered = list(zip(transaction.new_ids(len(new)), new, strict=True))
    transaction.insert(blocks, blocks.columns.keys(), [(block_id, block.compressed) for block_id, block in numbered])
    places = [(key, block_id, start, size) for block_id, block in numbered for key, start, size in block.places]
    transaction.insert(texts, texts.columns.keys(), sorted(places))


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
        references = {value for value in values if value and value[:1] == _REFERENCE}
        self._long_texts = fetch_texts(connection, references)
        if len(self._long_texts) < len(references):
            raise DamagedText(_DAMAGED)

    def text(self, value: bytes | None) -> str:
        return self.optional(value) or ""

    def optional(self, value: bytes | None) -> str | None:
        if value is None:
            return None
        return to_text(value[1:] if value[:1] == _INLINE else self._long_texts[value])
