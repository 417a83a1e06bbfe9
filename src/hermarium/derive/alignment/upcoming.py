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


_LONGEST_HEAD = 256  # Messages that a compaction may put before its summary.
_RECENT = 4


class Upcoming:
    def __init__(self, items: Iterable[Item], latest: float) -> None:
        """`latest` is the last moment known to have come before them."""
        self._items, self._waiting, self.latest = iter(items), deque[Item](), latest
        self._recent, self._summaries = deque([latest], maxlen=_RECENT), 0

    def get(self, index: int) -> Item | None:
        waiting = self._waiting
        if index >= len(waiting):
            more = list(islice(self._items, index + _LONGEST_HEAD - len(waiting)))
            self._summaries += sum(item.kind == "summary" for item in more)
            waiting.extend(more)
        return waiting[index] if index < len(waiting) else None

    def has_summary_ahead(self) -> bool:
        self.get(_LONGEST_HEAD)
        return self._summaries > 0

    def __getitem__(self, index: int) -> Item:
        """One that `get` has given."""
        return self._waiting[index]

    def first(self, count: int) -> list[Item]:
        return list(filter(None, map(self.get, range(count))))

    def pop(self, *, new: bool) -> Item:
        """Only the last few new messages say what time it is, so a wrong clock is soon forgotten."""
        item = self._waiting.popleft()
        self._summaries -= item.kind == "summary"
        if new or item.at > self.latest:
            self._recent.append(item.at)
            self.latest = max(self._recent)
        return item

    def is_old(self, index: int) -> bool:
        """A person's words may have waited in a queue, so they count only together with what follows."""
        return self._has_old_time(index) and (self[index].kind != "human" or self._has_old_time(index + 1))

    def _has_old_time(self, index: int) -> bool:
        item = self.get(index)
        return item is not None and item.at < self.latest - _WHOLE_SECOND

    def is_in_burst(self, index: int) -> bool:
        """Whether the item and the next were written at once."""
        after = self.get(index + 1)
        return after is not None and 0 <= after.at - self._waiting[index].at <= TIGHT_BURST
