"""Places a session's usage in time. The shares add up to its totals, plus any calls that the harness didn't count.

A call that was stored or captured falls at its own time. What the totals grew by between two syncs falls between
them, and within the times at which its model was used. Only there is it spread, by the replies.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from math import inf
from typing import Any, NamedTuple

from msgspec.structs import replace

from hermarium.model import Usage
from hermarium.usage.prices import tokens_in
from hermarium.vault.queries.spending import Replies, SessionUse

COUNTERS = ("calls", "input", "output", "cache_read", "cache_write", "reasoning")
_SLACK = 10.0  # Seconds between a call being counted and its reply being stored.

Place = Callable[[float], Hashable]  # The same for moments that a report doesn't tell apart.


class Share(NamedTuple):
    at: float
    usage: Usage
    itemised: bool = False
    spread_over: Collection[Any] = ()  # The places, if it is a guess at one part of what was used in several.


class _Growth(NamedTuple):
    """What one model's totals grew by."""

    after: float
    until: float
    usage: Usage


def shares_of(session: SessionUse, place: Place) -> Iterator[Share]:
    first_call = min((at for at, _, _ in session.calls), default=inf)
    histories = _histories(session, first_call - _SLACK)
    latest = [history[-1].usage for history in histories]
    counted: dict[Hashable, int] = defaultdict(int)
    for at, purpose, call in session.calls:
        call = _deduct(replace(call, calls=call.calls or 1), purpose, latest)
        counted[place(at)] += call.calls * (purpose == "main")
        yield Share(at, call, itemised=True)
    replies = sorted(session.replies)
    if not session.stored and not session.calls:
        # Calls were made and nobody counted their tokens: unknown, not free.
        yield from (Share(each.until, Usage(model=session.model or "", calls=each.calls)) for each in replies)
    for history in histories:
        for growth in history:
            untouched = len(history) == 1 and not session.calls
            if untouched or tokens_in(growth.usage) or growth.usage.calls or (growth.usage.cost or 0) > 1e-9:
                yield from _spread(growth, replies, place, counted, session.last_at)


def _histories(session: SessionUse, before: float) -> list[list[_Growth]]:
    """For each of the session's totals, how it grew. From `before` on, the calls themselves tell."""
    seen = [(at, _by_row(totals)) for at, totals in sorted(session.earlier.items(), reverse=True) if at < before]
    histories = []
    for key, total in _by_row(session.stored).items():
        history, until = [], _end_of(total, inf)
        for at, totals in seen:
            earlier = _at_most(totals.get(key) or Usage(), total)
            history.append(_Growth(at, until, _without(total, earlier)))
            total, until = earlier, _end_of(earlier, at)
        history.append(_Growth(-inf, until, total))
        histories.append(history[::-1])
    return histories


def _by_row(totals: Iterable[Usage]) -> dict[Hashable, Usage]:
    """Hermes has a row for each model and task, and what tells them apart at every sync is when they began."""
    rows: dict[Hashable, Usage] = {}
    for usage in totals:
        key: Hashable = usage.model, usage.provider, usage.first_at
        while key in rows:
            key = (key,)
        rows[key] = replace(usage)
    return rows


def _end_of(total: Usage, otherwise: float) -> float:
    return otherwise if total.last_at is None else total.last_at


def _at_most(earlier: Usage, total: Usage) -> Usage:
    """What of the total was there earlier. A harness may have learnt a cost since, or lowered a count."""
    part = replace(total, last_at=earlier.last_at)
    for name in COUNTERS:
        setattr(part, name, min(getattr(earlier, name), getattr(total, name)))
    if total.cost is not None:
        by_tokens = total.cost * tokens_in(part) / (tokens_in(total) or 1)
        part.cost = by_tokens if earlier.cost is None or earlier.cost > total.cost else earlier.cost
    return part


def _without(total: Usage, part: Usage) -> Usage:
    rest = replace(total, **{name: getattr(total, name) - getattr(part, name) for name in COUNTERS})
    rest.cost = None if total.cost is None else total.cost - (part.cost or 0)
    return rest


def _deduct(call: Usage, purpose: str, totals: Sequence[Usage]) -> Usage:
    """Take a call out of the totals, and give it its part of their cost if it has none."""
    holders = [usage for usage in totals if tokens_in(usage)]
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


def _spread(
    growth: _Growth, replies: Sequence[Replies], place: Place, counted: Mapping[Hashable, int], last_at: float
) -> Iterator[Share]:
    """`counted` has the replies whose calls are known, which take no part of what is left."""
    usage = growth.usage
    times: dict[Hashable, float] = {}
    weights: dict[Hashable, int] = defaultdict(int)
    first = -inf if usage.first_at is None else usage.first_at
    start = bisect_right(replies, max(growth.after, first - _SLACK), key=lambda each: each.until)
    for each in replies[start : bisect_right(replies, growth.until + _SLACK, key=lambda each: each.since)]:
        at = min(max(each.until, first), growth.until)
        times.setdefault(key := place(at), at)
        weights[key] += each.calls
    uncounted = {key: left for key, weight in weights.items() if (left := weight - counted.get(key, 0)) > 0}
    if len(weights := uncounted or weights) < 2:
        yield Share(times[next(iter(weights))] if weights else _end_of(usage, min(growth.until, last_at)), usage)
        return
    whole, done = sum(weights.values()), 0
    for key, weight in weights.items():
        # Differences of running totals, so that rounding loses no token.
        counts = {
            name: getattr(usage, name) * (done + weight) // whole - getattr(usage, name) * done // whole
            for name in COUNTERS
        }
        cost = None if usage.cost is None else usage.cost * weight / whole
        yield Share(times[key], replace(usage, cost=cost, **counts), spread_over=weights)
        done += weight
