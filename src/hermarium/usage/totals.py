"""Adds up tokens and cost, without losing what was unknown or estimated."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Self

from msgspec import Struct

from hermarium.model import Usage


class Totals(Struct, gc=False):
    """`input` excludes cached tokens, and `output` includes reasoning."""

    calls: int = 0
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    tokens: int = 0
    cache_hit_rate: float | None = None
    cost: float | None = None  # US dollars, for the usage that has a price. None if none has.
    estimated: bool = False  # The cost is not what a provider billed, or is apportioned.
    apportioned: bool = False  # The tokens are a guess at part of a session.
    unpriced: bool = False  # Some usage has no price, so the cost is only part of the bill.

    @classmethod
    def of(cls, usage: Usage, *, apportioned: bool) -> Self:
        return cls(
            usage.calls,
            usage.input,
            usage.output,
            usage.cache_read,
            usage.cache_write,
            usage.reasoning,
            cost=usage.cost,
            estimated=usage.cost is not None and (usage.cost_estimated or apportioned),
            apportioned=apportioned,
            unpriced=usage.cost is None,
        )


def summed(parts: Iterable[Totals]) -> Totals:
    total = Totals()
    for part in parts:
        total.calls += part.calls
        total.input += part.input
        total.output += part.output
        total.cache_read += part.cache_read
        total.cache_write += part.cache_write
        total.reasoning += part.reasoning
        total.estimated |= part.estimated
        total.apportioned |= part.apportioned
        total.unpriced |= part.unpriced
        if part.cost is not None:
            total.cost = (total.cost or 0) + part.cost
    sent = total.input + total.cache_read + total.cache_write
    total.tokens, total.cache_hit_rate = sent + total.output, total.cache_read / sent if sent else None
    return total


def each_summed[K](groups: Mapping[K, list[Totals]]) -> dict[K, Totals]:
    return {key: summed(parts) for key, parts in groups.items()}


def merged[K](tables: Iterable[Mapping[K, Totals]]) -> dict[K, Totals]:
    groups = defaultdict[K, list[Totals]](list)
    for table in tables:
        for key, totals in table.items():
            groups[key].append(totals)
    return each_summed(groups)


def shortened(table: Mapping[str, Totals], length: int = 10) -> dict[str | None, Totals]:
    """The first entries, and under None the sum of any others."""
    entries: list[tuple[str | None, Totals]] = list(table.items())
    if len(entries) > length + 1:
        entries[length:] = [(None, summed(totals for _, totals in entries[length:]))]
    return dict(entries)


def cost_in_words(totals: Totals) -> str:
    if totals.cost is None:
        return "unknown"
    amount = f"{max(totals.cost, 0.0001):.4f}" if 0 < totals.cost < 0.01 else f"{totals.cost:,.2f}"
    return f"${amount}{' ~est' * totals.estimated}{' + unknown' * totals.unpriced}"


def expense(totals: Totals) -> tuple[float, int]:
    return totals.cost or 0, totals.tokens


def dearest_first[K](table: Mapping[K, Totals]) -> dict[K, Totals]:
    return dict(sorted(table.items(), key=lambda item: expense(item[1]), reverse=True))
