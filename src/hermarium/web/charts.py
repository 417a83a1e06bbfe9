"""The geometry of the charts that templates draw."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from hermarium.usage.report import by_month, steps_of
from hermarium.usage.totals import Totals, summed

_SHADES = 4
_COLOURS = 7  # The last is for all the rest.
_MOST_DAILY_BARS = 92


class Cell(NamedTuple):
    day: date
    messages: int
    shade: int


class Bar(NamedTuple):
    first: date
    last: date
    totals: Totals | None
    segments: list[tuple[int, float, float]]  # Colour, top and height, the last two in percent.


class BarChart(NamedTuple):
    monthly: bool
    top: float
    bars: list[Bar]


def heatmap(counts: Mapping[date, int], last: date, first_weekday: int) -> list[list[Cell]]:
    """The weeks of the year up to `last`. Shades are quartiles, so that one huge day doesn't wash out the rest."""
    start = last - timedelta(days=364)
    start -= timedelta(days=(start.weekday() - first_weekday) % 7)
    shown = [start + timedelta(days=offset) for offset in range((last - start).days + 1)]
    busy = sorted(counts[day] for day in shown if day in counts)
    cells = [
        Cell(day, counts[day], 1 + _SHADES * bisect_left(busy, counts[day]) // len(busy))
        if day in counts
        else Cell(day, 0, 0)
        for day in shown
    ]
    return [cells[at : at + 7] for at in range(0, len(cells), 7)]


def colour(index: int) -> int:
    return min(index, _COLOURS - 1)


def bar_chart(series: Sequence[Mapping[date, Totals]], since: date, until: date, measure: str) -> BarChart:
    """Stacked by series, with a bar for each day or, over a long range, each month."""
    monthly = (until - since).days >= _MOST_DAILY_BARS
    series = [by_month(each) for each in series] if monthly else series
    steps = [
        (first, last, {index: each[key] for index, each in enumerate(series) if key in each})
        for first, last in steps_of(since, until, monthly)
        for key in [first.replace(day=1) if monthly else first]
    ]
    top = _rounded_up(max(getattr(summed(parts.values()), measure) or 0 for _, _, parts in steps))
    bars = []
    for first, last, parts in steps:
        level, segments = 100.0, []
        for index, totals in parts.items():
            height = (getattr(totals, measure) or 0) / top * 100
            level -= height
            segments.append((colour(index), round(level, 2), round(height, 2)))
        bars.append(Bar(first, last, summed(parts.values()) if parts else None, segments))
    return BarChart(monthly, top, bars)


def _rounded_up(value: float) -> float:
    unit = 10.0 ** math.floor(math.log10(value or 1))
    return next(step * unit for step in (1, 1.5, 2, 3, 4, 5, 6, 8, 10) if step * unit >= value or step == 10)
