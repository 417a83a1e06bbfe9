"""Counts the rows that a sync has to go through, and tells whoever watches."""

from collections.abc import Callable

ShowProgress = Callable[[int, int], None]  # Rows done, of how many.


class Progress:
    def __init__(self, show: ShowProgress = lambda done, total: None) -> None:
        self._show, self._done, self._total = show, 0, 0

    def expect(self, rows: int) -> None:
        self._total += rows

    def advance(self, rows: int) -> None:
        self._done += rows
        self._show(self._done, self._total)
