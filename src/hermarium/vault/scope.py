"""Who may see what. Every query reads through a `View`, whose tables hold only the scope's bots."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from sqlalchemy import Connection, Executable, FromClause, Table, select

from hermarium.errors import Forbidden
from hermarium.vault import schema
from hermarium.vault.sql import without_index
from hermarium.vault.storage.texts import Unpacker
lazy from hermarium.vault import Vault


@dataclass(frozen=True)
class Scope:
    bots: frozenset[int] | None  # None is every bot.
    owner: bool = False
    pusher: str | None = None  # The name of a token that may push, and read nothing.

    def narrowed(self, bots: Iterable[int]) -> Scope:
        return Scope(frozenset(bots) if self.bots is None else self.bots & frozenset(bots))

    def require_owner(self) -> None:
        if not self.owner:
            raise Forbidden("Only the owner's token may do this.")

    def require_writer(self) -> None:
        if not (self.owner or self.pusher):
            raise Forbidden("This token may read, but not push.")


OWNER = Scope(None, owner=True)


class View:
    """One consistent state of the vault, as a scope may see it."""

    def __init__(self, vault: Vault, scope: Scope, connection: Connection) -> None:
        if scope.pusher:
            raise Forbidden("This token may push, but not read.")
        self.vault, self.scope, self._connection = vault, scope, connection
        self.zone = vault.settings.zone
        self.bots = self._visible(schema.bots)
        self.aliases = self._visible(schema.aliases)
        self.problems = self._visible(schema.problems)
        self.sessions = self._visible(schema.sessions)
        self.usage = self._visible(schema.usage)
        self.prompts = self._visible(schema.prompts)
        self.rows = self._visible(schema.rows)
        self.messages = self._visible(schema.messages)
        self.tool_calls = self._visible(schema.tool_calls)
        self.files = schema.files if scope.owner else _shareable(self._visible(schema.files))
        self.observations = self._visible(schema.observations)
        self.links = self._visible(schema.links)
        self.charges = self._visible(schema.charges)
        self.usage_history = self._visible(schema.usage_history)
        self.old_ids = self._visible(schema.old_ids)
        self.calls = self._visible(schema.calls)
        self.parts = self._visible(schema.parts)
        self.chat_events = self._visible(schema.chat_events)
        self.cron_jobs = self._visible(schema.cron_jobs)
        self.cron_runs = self._visible(schema.cron_runs)
        self.health = self._visible(schema.health)
        self.activity = self._visible(schema.activity)
        self.chunks = self._visible(schema.chunks)
        self.extra_texts = schema.extra_texts if scope.owner else _shared_texts(self._visible(schema.extra_texts))
        self.embeddings = self._visible(schema.embeddings)
        self.merges = self._visible(schema.merges)
        self.tombstones = self._visible(schema.tombstones)

    @property
    def memory_versions(self) -> FromClause:
        """All of a bot's chats share its memory, so it is the owner's alone."""
        self.scope.require_owner()
        return schema.memory_versions

    def _visible(self, table: Table) -> FromClause:
        return table if self.scope.bots is None else _only(table, self.scope.bots)

    def all(self, query: Executable, parameters: Mapping[str, Any] | None = None) -> Sequence[Any]:
        return self._connection.execute(query, parameters).all()

    def first(self, query: Executable) -> Any:
        return self._connection.execute(query).first()

    def value(self, query: Executable) -> Any:
        return self._connection.scalar(query)

    def values(self, query: Executable, parameters: Mapping[str, Any] | None = None) -> list[Any]:
        return list(self._connection.scalars(query, parameters).all())

    def begin_search(self) -> None:
        self.vault.backend.begin_search(self._connection)

    def known_words(self, words: Collection[str]) -> set[str]:
        """Those that the index holds for any bot, seen or not. So never show one before it is found in a hit."""
        return self.vault.backend.known_words(self._connection, words)

    def unpacker(self, packed: Iterable[bytes | None]) -> Unpacker:
        return Unpacker(self._connection, packed)


@lru_cache(maxsize=512)
def _only(table: Table, bots: frozenset[int]) -> FromClause:
    owner = table.c.id if table is schema.bots else table.c.bot_id
    return select(table).where(without_index(owner).in_(sorted(bots))).subquery(f"visible_{table.name}")


@lru_cache(maxsize=512)
def _shared_texts(extra_texts: FromClause) -> FromClause:
    return select(extra_texts).where(~extra_texts.c.owner_only).subquery("shared_texts")


@lru_cache(maxsize=512)
def _shareable(files: FromClause) -> FromClause:
    return select(files).where(~files.c.withheld).subquery("shareable_files")
