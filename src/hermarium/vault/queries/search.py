"""Finds the chunks that hold some words, and what ranking needs to know about them."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import starmap
from typing import Any, NamedTuple

from msgspec import Struct
from sqlalchemy import ColumnElement, FromClause, Select, Subquery, bindparam, func, select

from hermarium.vault.index import chunks as ranks
from hermarium.vault.index.words import Clauses, Term
from hermarium.vault.scope import View
from hermarium.vault.sql import Among
from hermarium.vault.storage.texts import Packer

REACH = 2  # How many turns on each side of a message are its neighbours.


class Filters(Struct, frozen=True, kw_only=True):
    bot_id: int | None = None
    since: float | None = None
    until: float | None = None
    role: str | None = None  # A chunk's kind.
    channel: str | None = None
    tools: bool = True
    only_said: bool = False  # Neither tool calls nor notices.
    session_ids: frozenset[int] | None = None  # A conversation, or all that a chat may see.


class Candidate(Struct, frozen=True, gc=False):
    """A chunk, without its text."""

    id: int
    bot_id: int
    owner_id: int
    tool_call: int | None
    kind: str
    at: float
    length: int | None  # An earlier release stored none.
    sender: str | None
    session_id: int | None
    channel: str | None
    relation: str | None


class Index:
    """The search index, as far as a view and some filters show it."""

    def __init__(self, view: View, filters: Filters) -> None:
        self.view, self.filters = view, filters
        self._tables = _Tables(view.chunks, view.sessions, view.messages, limited=view.scope.bots is not None)
        last = ranks.OWNER_TIER if view.scope.owner else ranks.EXTRA_TIER
        first = ranks.SAID_TIER if filters.only_said else ranks.TOOL_TIER if filters.tools else ranks.NOTICE_TIER
        self.tiers = range(first, last + 1)
        self.is_whole = view.scope.owner and filters == Filters()
        view.begin_search()

    def newest(self, clauses: Clauses, limit: int, tiers: range | None = None) -> list[int]:
        """The ids of matching chunks, highest first."""
        tiers = self.tiers if tiers is None else tiers
        first, end = ranks.first_of_tier(tiers.start), ranks.first_of_tier(tiers.stop)
        # Tool calls and notices are most of the index, so they are visited only if the rest has too few.
        middle = min(max(first, ranks.first_of_tier(ranks.SAID_TIER)), end)
        found = self.between(clauses, middle, end - 1, limit)
        return found + self.between(clauses, first, middle - 1, limit - len(found))

    def between(self, clauses: Clauses, first: int, last: int, limit: int) -> list[int]:
        if first > last or not limit:
            return []
        matches, parameters, _ = self.view.vault.backend.matching(clauses)
        bounds = {"first": first, "last": last, "most": limit}
        return self.view.values(_matching(self._tables, self.filters, matches), parameters | bounds)

    def has(self, terms: Sequence[Term]) -> bool:
        """Whether any chunk holds one of the terms."""
        _, parameters, matches = self.view.vault.backend.matching([terms])
        bounds = {"first": ranks.first_of_tier(self.tiers.start), "last": ranks.first_of_tier(self.tiers.stop) - 1}
        query = _matching(self._tables, self.filters, matches, ordered=False)
        return bool(self.view.values(query, parameters | bounds | {"most": 1}))

    def candidates(self, ids: Collection[int]) -> list[Candidate]:
        return self._candidates("id", ids)

    def said_in(self, message_ids: Collection[int]) -> list[Candidate]:
        """The first chunk of each of these messages' own words, where the filters let it pass."""
        return self._candidates("owner_id", message_ids)

    def _candidates(self, key: str, values: Collection[int]) -> list[Candidate]:
        found = self.view.all(_described(self._tables, self.filters, key), {"keys": list(values)}) if values else []
        return list(starmap(Candidate, found))

    def neighbours(self, message_ids: Collection[int]) -> dict[int, Sequence[int | None]]:
        """For each message, the turns before it and then those after it, nearest first."""
        found = self.view.all(_neighbours(self._tables.messages), {"keys": list(message_ids)}) if message_ids else []
        return {row[0]: row[1:] for row in found}


def extent(view: View, bot_id: int | None) -> tuple[int, float]:
    """How many messages were said, and when the first session began."""
    sessions = view.sessions
    totals = select(func.sum(sessions.c.messages), func.min(sessions.c.started_at))
    count, began = view.first(totals if bot_id is None else totals.where(sessions.c.bot_id == bot_id))
    return int(count or 0), began or 0.0


# Building a statement takes longer than running it, so each is built once for a scope and its filters.
class _Tables(NamedTuple):
    chunks: FromClause
    sessions: FromClause
    messages: FromClause
    limited: bool


@lru_cache(maxsize=64)
def _matching(tables: _Tables, filters: Filters, matches: Subquery, *, ordered: bool = True) -> Select[Any]:
    query = select(matches.c.id).order_by(matches.c.id.desc() if ordered else None).limit(bindparam("most"))
    conditions = _conditions(tables, filters)
    if not (conditions or tables.limited):
        return query
    # As a subquery, so that no engine begins with the chunks.
    passing = select(tables.chunks.c.id).where(tables.chunks.c.id == matches.c.id, *conditions).correlate(matches)
    return query.where(passing.scalar_subquery().is_not(None))


@lru_cache(maxsize=64)
def _described(tables: _Tables, filters: Filters, key: str) -> Select[Any]:
    chunks, sessions = tables.chunks, tables.sessions.alias()
    query = select(*chunks.c[Candidate.__struct_fields__[:-2]], sessions.c.channel, sessions.c.relation)
    query = query.outerjoin_from(chunks, sessions, sessions.c.id == chunks.c.session_id)
    query = query.where(Among(chunks.c[key], "keys"))
    if key == "id":
        return query
    return query.where(chunks.c.start == 0, chunks.c.tool_call.is_(None), *_conditions(tables, filters))


@lru_cache(maxsize=16)
def _neighbours(messages: FromClause) -> Select[Any]:
    other = messages.alias()
    spoken = select(other.c.id).where(
        other.c.session_id == messages.c.session_id, other.c.role != "notice", other.c.text != Packer.inline("")
    )
    before = spoken.where(other.c.position < messages.c.position).order_by(other.c.position.desc())
    after = spoken.where(other.c.position > messages.c.position).order_by(other.c.position)
    around = [side.limit(1).offset(step).scalar_subquery() for side in (before, after) for step in range(REACH)]
    return select(messages.c.id, *around).where(Among(messages.c.id, "keys"))


def _conditions(tables: _Tables, filters: Filters) -> list[ColumnElement[bool]]:
    chunks, sessions, conditions = tables.chunks, tables.sessions, []
    if filters.bot_id is not None:
        conditions.append(chunks.c.bot_id == filters.bot_id)
    if filters.since is not None:
        conditions.append(chunks.c.at >= filters.since)
    if filters.until is not None:
        conditions.append(chunks.c.at < filters.until)
    if filters.only_said:
        conditions.append(chunks.c.kind.not_in(("notice", "digest")))
    if filters.role:
        conditions.append(chunks.c.kind == filters.role)
    if filters.session_ids is not None:
        conditions.append(
            chunks.c.session_id.in_(
                bindparam("sessions", sorted(filters.session_ids), expanding=True, literal_execute=True)
            )
        )
    if filters.channel:
        channel = select(sessions.c.channel).where(sessions.c.id == chunks.c.session_id)
        conditions.append(channel.scalar_subquery() == filters.channel)
    return conditions
