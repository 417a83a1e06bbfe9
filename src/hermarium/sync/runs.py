"""Follows new rows along a context for as long as they repeat it."""

from collections.abc import Sequence

from msgspec import Struct

from hermarium.sync.matching import DROPPABLE, Item, match_later, match_next, match_out_of_order
from hermarium.sync.upcoming import BURST, TIGHT_BURST, Upcoming

LONG_PAUSE = 5.0  # No burst goes on after this.


class Verdict(Struct, gc=False):
    originals: Sequence[Item] = ()  # Empty for a new message.
    opens: bool = False
    before: Item | None = None  # A new message that the original context lacked: it belongs before this one.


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
    jumped: bool = False

    @property
    def end(self) -> int:
        return self.steps[-1].end if self.steps else self.start

    @property
    def sure(self) -> int:
        return sum(step.sure for step in self.steps if step.originals)

    @property
    def timed(self) -> int:
        return sum(step.same_time for step in self.steps)

    def keep(self, count: int) -> None:
        del self.steps[count:]
        while self.steps and not self.steps[-1].originals:
            self.steps.pop()

    def keep_sure(self) -> None:
        self.keep(next((index for index, step in enumerate(self.steps) if not step.sure), len(self.steps)))

    def reaches_end_of(self, context: Sequence[Item]) -> bool:
        rest = range(self.end, len(context))
        return all(context[index].doubtful or context[index].kind in DROPPABLE for index in rest)

    def verdicts(self) -> list[Verdict]:
        verdicts, following = [], None
        for step in reversed(self.steps):
            verdicts.append(Verdict(step.originals, before=None if step.originals else following))
            following = step.originals[0] if step.originals else following
        return verdicts[::-1]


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
    run, in_burst, pause, restamped = Run([], place), True, BURST, 0
    while item := upcoming.get(index := offset + len(run.steps)):
        gap = None if written_at is None else abs(item.at - written_at)
        swift = in_burst and written_at is not None and -TIGHT_BURST <= item.at - written_at <= pause
        if not (swift or restamped) and upcoming.is_in_burst(index):  # The first with a new time.
            swift, gap = True, 0.0
        old = upcoming.is_old(index)
        found, place_holds = match_next(context, place, item, swift or old), False
        if found is None and not strict:
            if item.kind != "notice":
                found = match_later(context, place, item, old or (swift and bool(run.steps)))
            run.jumped |= found is not None
            place_holds = found is None
            found = found or match_out_of_order(context, run.start, item, swift or old)
        stray = item.kind != "summary" if recover else item.kind == "notice" and not strict
        if found is None and not (stray and swift and run.steps):
            break
        originals = context[slice(*found)] if found else ()
        same_time = any(original.at == item.at for original in originals)
        if in_burst and restamped > 1 and (gap or 0) > LONG_PAUSE and not (same_time or old):
            break
        place = found[1] if found and not place_holds else place
        run.steps.append(Step(originals, place, same_time, same_time or old or swift))
        if not (same_time or old):
            written_at, in_burst, restamped = item.at, swift or gap is None, restamped + 1
            run.slowest = max(run.slowest, gap or 0.0)
            pause = min(max(5 * run.slowest, TIGHT_BURST), BURST) if gap else pause
    run.keep(len(run.steps))
    return run
