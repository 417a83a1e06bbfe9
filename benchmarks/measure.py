"""Timing, and the shape of a result."""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple


class Ratio(NamedTuple):
    """`ours` against `baseline`. With `at_least` the goal is baseline / ours; with `at_most`, ours / baseline."""

    name: str
    ours: float
    baseline: float
    unit: str
    at_least: float | None = None
    at_most: float | None = None

    def row(self) -> str:
        if self.at_least is not None:
            ratio = self.baseline / self.ours
            verdict = (
                f"{ratio:.1f}x better | at least {self.at_least:g}x | {'met' if ratio >= self.at_least else 'MISS'}"
            )
        else:
            ratio, goal = self.ours / self.baseline, self.at_most
            verdict = f"{ratio:.3g}x of it | " + (
                f"at most {goal:g}x | {'met' if ratio <= goal else 'MISS'}" if goal else "- | -"
            )
        return f"| {self.name} | {_figure(self.ours)} {self.unit} | {_figure(self.baseline)} {self.unit} | {verdict} |"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def seconds(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def median_ms(action: Callable[[], object], times: int = 9) -> float:
    return 1000 * statistics.median(seconds(action) for _ in range(times))
