"""Lets SQLAlchemy run on apsw, which brings a current SQLite of its own."""

from collections.abc import Iterable, Sequence
from itertools import islice
from types import SimpleNamespace
from typing import Any

import apsw
from sqlalchemy.dialects import registry
from sqlalchemy.dialects.sqlite.base import SQLiteDialect

URL = "sqlite+apsw://"
_SQLITE_VERSION = tuple(map(int, apsw.sqlite_lib_version().split(".")))


class Cursor:
    """Fetches eagerly, since apsw forgets a result's columns once its rows run out."""

    def __init__(self, connection: apsw.Connection) -> None:
        self._connection = connection
        self.description: Sequence[Any] | None = None

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> None:
        cursor = self._connection.cursor()
        cursor.exec_trace = self._describe
        self._finish(cursor.execute(statement, parameters))

    def executemany(self, statement: str, parameters: Iterable[Sequence[Any]]) -> None:
        self._finish(self._connection.executemany(statement, parameters))

    def _describe(self, cursor: apsw.Cursor, *_: Any) -> bool:
        self.description = cursor.description or None
        return True

    def _finish(self, cursor: apsw.Cursor) -> None:
        self._rows = iter(cursor.fetchall())
        self.rowcount, self.lastrowid = self._connection.changes(), self._connection.last_insert_rowid()

    def fetchone(self) -> Any:
        return next(self._rows, None)

    def fetchmany(self, size: int = 1) -> list[Any]:
        return list(islice(self._rows, size))

    def fetchall(self) -> list[Any]:
        return list(self._rows)

    def close(self) -> None:
        self._rows = iter(())


class DriverConnection:
    def __init__(self, connection: apsw.Connection) -> None:
        self.apsw = connection

    def cursor(self) -> Cursor:
        return Cursor(self.apsw)

    def commit(self) -> None:
        if self.apsw.in_transaction:
            self.apsw.execute("COMMIT")

    def rollback(self) -> None:
        if self.apsw.in_transaction:
            self.apsw.execute("ROLLBACK")

    def close(self) -> None:
        self.apsw.close()


class ApswDialect(SQLiteDialect):
    driver = "apsw"
    supports_statement_cache = True
    supports_sane_multi_rowcount = False

    @classmethod
    def import_dbapi(cls) -> Any:
        return SimpleNamespace(paramstyle="qmark", Error=apsw.Error, Binary=bytes, sqlite_version_info=_SQLITE_VERSION)

    def _get_server_version_info(self, connection: object) -> tuple[int, ...]:
        return _SQLITE_VERSION


registry.register("sqlite.apsw", __name__, "ApswDialect")
