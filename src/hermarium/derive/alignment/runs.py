"""Follows new rows along a context for as long as they repeat it."""

from collections.abc import Sequence
from itertools import islice

from msgspec import Struct

from hermarium.derive.alignment.matching import (
    DROPPABLE,
    EMPTY_REPLY,
    Item,
    match_later,
    match_next,
    match_out_of_order,
)
from hermarium.derive.alignment.upcoming import BURST, TIGHT_BURST, Upcoming

DISTINCT_BEYOND_CHANCE = 8  # Nobody repeats a run of this many different messages, the bot's among them.
LONG_PAUSE = 5.0  # No burst goes on after this.


class Verdict(Struct, gc=False):
    originals: Sequence[Item] = ()  # Empty for a new message.
    opens: bool = False
    before: Item | None = None  # A new message that the original context lacked: it belongs before this one.
    held: Sequence[Item] = ()  # These stayed in the context after it, without being written again.


NEW = Verdict()


class Step(Struct, gc=False):
    originals: Sequence[Item]
    end: int  # Where in the context the next step looks.
    same_time: bool
    sure: bool  # Time agrees that it is a copy.


class Run(Struct):
    steps: list[Step]
    start: int
    slowest: float = 0.0
    jumps: int = 0
    ends_at_a_retry: bool = False

    @property
    def end(self) -> int:
        return self.steps[-1].end if self.steps else self.start

    @property
    def sure(self) -> int:
        return sum(step.sure for step in self.steps if step.originals)

    @property
    def same_times(self) -> int:
        return sum(step.same_time for step in self.steps)

    def keep(self, count: int) -> None:
        del self.steps[count:]
        while self.steps and not self.steps[-1].originals:
            self.steps.pop()

    def keep_sure(self) -> None:
        self.keep(next((index for index, step in enumerate(self.steps) if not step.sure), len(self.steps)))

    def keep_sure_if_times_are_kept(self) -> None:
        """In a copy that keeps times, a row that alone has a new one is new."""
        if self.same_times:
            self.keep_sure()

    def reaches_end_of(self, context: Sequence[Item]) -> bool:
        rest = range(self.end, len(context))
        return all(context[index].doubtful or context[index].kind in DROPPABLE for index in rest)

    def verdicts(self) -> list[Verdict]:
        verdicts, following = [], None
        for step in reversed(self.steps):
            verdicts.append(Verdict(step.originals, before=None if step.originals else following))
            following = step.originals[0] if step.originals else following
        return verdicts[::-1]


class _Burst(Struct):
    """The rows of a run that have new times. How quickly they come says how long a pause may be."""

    last_at: float | None  # At first, when the copy began, if that is known.
    rows: int = 0
    unbroken: bool = True
    pause: float = BURST
    slowest: float = 0.0

    def holds(self, item: Item) -> bool:
        return self.unbroken and self.last_at is not None and -TIGHT_BURST <= item.at - self.last_at <= self.pause

    def begins_after(self, item: Item) -> bool:
        return self.last_at is not None and item.at < self.last_at - BURST

    def is_long_over(self, item: Item) -> bool:
        return self.unbroken and self.rows > 1 and self._gap(item) > LONG_PAUSE

    def add(self, item: Item) -> None:
        gap, self.unbroken = self._gap(item), self.last_at is None or self.holds(item)
        self.last_at, self.rows, self.slowest = item.at, self.rows + 1, max(self.slowest, gap)
        if gap:
            self.pause = min(max(5 * self.slowest, TIGHT_BURST), BURST)

    def _gap(self, item: Item) -> float:
        return 0.0 if self.last_at is None else abs(item.at - self.last_at)


def follow(
    upcoming: Upcoming,
    offset: int,
    context: Sequence[Item],
    place: int,
    written_at: float | None,
    *,
    strict: bool = False,
    recover: bool = False,
) -> Run:
    """The longest run of upcoming items, from `offset`, that repeats the context from `place`.

    Unless `strict`, an item that time shows to be a copy may skip ahead, and a notice may come in between. With
    `recover`, so may a message that the context lacks.
    """
    run, burst = Run([], place), _Burst(written_at)
    while item := upcoming.get(index := offset + len(run.steps)):
        if burst.begins_after(item) and _was_said_since(context, upcoming, index):
            break
        old = upcoming.is_old(index)
        if burst.last_at is None and not old and upcoming.is_in_burst(index):
            burst = _Burst(item.at)
        swift = burst.holds(item)
        passed = old and _was_passed(context, place, item)
        found = None if passed else match_next(context, place, item, swift or old)
        slight = item.kind == "notice" or item.signature == EMPTY_REPLY  # Too little to tell a place by.
        if found is None and not (strict or passed or slight):
            found = match_later(context, place, item, old or (swift and bool(run.steps)))
            run.jumps += found is not None
        place = found[1] if found else place
        if found is None and not strict:
            found = match_out_of_order(context, run.start, item, swift or (old and not passed))
        may_be_new = item.kind != "summary" if recover else slight and not strict
        if found is None and not (may_be_new and swift and run.steps):
            break
        originals = context[slice(*found)] if found else ()
        same_time = any(original.at == item.at for original in originals)
        if not (same_time or old):
            if burst.is_long_over(item):
                break
            burst.add(item)
        run.steps.append(Step(originals, place, same_time, same_time or old or swift))
    run.slowest = burst.slowest
    run.keep(len(run.steps))
    if run.steps and _was_asked_again(upcoming, offset + len(run.steps) - 1, context, run.steps[-1]):
        run.keep(len(run.steps) - 1)
        run.ends_at_a_retry = True
    return run


def _was_asked_again(upcoming: Upcoming, index: int, context: Sequence[Item], last: Step) -> bool:
    """A copy that ends with a prompt and goes on with another reply holds a /retry that no sync saw."""
    if last.same_time or upcoming[index].kind != "human" or last.end >= len(context) or not upcoming.is_in_burst(index):
        return False
    return context[last.end].kind in ("bot", "call") and upcoming[index + 1].kind in ("bot", "call")


def _was_passed(context: Sequence[Item], place: int, item: Item) -> bool:
    """Its time goes back to that of a message which is behind us, so it is no later one with the same words."""
    if not place or item.at >= context[place - 1].at:
        return False
    return any((each.signature, each.at) == (item.signature, item.at) for each in islice(context, place))


def _was_said_since(context: Sequence[Item], upcoming: Upcoming, index: int) -> bool:
    """It has kept the time when it was said, which is after all that we saw."""
    at = upcoming[index].at
    copied = upcoming.is_in_burst(index) or (index > 0 and upcoming.is_in_burst(index - 1))
    return not copied and all(each.at + LONG_PAUSE < at for each in reversed(context))
