"""A session's new rows as they wait to be judged, and what their times say about them.

A copy either keeps a time that its message once had, or is stamped anew in one burst with its neighbours. One block
can mix the two: what Hermes loaded from its store keeps its time, and what was said since does not.
"""

from collections import deque
from collections.abc import Iterable
from itertools import islice

from hermarium.derive.alignment.matching import Item

BURST = 0.25  # Seconds between two rows of one copy, at most.
TIGHT_BURST = 0.05  # Quicker than any reply.
_WHOLE_SECOND = 1.0  # A chat stamps a person's words to the second.


class Upcoming:
    def __init__(self, items: Iterable[Item], latest: float) -> None:
        """`latest` is the last moment known to have come before them."""
        self._items, self._waiting, self.latest = iter(items), deque[Item](), latest

    def get(self, index: int) -> Item | None:
        waiting = self._waiting
        if index >= len(waiting):
            waiting.extend(islice(self._items, index + 1 - len(waiting)))
        return waiting[index] if index < len(waiting) else None

    def __getitem__(self, index: int) -> Item:
        """One that `get` has given."""
        return self._waiting[index]

    def first(self, count: int) -> list[Item]:
        return list(filter(None, map(self.get, range(count))))

    def pop(self) -> Item:
        item = self._waiting.popleft()
        self.latest = max(self.latest, item.at)
        return item

    def is_old(self, index: int) -> bool:
        """A person's words may have waited in a queue, so they count only together with what follows."""
        return self._has_old_time(index) and (self[index].kind != "human" or self._has_old_time(index + 1))

    def _has_old_time(self, index: int) -> bool:
        item = self.get(index)
        return item is not None and item.at < self.latest - _WHOLE_SECOND

    def is_in_burst(self, index: int) -> bool:
        """With the one after it."""
        after = self.get(index + 1)
        return after is not None and 0 <= after.at - self._waiting[index].at <= TIGHT_BURST
