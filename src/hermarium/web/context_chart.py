"""The geometry of the chart of context by call."""

from typing import NamedTuple

from hermarium.trace.blocks import CATEGORIES
from hermarium.trace.findings import Context, Findings

_MOST_BARS = 120
_LEAST_SLOTS = 12


class Bar(NamedTuple):
    context: Context
    broken: bool  # The cache broke at one of its calls.
    segments: list[tuple[str, float, float]]  # Category, top and height, the last two in percent.


class ContextChart(NamedTuple):
    top: int
    slots: int
    calls_a_bar: int
    bars: list[Bar]


def context_chart(findings: Findings) -> ContextChart:
    """In a long session a bar stands for several calls, and shows the largest."""
    contexts, broken = findings.context, {found.call for found in findings.cache_breaks}
    top, width = max((each.total for each in contexts), default=0) or 1, -(-len(contexts) // _MOST_BARS) or 1
    bars = []
    for start in range(0, len(contexts), width):
        group = contexts[start : start + width]
        largest, level, segments = max(group, key=lambda each: each.total), 100.0, []
        for category in (*CATEGORIES, "unknown"):
            if height := getattr(largest, category) / top * 100:
                level -= height
                segments.append((str(category), round(level, 2), round(height, 2)))
        bars.append(Bar(largest, any(each.call in broken for each in group), segments))
    return ContextChart(top, max(len(bars), _LEAST_SLOTS), width, bars)
