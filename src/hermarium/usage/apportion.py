"""Spreads a session's usage over its days. Captured calls fall on their own day, and the rest by each day's calls."""

from collections import Counter
from collections.abc import Iterator, Mapping
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from hermarium.model import Usage
from hermarium.usage.prices import tokens_in
from hermarium.vault.queries.spending import SessionUse

COUNTERS = ("calls", "input", "output", "cache_read", "cache_write", "reasoning")


class Share(NamedTuple):
    day: date
    usage: Usage
    apportioned: bool = False  # A guess at this day's part of a session that ran over several.


def shares_of(session: SessionUse) -> Iterator[Share]:
    """They add up to what the harness stored, plus any captured calls that it didn't count."""
    left, weights = session.stored, session.replies
    if session.captured:
        left = [replace(usage) for usage in left]
        for day, purpose, call in session.captured:
            yield Share(day, _deduct(replace(call, calls=call.calls or 1), purpose, left))
        left = [usage for usage in left if tokens_in(usage) or (usage.cost or 0) > 1e-9]
        weights = Counter(weights) - Counter(day for day, purpose, _ in session.captured if purpose == "main")
    if not session.stored:
        # Calls were made and nobody counted their tokens: unknown, not free.
        yield from (Share(day, Usage(model=session.model or "", calls=calls)) for day, calls in weights.items())
    for usage in left:
        yield from _split(usage, weights or session.replies or {session.started: 1})


def _deduct(call: Usage, purpose: str, left: list[Usage]) -> Usage:
    """Take a captured call out of the stored totals, and give it its part of their cost if it has none."""
    holders = [usage for usage in left if tokens_in(usage)]
    # A provider may answer under another name than the one that the harness stores.
    holders = [usage for usage in holders if usage.model == call.model] or (holders if purpose == "main" else [])
    if not holders:
        return call
    total = max(holders, key=tokens_in)
    if total.cost is not None:
        if call.cost is None:
            call.cost, call.cost_estimated = total.cost * min(tokens_in(call) / tokens_in(total), 1), True
        total.cost = max(total.cost - call.cost, 0)
    for name in COUNTERS:
        setattr(total, name, max(getattr(total, name) - getattr(call, name), 0))
    return call


def _split(usage: Usage, weights: Mapping[date, int]) -> Iterator[Share]:
    if len(weights) == 1:
        yield Share(next(iter(weights)), usage)
        return
    whole, done = sum(weights.values()), 0
    for day, weight in sorted(weights.items()):
        # Differences of running totals, so that rounding loses no token.
        counts = {
            name: getattr(usage, name) * (done + weight) // whole - getattr(usage, name) * done // whole
            for name in COUNTERS
        }
        cost = None if usage.cost is None else usage.cost * weight / whole
        yield Share(day, replace(usage, cost=cost, **counts), apportioned=True)
        done += weight
