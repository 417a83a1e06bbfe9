"""Adds up a session's tokens and cost by model."""

from collections.abc import Iterable

from hermarium.model import Usage

_COUNTS = ("calls", "input", "output", "cache_read", "cache_write", "reasoning")


def count(value: object) -> int:
    if isinstance(value, str) and value.isdecimal():
        value = float(value)
    return int(value) if isinstance(value, int | float) and 0 < value < 1e13 else 0


def dollars(value: object) -> float | None:
    """Harnesses write 0 where they have no price."""
    return float(value) if isinstance(value, int | float) and 0 < value < 1e9 else None


def without_cached(usage: Usage) -> Usage:
    """For a harness whose input count includes cached tokens."""
    usage.input = max(usage.input - usage.cache_read - usage.cache_write, 0)
    return usage


def spend(totals: list[Usage], usage: Usage, times: int = 1) -> None:
    """`times` is -1 to take back a figure that a later one replaces."""
    for total in totals:
        if total.model == usage.model and total.provider == usage.provider:
            break
    else:
        totals.append(total := Usage(model=usage.model, provider=usage.provider))
    total.calls += times * usage.calls
    total.input += times * usage.input
    total.output += times * usage.output
    total.cache_read += times * usage.cache_read
    total.cache_write += times * usage.cache_write
    total.reasoning += times * usage.reasoning
    if usage.cost is not None:
        total.cost = (total.cost or 0) + times * usage.cost


def top_up(totals: list[Usage], whole: Usage) -> None:
    """Add what the session's own total has beyond its itemised calls, such as the call that named it."""
    rest = Usage(model=whole.model, provider=whole.provider)
    for name in _COUNTS:
        setattr(rest, name, max(getattr(whole, name) - sum(getattr(each, name) for each in totals), 0))
    rest.cost = dollars(round((whole.cost or 0) - sum(each.cost or 0 for each in totals), 9))
    if rest.input or (not totals and rest.output):
        spend(totals, rest)


def totalled(usages: Iterable[Usage | None]) -> list[Usage]:
    totals: list[Usage] = []
    for usage in filter(None, usages):
        spend(totals, usage)
    return totals
