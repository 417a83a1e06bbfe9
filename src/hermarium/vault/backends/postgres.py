"""The vault in a private schema of a PostgreSQL database. It keeps no session state, so any pooler will do."""

import operator
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain, count, repeat
from typing import Any, cast

import psycopg
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    FromClause,
    Table,
    bindparam,
    column,
    create_engine,
    event,
    select,
    table,
    text,
)
from sqlalchemy.dialects.postgresql import TSQUERY
from sqlalchemy.engine import make_url
from sqlalchemy.exc import ArgumentError
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler

from hermarium.errors import HermariumError
from hermarium.vault import schema
from hermarium.vault.backends import Backend, Matching
from hermarium.vault.columns import Columns
from hermarium.vault.index.chunks import SAID_TIER, first_of_tier
from hermarium.vault.index.pairs import pair_bits, required_pairs
from hermarium.vault.index.words import Clauses, Term, words_of
from hermarium.vault.sql import Among, without_index

SCHEMA = "hermarium"  # Not `public`, which Supabase's Data API exposes.
_SCHEMA_LOCK = 0x4845524D
_LONGEST_WORD = 500  # Characters: a lexeme must stay under 2 KB.
_POSITIONS = [f":{position}" for position in range(1, 16_384)]
_MOST_POSITIONS = 255
_WORTH_COPYING = 20
# Tool output and notices are most of the text, and rank last. A search of the rest needn't visit them.
_FIRST_SAID = first_of_tier(SAID_TIER)
_LOWER, _UPPER = f"id + 0 < {_FIRST_SAID}", f"id + 0 >= {_FIRST_SAID}"
WORD_INDEXES = f"""
    CREATE INDEX lower_words ON {SCHEMA}.search USING gin (words) WHERE {_LOWER};
    CREATE INDEX upper_words ON {SCHEMA}.search USING gin (words) WHERE {_UPPER}
"""
PAIRS_COLUMN = f"ALTER TABLE {SCHEMA}.search ADD pairs bytea, ALTER pairs SET STORAGE PLAIN"

# Set here, since naming this dialect in the schema would make every command import it.
schema.stale_sessions.dialect_options["postgresql"]["where"] = schema.sessions.c.stale


@event.listens_for(schema.blocks, "after_create")
def _store_uncompressed(_: Table, connection: Connection, **__: Any) -> None:
    """Blocks are compressed already."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"ALTER TABLE {SCHEMA}.blocks ALTER compressed SET STORAGE EXTERNAL")


@compiles(Among, "postgresql")
def _among(element: Among, compiler: SQLCompiler, **options: Any) -> str:
    column, numbers = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} = ANY(translate({numbers}::text, '[]', '{{}}')::bigint[])"


_search = table("search", column("id", BigInteger), column("words"), schema=SCHEMA)


def _holds(search: FromClause, parameter: str) -> ColumnElement[bool]:
    return search.c.words.bool_op("@@")(bindparam(parameter).cast(TSQUERY))


# This id, and the offset, keep the planner from going through every chunk in the order of their ids.
_id = without_index(_search.c.id).label("id")
_indexes = text(f"({_LOWER} AND :first < {_FIRST_SAID} OR {_UPPER} AND :last >= {_FIRST_SAID})")
_wanted = _holds(_search, "words"), _id.between(bindparam("first"), bindparam("last")), _indexes
_with_words = select(_id).where(*_wanted).offset(0)
_WITH_WORDS, _UNORDERED = _with_words.order_by(_id.desc()).subquery("with_words"), _with_words.subquery("unordered")
# The index has no positions, so a phrase is looked for in each chunk that may have its pairs, until enough are found.
# A chunk that format 0002 indexed has no bits, and may have any pair.
_has_pairs = text(
    "NOT EXISTS (SELECT FROM unnest(CAST(:pairs AS int[])) pair WHERE get_bit(pairs, mod(pair, bit_length(pairs))) = 0)"
)
_with_pairs = _with_words.where(_has_pairs).order_by(_id.desc()).subquery("with_pairs")
_same = _search.alias()
_in_order = select(_holds(_same, "phrases")).where(_same.c.id == _with_pairs.c.id).scalar_subquery()
_WITH_PHRASES = select(_with_pairs).where(_in_order).subquery("with_phrases")


class Postgres(Backend):
    failure = psycopg.Error
    search = _search
    search_id = search.c.id

    def __init__(self, url: str) -> None:
        try:
            address = make_url(url)
        except ArgumentError, ValueError:
            address = None
        if address is None or not address.drivername.startswith("postgres"):
            raise HermariumError("`vault.url` must look like postgresql://user:password@host:5432/database")
        self.engine = create_engine(
            address.set(drivername="postgresql+psycopg"),
            connect_args={"prepare_threshold": None, "connect_timeout": 10, "client_encoding": "utf8"},
            execution_options={"schema_translate_map": {None: SCHEMA}},
            pool_pre_ping=True,
            pool_use_lifo=True,
            max_overflow=15,
        )
        self._snapshots = self.engine.execution_options(isolation_level="REPEATABLE READ")

    def reading(self) -> AbstractContextManager[Connection]:
        return self._snapshots.begin()

    def writing(self) -> AbstractContextManager[Connection]:
        return self.engine.begin()

    def claim_schema(self, connection: Connection) -> None:
        driver = _driver(connection)
        driver.execute("SELECT pg_advisory_xact_lock(%s)", [_SCHEMA_LOCK])
        if driver.execute("SHOW server_encoding").fetchall() != [("UTF8",)]:
            raise HermariumError("The PostgreSQL database must have the encoding UTF8.")
        if not driver.execute("SELECT 1 FROM pg_namespace WHERE nspname = %s", [SCHEMA]).fetchone():
            driver.execute(f"CREATE SCHEMA {SCHEMA}; REVOKE ALL ON SCHEMA {SCHEMA} FROM PUBLIC")

    def create_search(self, connection: Connection) -> None:
        _driver(connection).execute(f"""
            DROP TABLE IF EXISTS {SCHEMA}.search;
            CREATE TABLE {SCHEMA}.search (id bigint PRIMARY KEY, words tsvector NOT NULL);
            ALTER TABLE {SCHEMA}.search ALTER words SET STORAGE EXTERNAL;
            {PAIRS_COLUMN};
            {WORD_INDEXES}
        """)

    def insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        rows = list(zip(*columns.values(), strict=True))
        driver, target = _driver(connection), '{}."{}" ("{}")'.format(SCHEMA, table.name, '","'.join(columns))
        if len(rows) >= _WORTH_COPYING:
            try:
                with driver.transaction(), driver.cursor().copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy:
                    copy.set_types([_type_of(table.c[name]) for name in columns])
                    for row in rows:
                        copy.write_row(row)
                return
            except psycopg.errors.UniqueViolation:
                pass  # COPY can't pass over a row that is there already.
        marks = ",".join(["%s"] * len(columns))
        driver.cursor().executemany(f"INSERT INTO {target} VALUES ({marks}) ON CONFLICT DO NOTHING", rows)

    def update(self, connection: Connection, table: Table, columns: Columns) -> None:
        same, *changes = (f'"{name}" = %({name})s' for name in columns)
        statement = f'UPDATE {SCHEMA}."{table.name}" SET {", ".join(changes)} WHERE {same}'
        rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        _driver(connection).cursor().executemany(statement, rows)

    def lookup(self, connection: Connection, columns: Sequence[Column[Any]], keys: list[Any]) -> Sequence[Any]:
        names, key = ",".join(each.name for each in columns), columns[0]
        statement = f"SELECT {names} FROM {SCHEMA}.{key.table.name} WHERE {key.name} = ANY(%b::{_type_of(key)}[])"
        return _driver(connection).execute(statement, [keys], binary=True).fetchall()

    def index(self, connection: Connection, folded_texts: Sequence[tuple[int, str]]) -> None:
        _driver(connection).execute("SET LOCAL gin_pending_list_limit = '128MB'")  # They are merged once, below.
        # The words are ours, not those of PostgreSQL's parser, which is slower and would part them elsewhere.
        with _driver(connection).cursor().copy(f"COPY {SCHEMA}.search FROM STDIN") as copy:
            for chunk_id, folded in sorted(folded_texts):  # So that a tier's rows share pages.
                words = words_of(folded)
                positions = chain(_POSITIONS, repeat(_POSITIONS[-1]))
                numbered = map(operator.add, _spread(_lexemes(words)), positions, strict=False)
                copy.write(f"{chunk_id}\t{' '.join(numbered)}\t\\\\x{pair_bits(words).hex()}\n")
        # Until they are merged in, every look-up of a word reads all of the new entries.
        for name in ("lower_words", "upper_words"):
            _driver(connection).execute(f"SELECT gin_clean_pending_list('{SCHEMA}.{name}')")

    def merge_search(self) -> bool:
        return False  # `index` leaves nothing pending.

    def matching(self, clauses: Clauses) -> Matching:
        words = {"words": _query(clauses, _all_words)}
        if all(len(term.words) == 1 for terms in clauses for term in terms):
            return Matching(_WITH_WORDS, words, _UNORDERED)
        phrases = {"phrases": _query(clauses, _phrase), "pairs": f"{{{','.join(map(str, required_pairs(clauses)))}}}"}
        return Matching(_WITH_PHRASES, words | phrases, _WITH_PHRASES)

    def begin_search(self, connection: Connection) -> None:
        # The planner doesn't count the cost of fetching each chunk's words, and would scan them all for a common one.
        # And trying every order of a hit's joins takes longer than running them as they are written.
        settings = "SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL join_collapse_limit = 1"
        _driver(connection).execute(settings)

    def known_words(self, connection: Connection, words: Collection[str]) -> set[str]:
        # A look-up reads all of a word's entries, so the larger index is left for the words that the smaller lacks.
        holders = f"SELECT FROM {SCHEMA}.search WHERE words @@ left(word, {_LONGEST_WORD})::tsquery"
        held = f"EXISTS ({holders} AND {_UPPER}) OR EXISTS ({holders} AND {_LOWER})"
        found = _driver(connection).execute(f"SELECT word FROM unnest(%s::text[]) word WHERE {held}", [list(words)])
        return {word for (word,) in found}

    def scrub(self) -> None:
        with self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            names = ", ".join(f'{SCHEMA}."{name}"' for name in [*schema.metadata.tables, "search"])
            _driver(connection).execute(f"VACUUM {names}")

    def damage(self) -> list[str]:
        return []  # The server reports a bad page when it is read, and a check reads them all.


def _lexemes(words: Sequence[str]) -> Sequence[str]:
    return words if max(map(len, words), default=0) <= _LONGEST_WORD else [word[:_LONGEST_WORD] for word in words]


def _spread(words: Sequence[str]) -> Sequence[str]:
    """A lexeme has only so many positions, so a word that needs more goes on as word_1, word_2…"""
    if len(words) <= _MOST_POSITIONS or max(Counter(words).values()) <= _MOST_POSITIONS:
        return words
    counters = defaultdict[str, Iterator[int]](count)
    return [f"{word}_{lap}" if (lap := next(counters[word]) // _MOST_POSITIONS) else word for word in words]


def _all_words(term: Term) -> str:
    return f"({' & '.join(_lexemes(term.words))}{':*' * term.prefix})"


def _query(clauses: Clauses, spelled: Callable[[Term], str]) -> str:
    return " & ".join(f"({' | '.join(map(spelled, terms))})" for terms in clauses)


def _phrase(term: Term) -> str:
    words = _lexemes(term.words)
    alternatives = [f"({word} | {word}_:*)" for word in words] if len(words) > 1 else list(words)
    if term.prefix:
        alternatives[-1] = f"{words[-1]}:*"
    return f"({' <-> '.join(alternatives)})"


def _type_of(column: Column[Any]) -> str:
    return {int: "int8", float: "float8", bool: "bool", str: "text", bytes: "bytea"}[column.type.python_type]


def _driver(connection: Connection) -> psycopg.Connection[Any]:
    return cast(psycopg.Connection[Any], connection.connection.driver_connection)
