"""Reads another program's SQLite database without harming it: never writable, and no lock held between queries."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

import apsw
lazy import apsw.ext

from hermarium import disk
from hermarium.errors import SourceError

_PATIENCE_MS = 5000
_CACHE_KB = 256  # Most pages are read once, and every profile has a connection of its own.
_COMMIT_SECONDS = 0.25


def log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def database_stamp(path: Path) -> str:
    """A commit is written some moments before readers can see it, so a stamp that is very fresh changes once more."""
    stamp, now = disk.stamp(path, log_of(path)), time.time()
    for each in (path, log_of(path)):
        with suppress(FileNotFoundError, NotADirectoryError):
            if (status := each.stat()).st_size and abs(now - status.st_mtime) < _COMMIT_SECONDS:
                return f"{stamp} settling"
    return stamp


def uri_of(path: PurePath) -> str:
    """SQLite refuses a host in a URI, so the server of a Windows network path goes into the URI's path."""
    text = path.as_posix()
    return "file://" + quote(os.fsencode(text if text.startswith("/") else f"/{text}"), safe="/:")


class ReadOnlyDatabase:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._columns: dict[str, tuple[str, ...]] = {}
        # SQLite can't make its side files in a read-only folder. With no log there, the main file is all there is.
        frozen = not os.access(path.parent, os.W_OK) and not log_of(path).exists()
        uri = f"{uri_of(path.absolute())}?mode=ro{'&immutable=1' * frozen}"
        try:
            self._connection = apsw.Connection(uri, apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI)
            self._connection.set_busy_timeout(_PATIENCE_MS)
            self._connection.pragma("cache_size", -_CACHE_KB)
        except apsw.Error as error:
            raise SourceError(f"{path} can't be opened: {error}") from None

    def all(self, query: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            try:
                return self._connection.execute(query, parameters).fetchall()
            except UnicodeDecodeError:
                return self._with_invalid_text(query, parameters)
        except (apsw.Error, UnicodeDecodeError) as error:
            raise SourceError(f"{self.path} can't be read: {error}") from None

    def _with_invalid_text(self, query: str, parameters: Sequence[Any]) -> list[Any]:
        """SQLite lets a text hold any bytes, and apsw refuses those that aren't UTF-8. So fetch each text as bytes."""
        names = [
            f"c{index}" for index in range(len(apsw.ext.query_info(self._connection, query, parameters).description))
        ]
        pairs = (
            f"typeof({name}) = 'text', iif(typeof({name}) = 'text', CAST({name} AS BLOB), {name})" for name in names
        )
        found = self._connection.execute(
            f"WITH found({', '.join(names)}) AS ({query}) SELECT {', '.join(pairs)} FROM found", parameters
        )
        return [
            tuple(
                value.decode("utf-8", "replace") if text else value
                for text, value in zip(row[::2], row[1::2], strict=True)
            )
            for row in found
        ]

    def records(self, table: str, condition: str = "true", parameters: Sequence[Any] = ()) -> list[dict[str, Any]]:
        """Whole rows by column name. A table that doesn't exist has none."""
        names = self.columns(table)
        found = self.all(f"{_select(table, names)} WHERE {condition}", parameters) if names else []
        return [dict(zip(names, row, strict=True)) for row in found]

    def columns(self, table: str) -> tuple[str, ...]:
        if table not in self._columns:
            self._columns[table] = tuple(
                name for (name,) in self.all("SELECT name FROM pragma_table_info(?)", (table,))
            )
        return self._columns[table]

    def close(self) -> None:
        self._connection.close()


@lru_cache
def _select(table: str, names: tuple[str, ...]) -> str:
    return f'SELECT {quoted(names)} FROM "{table}"'


def quoted(names: Sequence[str]) -> str:
    return ", ".join('"{}"'.format(name.replace('"', '""')) for name in names)
