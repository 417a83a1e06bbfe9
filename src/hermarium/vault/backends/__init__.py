"""All that differs between SQLite and PostgreSQL: connecting, bulk loading and the search index."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from sqlalchemy import Column, ColumnElement, Connection, Engine, Subquery, Table, TableClause

from hermarium.vault.columns import Columns
from hermarium.vault.index.words import Clauses


class Matching(NamedTuple):
    """The `id` of each chunk that matches, from the parameter `first` to `last`.

    `chunks` is one of a few constants, so that a statement which is built on it can be used again.
    """

    chunks: Subquery
    parameters: dict[str, str]
    unordered: Subquery  # The same, for when any one of them will do.


class Backend(ABC):
    engine: Engine
    failure: type[Exception]  # What the driver raises.
    search: TableClause
    search_id: ColumnElement[int]

    @abstractmethod
    def reading(self) -> AbstractContextManager[Connection]:
        """A transaction that sees one state of the vault."""

    @abstractmethod
    def writing(self) -> AbstractContextManager[Connection]:
        """A transaction that is durable once it ends."""

    @abstractmethod
    def claim_schema(self, connection: Connection) -> None:
        """Make room for the tables, and keep other processes from changing them until the transaction ends."""

    @abstractmethod
    def create_search(self, connection: Connection) -> None:
        """Make an empty index, in place of any that exists."""

    @abstractmethod
    def insert(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Add many rows. One whose key is taken is left out."""

    @abstractmethod
    def update(self, connection: Connection, table: Table, columns: Columns) -> None:
        """Change many rows, which the first column names."""

    @abstractmethod
    def lookup(self, connection: Connection, columns: Sequence[Column[Any]], keys: list[Any]) -> Sequence[Any]:
        """The rows whose first column is among many keys."""

    @abstractmethod
    def index(self, connection: Connection, folded_texts: Sequence[tuple[int, str]]) -> None: ...

    @abstractmethod
    def merge_search(self) -> bool:
        """Take a short step that makes the index quicker to search. False if there was none to take."""

    @abstractmethod
    def matching(self, clauses: Clauses) -> Matching:
        """It is quickest with the rarest clauses first."""

    @abstractmethod
    def begin_search(self, connection: Connection) -> None:
        """Make a transaction ready for `matching` and `known_words`."""

    @abstractmethod
    def known_words(self, connection: Connection, words: Collection[str]) -> set[str]:
        """Those that the index holds, for any bot."""

    @abstractmethod
    def scrub(self) -> None:
        """Leave no trace of deleted records in the database's files, as far as the engine allows."""

    @abstractmethod
    def damage(self) -> list[str]:
        """What the engine's own checks find."""
