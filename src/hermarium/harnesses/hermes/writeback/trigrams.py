"""Keeps Hermes' trigram index as Hermes' own SQLite would.

Older SQLite releases stop indexing a text at its first NUL, and ours goes on. Hermes starts every row that holds an
image with a NUL, so to delete or insert one our way would leave an index that Hermes' SQLite finds malformed.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import apsw

from hermarium.harnesses.readonly import ReadOnlyDatabase


def index_stops_at_nul(database: ReadOnlyDatabase, messages: Iterable[Mapping[str, Any]]) -> bool:
    """Told from how many trigrams the index counts in these rows."""
    for row in messages:
        before, nul, _ = row["content"].partition("\0") if isinstance(row["content"], str) else ("", "", "")
        for sizes in database.records("messages_fts_trigram_docsize", "id = ?", (row["id"],)) if nul else ():
            if _first_varint(sizes["sz"]) == max(len(before) - 2, 0):
                return True
    return False


def way_with_nul(database: ReadOnlyDatabase) -> bool | None:
    """Whether the index stops at NUL, or None if it has no row to tell by."""
    if not database.columns("messages_fts_trigram_docsize"):
        return False
    indexed = "id IN (SELECT id FROM messages_fts_trigram_docsize)"
    examples = database.records("messages", f"substr(CAST(content AS BLOB), 1, 1) = x'00' AND {indexed} LIMIT 1")
    return index_stops_at_nul(database, examples) if examples else None


def stop_at_nul(connection: apsw.Connection) -> None:
    def tokenizer(_: apsw.Connection, arguments: list[str]) -> Any:
        own = apsw.Connection(":memory:").fts5_tokenizer("trigram", arguments)
        return lambda text, flags, locale: own(text.partition(b"\0")[0], flags, locale)

    connection.register_fts5_tokenizer("trigram", tokenizer)


def _first_varint(data: bytes) -> int:
    value = 0
    for byte in data:
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            break
    return value
