"""Which chunks hold which of a question's keywords. The work is bounded, however common a word is."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, cached_property

from hermarium.days import DAY
from hermarium.history.memo import until_changed
from hermarium.search.questions import Keyword
from hermarium.vault.index import chunks as ranks
from hermarium.vault.index.words import Clauses
from hermarium.vault.queries.search import Index, extent

# How much a hit counts, by where it is.
TIER_WEIGHTS = {
    ranks.NAME_TIER: 1.0,
    ranks.SAID_TIER: 1.0,
    ranks.EXTRA_TIER: 0.9,
    ranks.OWNER_TIER: 0.7,
    ranks.CRON_TIER: 0.35,
    ranks.NOTICE_TIER: 0.3,
    ranks.TOOL_TIER: 0.3,
}
_SAID, _OF_OTHER_TIERS = 700, 150  # How many of a word's newest chunks are looked at.
_SAID_TIER_ALONE = range(ranks.SAID_TIER, ranks.SAID_TIER + 1)
_ENOUGH_SAID = 20
_A_DAY = 25  # How many equally good chunks of one day go before those of other days.
_CORRECTED = 0.5  # How much a word counts that only resembles the one that was typed.
_remembered_extent = until_changed(extent)


class Holders:
    """A set of keywords is a number here, with a bit for each."""

    def __init__(self, index: Index, keywords: list[Keyword], depth: int = 1) -> None:
        """`depth` multiplies the bounds."""
        self._index, self._depth = index, depth
        self.every = (1 << len(keywords)) - 1
        self.held: dict[int, int] = {}  # By chunk id.
        required = [each.terms for each in keywords if each.required]
        implied = sum(1 << at for at, each in enumerate(keywords) if each.required)
        optional = {1 << at: each.terms for at, each in enumerate(keywords) if not each.required}
        counts, cut_short = {}, {}
        for bit, clauses in [(0, required)] * bool(required) + [(b, [*required, t]) for b, t in optional.items()]:
            note = self._note_said_first if len(keywords) == depth == 1 else self._note
            found, cut_short[bit] = note(bit | implied, clauses, index.tiers)
            counts[bit] = self._estimate(found) if len(keywords) > 1 else 1
        uses = [counts.get(1 << at, counts.get(0, 1)) for at in range(len(keywords))]
        self.are_all = not any(cut_short.values())
        if not self.are_all and len(counts) > 1:
            # An old chunk may hold several words, and be among the newest of none of them.
            rarest_first = sorted(range(len(keywords)), key=uses.__getitem__)
            self._note(self.every, [keywords[at].terms for at in rarest_first], index.tiers)
            rarest = sorted((bit for bit in optional if counts[bit]), key=counts.__getitem__)[:2]
            for bit in (bit for bit in optional if ranks.SAID_TIER in cut_short[bit]):
                if others := [term for other in rarest if other != bit for term in optional[other]]:
                    self._note(bit | implied, [*required, optional[bit], others], _SAID_TIER_ALONE)
        self._rarities = [
            self._rarity(count) * (_CORRECTED if each.corrected else 1)
            for count, each in zip(uses, keywords, strict=True)
        ]
        self.weight = cache(self._weight)

    @cached_property
    def _extent(self) -> tuple[int, float]:
        return _remembered_extent(self._index.view, self._index.filters.bot_id)

    def _weight(self, keywords: int) -> float:
        """BM25's inverse document frequency, added up."""
        return sum(rarity for at, rarity in enumerate(self._rarities) if keywords >> at & 1)

    def best_first(self) -> Iterator[int]:
        """Chunk ids in the order that their words and tiers alone suggest."""
        alike = defaultdict[tuple[int, int], list[int]](list)
        for chunk_id, keywords in self.held.items():
            alike[keywords, chunk_id >> ranks.TIER_BITS].append(chunk_id)
        later: list[int] = []
        for key in sorted(alike, key=lambda key: (key[0] != self.every, -self.weight(key[0]) * TIER_WEIGHTS[key[1]])):
            days = defaultdict[int, int](int)
            for chunk_id in sorted(alike[key], reverse=True):
                days[day := chunk_id >> ranks.COUNTER_BITS] += 1
                if days[day] <= _A_DAY:
                    yield chunk_id
                else:
                    later.append(chunk_id)
        yield from later

    def _note_said_first(self, keywords: int, clauses: Clauses, tiers: range) -> tuple[list[int], set[int]]:
        """For one keyword, tool calls and notices rank last. If enough was said, they wait for the next depth."""
        lower = range(tiers.start, ranks.SAID_TIER)
        found, cut_short = self._note(keywords, clauses, range(ranks.SAID_TIER, tiers.stop))
        if len(_said(found)) >= _ENOUGH_SAID:
            return found, cut_short.union(lower)
        more, cut_too = self._note(keywords, clauses, lower)
        return found + more, cut_short | cut_too

    def _note(self, keywords: int, clauses: Clauses, tiers: range) -> tuple[list[int], set[int]]:
        """Returns the chunks that match, and the tiers that may have more."""
        found, cut_short = [], set()
        while tiers:
            limit = (_SAID if tiers[-1] >= ranks.SAID_TIER else _OF_OTHER_TIERS) * self._depth
            ids = self._index.newest(clauses, limit, tiers)
            if len(ids) < limit:
                found += ids
                break
            # The limit was reached in this tier. It is asked for alone if higher ones took much of its share.
            tier = ranks.tier_of(ids[-1])
            higher = ids[: _above(ids, tier)]
            again = len(higher) > limit // 2
            found += higher if again else ids
            cut_short |= set() if again else {tier}
            tiers = range(tiers.start, tier + again)
            if ranks.SAID_TIER in cut_short and self._depth == 1:
                # Tool calls and notices rank last, so for so common a word they wait for the next depth.
                cut_short.update(tiers)
                break
        held = self.held
        for chunk_id in found:
            held[chunk_id] = held.get(chunk_id, 0) | keywords
        return found, cut_short

    def _estimate(self, found: list[int]) -> float:
        """How many messages hold a word, going by the days that its newest ones span. Other chunks count a little."""
        said = _said(found)
        count = float(len(said))
        if count >= _SAID * self._depth // 2:
            newest, began = ranks.day_of(said[0]) + 1, self._extent[1]
            count *= max((newest - began // DAY) / (newest - ranks.day_of(said[-1])), 1)
        return count + (len(found) - len(said)) / 20

    def _rarity(self, count: float) -> float:
        if self.every == 1:
            return 1.0
        total = max(self._extent[0], count + 1)
        return math.log(1 + (total - count + 0.5) / (count + 0.5))


def _above(ids: list[int], tier: int) -> int:
    """How many of the ids, which are in falling order, are in a higher tier."""
    return bisect_left(ids, -tier, key=lambda each: -ranks.tier_of(each))


def _said(ids: list[int]) -> list[int]:
    return ids[_above(ids, ranks.SAID_TIER) : _above(ids, ranks.SAID_TIER - 1)]
