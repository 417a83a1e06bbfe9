"""The queries on `state.db`. Hermes adds columns without always saying so, so they are probed for."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from hermarium.codec import checksum, dumps, json_object, loads
from hermarium.errors import SourceError
from hermarium.harnesses.hermes.lineage import Head
from hermarium.harnesses.hermes.revived import as_it_was
from hermarium.harnesses.readonly import ReadOnlyDatabase, quoted
from hermarium.harnesses.times import epoch

_PAGE = 256  # In DELETE mode a query blocks Hermes' writes, so each is kept short.
_LAST_ID = (1 << 63) - 1
LEADING_COLUMNS = ("id", "role", "content", "timestamp", "active", "compacted", "display_identity")
# Hermes works these out from the rest, and fills them in later.
_DERIVED_COLUMNS = ("session_id", "display_order")


class RowCounts(NamedTuple):
    """Changes with any insert, delete, undo or compression, and needs only an index."""

    rows: int
    last_id: int
    active: int
    times: int
    last_at: float

    def __str__(self) -> str:
        return " ".join(map(repr, self))

    @classmethod
    def parse(cls, text: str) -> RowCounts:
        *numbers, last_at = text.split()
        rows, last_id, active, times = map(int, numbers)
        return cls(rows, last_id, active, times, float(last_at))


NO_ROWS = RowCounts(0, 0, 0, 0, 0.0)


class Store:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise SourceError(f"{path} has gone. The vault keeps what it held.")
        self._database = ReadOnlyDatabase(path)
        try:
            present = self._database.columns("messages")
            if not {"id", "session_id", "role"} <= set(present) or "id" not in self._database.columns("sessions"):
                raise SourceError(f"{path} is damaged, or is not Hermes' database: it has no sessions and messages.")
        except SourceError:
            self.close()
            raise

        def column(name: str, default: str) -> str:
            return f"ifnull({name}, {default})" if name in present else default

        self.row_columns = [name for name in present if name not in LEADING_COLUMNS + _DERIVED_COLUMNS]
        active, at = column("active", "1"), column("timestamp", "0")
        identity = "hex(substr(display_identity, 1, 8))" if "display_identity" in present else "NULL"
        leading = f"id, role, CAST(content AS BLOB), {at}, {active}, {column('compacted', '0')}, {identity}"
        self._select_rows = f"SELECT {', '.join(filter(None, [leading, quoted(self.row_columns)]))} FROM messages"
        self._select_times = f"SELECT id, {at} FROM messages"
        described = self._database.columns("sessions")
        self._head_columns = [name for name in described if name != "system_prompt"]
        prompt = "octet_length(system_prompt)" if "system_prompt" in described else "0"
        self._select_heads = f"SELECT rowid, {prompt}, {quoted(self._head_columns)} FROM sessions"
        self._counts = f"count(*), max(id), sum({active} != 0), sum(CAST({at} * 1000 AS INTEGER) % 1000003), max({at})"

    def schema_version(self) -> int:
        return int(self._database.all("SELECT max(version) FROM schema_version")[0][0] or 0)

    def all_counts(self) -> dict[str, RowCounts]:
        query = f"SELECT session_id, {self._counts} FROM messages WHERE session_id > ? GROUP BY 1 ORDER BY 1 LIMIT 500"
        all_counts, after = {}, ""
        while page := self._database.all(query, (after,)):
            all_counts.update({str(session_id): _counts(values) for session_id, *values in page})
            after = page[-1][0]
        return all_counts

    def counts(self, session_id: str, through: int = _LAST_ID) -> RowCounts:
        query = f"SELECT {self._counts} FROM messages WHERE session_id = ? AND +id <= ?"
        return _counts(self._database.all(query, (session_id, through))[0])

    def all_heads(self, parsed: dict[int, Head]) -> dict[str, Head]:
        """`parsed` carries unchanged ones over from the last call."""
        before, after = dict(parsed), -_LAST_ID
        parsed.clear()
        while page := self._database.all(f"{self._select_heads} WHERE rowid > ? ORDER BY rowid LIMIT 1000", (after,)):
            after = page[-1][0]
            for row in page:
                key = hash(row)
                parsed[key] = before.get(key) or self._head_of(row)
        return {head.id: head for head in parsed.values()}

    def heads(self, session_ids: Iterable[str]) -> dict[str, Head]:
        query = f"{self._select_heads} WHERE id IN (SELECT value FROM json_each(?))"
        pages = (self._database.all(query, (dumps(page),)) for page in batched(session_ids, _PAGE, strict=False))
        return {head.id: head for page in pages for head in map(self._head_of, page)}

    def session_ids(self) -> set[str]:
        """An index alone has them."""
        return {str(each) for (each,) in self._database.all("SELECT id FROM sessions")}

    def sessions_with_rows_after(self, row_id: int) -> set[str]:
        query = "SELECT DISTINCT +session_id FROM messages WHERE id > ? AND +session_id > ''"
        return {str(each) for (each,) in self._database.all(query, (row_id,))}

    def _head_of(self, row: Sequence[Any]) -> Head:
        return Head.of(as_it_was(dict(zip(self._head_columns, row[2:], strict=True))), checksum(repr(row[1:])))

    def census(self) -> tuple[int, int]:
        """It changes when a session comes or goes."""
        [(count, last)] = self._database.all("SELECT (SELECT count(*) FROM sessions), max(rowid) FROM sessions")
        return count, last

    def routes(self, mirror: Path) -> list[dict[str, Any]]:
        """Each chat's current session. A mirror caught half written is read again when it is whole."""
        entries = json_object(mirror.read_bytes()) if mirror.is_file() else {}
        for row in self._database.records("gateway_routing"):
            entries[row["session_key"]] = json_object(row["entry_json"])
        return [{"session_key": key, **entry} for key, entry in entries.items() if isinstance(entry, dict)]

    def session(self, session_id: str) -> dict[str, Any]:
        return as_it_was(next(iter(self._database.records("sessions", "id = ?", (session_id,))), {}))

    def usage(self, session_id: str) -> list[dict[str, Any]]:
        return self._database.records("session_model_usage", "session_id = ?", (session_id,))

    def prompt(self, digest: str | None) -> str | None:
        found = self._database.records("system_prompts", "hash = ?", (digest,)) if digest else []
        return str(found[0]["prompt"]) if found else None

    def row_ids(self, session_id: str, last: int, through: int) -> list[int]:
        """The `last` ids up to one, or with 0 all of them."""
        ids = "SELECT id FROM messages WHERE session_id = ? AND +id <= ? ORDER BY +id DESC LIMIT ?"
        # As one value, since apsw hands the interpreter over to the writing thread at every row.
        query = f"SELECT json_group_array(id) FROM ({ids})"
        return sorted(loads(self._database.all(query, (session_id, through, last or -1))[0][0]))

    def rows(self, ids: Sequence[int]) -> Iterator[tuple[Any, ...]]:
        """LEADING_COLUMNS, then `row_columns`. Stops at the first page from which rows have vanished."""
        query = f"{self._select_rows} WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id"
        for start in range(0, len(ids), _PAGE):
            wanted = list(ids[start : start + _PAGE])
            page = self._database.all(query, (str(wanted),))
            if len(page) < len(wanted):
                return
            yield from page

    def high_water(self) -> tuple[int, float]:
        """The newest row's id and time. Hermes never gives an id twice, so they show a swapped database."""
        newest = self._database.all(f"{self._select_times} ORDER BY id DESC LIMIT 1")
        return (newest[0][0], epoch(newest[0][1]) or 0.0) if newest else (0, 0.0)

    def follows(self, high_water: tuple[int, float]) -> bool:
        row_id, at = high_water
        if found := self._database.all(f"{self._select_times} WHERE id = ?", (row_id,)):
            return bool((epoch(found[0][1]) or 0) == at)
        counters = self._database.records("sqlite_sequence", "name = 'messages'")
        return bool(row_id <= (counters[0]["seq"] if counters else 0))

    def close(self) -> None:
        self._database.close()


def _counts(values: Sequence[Any]) -> RowCounts:
    rows, last_id, active, times, last_at = values
    return RowCounts(rows, last_id, active, times, epoch(last_at) or 0.0) if rows else NO_ROWS
