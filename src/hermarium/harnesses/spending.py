"""Reads token counts and costs, and totals them for harnesses that store more than their calls."""

from collections.abc import Iterable
from contextlib import suppress

from hermarium.model import Usage

_COUNTS = ("calls", "input", "output", "cache_read", "cache_write", "reasoning")


def number(value: object) -> float:
    """Also one that is written as text. Anything else is 0."""
    if isinstance(value, str):
        with suppress(ValueError):
            return float(value)
    return value if isinstance(value, int | float) else 0


def count(value: object) -> int:
    return int(amount) if 0 < (amount := number(value)) < 1e13 else 0


def dollars(value: object) -> float | None:
    """Harnesses write 0 where they have no price."""
    return float(amount) if 0 < (amount := number(value)) < 1e9 else None


def without_cached(usage: Usage) -> Usage:
    """For a harness whose input count includes cached tokens."""
    usage.input = max(usage.input - usage.cache_read - usage.cache_write, 0)
    return usage


def spend(totals: list[Usage], usage: Usage) -> None:
    for total in totals:
        if total.model == usage.model and total.provider == usage.provider:
            break
    else:
        totals.append(total := Usage(model=usage.model, provider=usage.provider))
    for name in _COUNTS:
        setattr(total, name, getattr(total, name) + getattr(usage, name))
    if usage.cost is not None:
        total.cost = (total.cost or 0) + usage.cost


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
