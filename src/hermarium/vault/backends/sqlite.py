"""The vault in one SQLite file, searched with a contentless FTS5 index."""

from bisect import bisect_right
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, cast

import apsw
from sqlalchemy import Column, Connection, Integer, QueuePool, Table, bindparam, column, create_engine, select, table

from hermarium.vault.backends import Backend, Matching
from hermarium.vault.backends.apsw_dialect import URL, DriverConnection
from hermarium.vault.columns import Columns
from hermarium.vault.index.words import Clauses, Term
from hermarium.vault.sql import in_groups

FILE_NAME = "vault.db"
_PATIENCE_MS = 120_000
_VALUES_A_STATEMENT = 3000  # apsw prepares a much longer one anew each time.
_VAULT_TO_LOG = 12
_NO_WORD = "¬"  # Folding leaves none in a text.
_PRAGMAS: dict[str, int | str] = {
    "journal_mode": "wal",
    "synchronous": "full",
    "cache_size": -12_000,
    "journal_size_limit": 1 << 22,
    "temp_store": "memory",
}


class SQLite(Backend):
    failure = apsw.Error
    search = table("search", column("rowid", Integer), column("search"))
    search_id = search.c.rowid
    _matches = (
        select(search_id.label("id"))
        .where(search.c.search.match(bindparam("query")), search_id.between(bindparam("first"), bindparam("last")))
        .subquery("matches")
    )

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE_NAME
        self.engine = create_engine(
            URL, creator=self._connect, poolclass=QueuePool, max_overflow=-1, pool_use_lifo=True
        )

    def _connect(self) -> DriverConnection:
        connection = apsw.Connection(str(self._path))
        connection.set_busy_timeout(_PATIENCE_MS)
        for name, value in _PRAGMAS.items():
            connection.pragma(name, value)
        return DriverConnection(connection)

    def reading(self) -> AbstractContextManager[Connection]:
        return self._transaction("BEGIN")

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with self._transaction("BEGIN IMMEDIATE") as connection:
            # The larger the indexes, the more pages a batch touches. A longer log copies each of them less often.
            driver = _driver(connection)
            driver.wal_autocheckpoint(max(driver.pragma("page_count") // _VAULT_TO_LOG, 1000))
            yield connection

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[Connection]:
        with self.engine.begin() as connection:
            _driver(connection).execute(begin)
            yield connection

    def claim_schema(self, connection: Connection) -> None:
        """The file is ours, and a write transaction has it alone."""

    def create_search(self, connection: Connection) -> None:
        _driver(connection).execute("""
            DROP TABLE IF EXISTS search;
            CREATE VIRTUAL TABLE search USING fts5(text, content='', contentless_delete=1, tokenize='ascii');
            INSERT INTO search(search, rank) VALUES ('hashsize', 33554432), ('automerge', 64), ('crisismerge', 128)
        """)

    def insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        given = _Values(columns)
        given.run(connection, f'INSERT OR IGNORE INTO "{table.name}" ("{'","'.join(given.names)}") {{}}')

    def update(self, connection: Connection, table: Table, columns: Columns) -> None:
        given = _Values(columns)
        same, *changes = (f'"{name}" = column{given.names.index(name) + 1}' for name in columns)
        given.run(connection, f'UPDATE "{table.name}" SET {", ".join(changes)} FROM ({{}}) WHERE {same}')

    def lookup(self, connection: Connection, columns: Sequence[Column[Any]], keys: list[Any]) -> Sequence[Any]:
        names, marks = ",".join(each.name for each in columns), ",".join("?" * len(keys))
        statement = f"SELECT {names} FROM {columns[0].table.name} WHERE {columns[0].name} IN ({marks})"
        return _driver(connection).execute(statement, keys).fetchall()

    def index(self, connection: Connection, folded_texts: Sequence[tuple[int, str]]) -> None:
        # FTS5 writes a segment at each statement's end, and whenever a row id goes down.
        for group in in_groups(sorted(folded_texts), 16_000):
            statement = f"INSERT INTO search(rowid, text) VALUES {','.join(['(?,?)'] * len(group))}"
            _driver(connection).execute(statement, tuple(chain.from_iterable(group)), can_cache=False)

    def merge_search(self) -> bool:
        # Each write leaves a segment, and a word is looked up in every one of them.
        with self.writing() as connection:
            driver = _driver(connection)
            before = driver.total_changes()
            driver.execute("INSERT INTO search(search, rank) VALUES ('merge', 500)")
            return driver.total_changes() - before > 1

    def matching(self, clauses: Clauses) -> Matching:
        parts = [f"({' OR '.join(map(_phrase, terms))})" for terms in clauses]
        if len(parts) > 2:
            # FTS5 moves all parts of an AND along together. Under a NOT, the first two go ahead until they agree.
            parts[:2] = [f'(({parts[0]} AND {parts[1]}) NOT "{_NO_WORD}")']
        return Matching(self._matches, {"query": " AND ".join(parts)}, self._matches)

    def begin_search(self, connection: Connection) -> None:
        _driver(connection).execute(
            "CREATE VIRTUAL TABLE IF NOT EXISTS temp.words USING fts5vocab(main, search, instance)"
        )

    def known_words(self, connection: Connection, words: Collection[str]) -> set[str]:
        # Each step finds the index's next word, and passes over all of ours that sort before it.
        driver, wanted, found, at = _driver(connection), sorted(words), set[str](), 0
        while at < len(wanted):
            following = driver.execute("SELECT term FROM temp.words WHERE term >= ? LIMIT 1", (wanted[at],)).get
            if following is None:
                break
            found.add(following)
            at = max(bisect_right(wanted, following), at + 1)
        return found.intersection(wanted)

    def scrub(self) -> None:
        with self.engine.connect() as connection:
            driver = _driver(connection)
            driver.execute("INSERT INTO search(search) VALUES ('optimize')")
            driver.pragma("temp_store", "file")  # VACUUM builds its copy there.
            driver.execute("VACUUM")
            driver.wal_checkpoint(mode=apsw.SQLITE_CHECKPOINT_TRUNCATE)
            connection.invalidate()

    def damage(self) -> list[str]:
        with self.reading() as connection:
            return [str(line) for (line,) in _driver(connection).execute("PRAGMA integrity_check") if line != "ok"]

    def copy_to(self, folder: Path) -> None:
        """A consistent copy, while the vault is in use."""
        with self.engine.connect() as connection:
            _driver(connection).execute("VACUUM INTO ?", (str(folder / FILE_NAME),))


class _Values:
    """Many rows in a few statements, since apsw hands the interpreter over at each step.

    Binding holds up the other threads, so a value that all rows share is bound once.
    """

    def __init__(self, columns: Columns) -> None:
        self._count = len(next(iter(columns.values())))
        self._shared = {name: each[0] for name, each in columns.items() if each.count(each[0]) == self._count}
        self._varying = {name: each for name, each in columns.items() if name not in self._shared}
        self.names = [*self._shared, *self._varying]

    def run(self, connection: Connection, statement: str) -> None:
        """They take the place of the statement's {}."""
        width, most = len(self._varying), _VALUES_A_STATEMENT // len(self.names)
        marks = f"({','.join([*(f'?{number + 1}' for number in range(len(self._shared))), *'?' * width])})"
        values = [None] * (self._count * width)
        for place, each in enumerate(self._varying.values()):
            values[place::width] = each
        for start in range(0, self._count, most):
            rows = min(most, self._count - start)
            filled = statement.format(f"VALUES {','.join([marks] * rows)}")
            bound = [*self._shared.values(), *values[start * width : (start + rows) * width]]
            _driver(connection).execute(filled, bound, can_cache=rows in (1, most))


def _phrase(term: Term) -> str:
    return f'"{" ".join(term.words)}"{"*" * term.prefix}'


def _driver(connection: Connection) -> apsw.Connection:
    return cast(DriverConnection, connection.connection.dbapi_connection).apsw
