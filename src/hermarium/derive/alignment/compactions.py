"""Finds the two copied parts of a compaction: the head before its summary, and the tail after it."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from hermarium.derive.alignment.matching import Item, match_next, width_at
from hermarium.derive.alignment.runs import DISTINCT_BEYOND_CHANCE, LONG_PAUSE, Run, Step, follow
from hermarium.derive.alignment.upcoming import BURST, Upcoming

_LONGEST_LOOSE_HEAD = 8


def head_of(upcoming: Upcoming, context: Sequence[Item]) -> Run | None:
    """The copies that lead up to the last summary among them."""
    moved: list[Step] = []
    anchored = upcoming[0].kind == "summary" or match_next(context, 0, upcoming[0], swift=True)
    if not (anchored or (moved := _moved_prompt(upcoming, context))):
        return None
    head = _up_to_summary(upcoming, moved, follow(upcoming, len(moved), context, 0, None, strict=True))
    if head is None and any(item.kind == "summary" for item in upcoming.first(_LONGEST_LOOSE_HEAD)):
        # A terminal's /retry leaves rows that are no longer in the context.
        head = _up_to_summary(upcoming, moved, follow(upcoming, len(moved), context, 0, None))
    return head


def is_written_with_summary(upcoming: Upcoming, head: Run) -> bool:
    cut = len(head.steps)
    adjoins = abs(upcoming[cut].at - upcoming[cut - 1].at) <= BURST
    return bool(upcoming[0].fresh or head.same_times or (head.sure and (adjoins or upcoming.is_old(0))))


def _up_to_summary(upcoming: Upcoming, moved: list[Step], run: Run) -> Run | None:
    steps = moved + run.steps
    items = upcoming.first(len(steps) + 1)
    cut = max((index for index, item in enumerate(items) if item.kind == "summary"), default=None)
    return None if cut is None or any(item.fresh for item in items[1 : cut + 1]) else replace(run, steps=steps[:cut])


def _moved_prompt(upcoming: Upcoming, context: Sequence[Item]) -> list[Step]:
    """Where a compaction keeps no prompt, Hermes may put the last one first."""
    first, second = upcoming[0], upcoming.get(1)
    if first.kind != "human" or second is None or second.kind != "summary":
        return []
    swift = upcoming.is_in_burst(0)
    alike = (each for each in reversed(context) if each.signature == first.signature)
    return [Step([each], 0, each.at == first.at, sure=True) for each in alike if swift or each.at == first.at][:1]


def tail_of(upcoming: Upcoming, offset: int, context: Sequence[Item], first_place: int) -> Run:
    """One message that we don't know may stand in for a reworded one, if the rest go on to the context's end."""
    tail = _likeliest_run(upcoming, offset, context, first_place)
    odd = offset + len(tail.steps)
    if (tail.steps and tail.reaches_end_of(context)) or not upcoming.is_in_burst(odd):
        return tail
    rest = _likeliest_run(upcoming, odd + 1, context, tail.end)
    in_its_place = upcoming[odd].kind in ("human", "bot") and (not tail.steps or rest.start == tail.end + 1)
    if not (in_its_place and rest.sure > 1 and not rest.jumps and rest.reaches_end_of(context)):
        return tail
    return replace(rest, steps=[*tail.steps, Step((), rest.start, same_time=False, sure=True), *rest.steps])


def _likeliest_run(upcoming: Upcoming, offset: int, context: Sequence[Item], first_place: int) -> Run:
    first, summary_at, runs = upcoming.get(offset), upcoming[offset - 1].at, []
    written_at = summary_at if summary_at >= upcoming.latest else None  # Merged into a copy, it has that one's time.
    for place in range(first_place, len(context)):
        if first and width_at(context, place, first):
            run = follow(upcoming, offset, context, place, written_at)
            if not run.reaches_end_of(context) and len(run.steps) < DISTINCT_BEYOND_CHANCE:
                run.keep_sure()
                if _is_chance(upcoming, offset, run) or _is_stock_phrase(context, run):
                    continue
            runs += [run] if run.steps and not (_is_pieced_together(run) or _came_late(upcoming, offset, run)) else []
    quickest = min((run.slowest for run in runs), default=0.0)

    def likelihood(run: Run) -> tuple[int, ...]:
        unsure, in_time = len(run.steps) - run.sure, run.sure > 1
        undone = sum(each.doubtful for step in run.steps if not step.same_time for each in step.originals)
        swiftest = run.slowest <= 3 * quickest
        support = run.sure - undone - 2 * run.jumps
        return run.steps[0].same_time, in_time, support, swiftest, -unsure if in_time else unsure, run.start

    return max(runs, key=likelihood, default=Run([], first_place))


def _is_chance(upcoming: Upcoming, offset: int, run: Run) -> bool:
    """A short run from the middle of a context, in a burst that goes on with words that we never saw."""
    if not run.steps or len(run.steps) > 2 or run.same_times or run.ends_at_a_retry:
        return False
    last = offset + len(run.steps) - 1
    return upcoming.is_in_burst(last) and upcoming[last + 1].kind != "notice"


def _is_pieced_together(run: Run) -> bool:
    """Two rows with new times, such as "ok" and "Done.", that match only if what stood between them is passed over."""
    copied = sum(len(step.originals) for step in run.steps)
    return len(run.steps) == 2 and not run.same_times and run.end - run.start > copied


def _is_stock_phrase(context: Sequence[Item], run: Run) -> bool:
    """A short run from the middle of a context, with new times, of words that the context has more than once."""
    if len(run.steps) > 2 or run.same_times:
        return False
    said = Counter(item.signature for item in context)
    return all(said[item.signature] > 1 for step in run.steps for item in step.originals)


def _came_late(upcoming: Upcoming, offset: int, run: Run) -> bool:
    """A lone row with a time of its own, long after the summary, was typed and not copied."""
    return len(run.steps) == 1 and not run.sure and upcoming[offset].at - upcoming[offset - 1].at > LONG_PAUSE
