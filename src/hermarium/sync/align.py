"""Tells copies from repeats.

A harness copies messages when it compresses a context, branches a session or rewrites one. People repeat "ok", and
copies may get new times, so neither text nor time identifies a copy. What does is a run of rows that follows the
context it was copied from. Where two readings fit, time decides: a copy keeps its original's time, or is written in
one burst with its neighbours.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from msgspec import Struct

from hermarium.sync.matching import DROPPABLE, Item, match_later, match_moved_prompt, match_next, width_at

BURST = 0.25  # Seconds between two rows of one copy, at most.
_LEAST_PAUSE = 0.05
_LONG_PAUSE = 5.0  # No burst goes on after this.
_DISTINCT_BEYOND_CHANCE = 8  # Nobody repeats a run of this many different messages, the bot's among them.


class Verdict(Struct, gc=False):
    originals: Sequence[Item] = ()  # Empty for a new message.
    opens: bool = False
    before: Item | None = None  # A new message that the original context lacked: it belongs before this one.


NEW = Verdict()


class _Step(Struct, gc=False):
    originals: Sequence[Item]
    end: int  # Where in the context the next step looks.
    same_time: bool
    sure: bool  # Time agrees that it is a copy.


class _Run(Struct):
    steps: list[_Step]
    start: int
    slowest: float = 0.0
    jumped: bool = False

    @property
    def end(self) -> int:
        return self.steps[-1].end if self.steps else self.start

    @property
    def sure(self) -> int:
        return sum(step.sure for step in self.steps)

    def keep(self, count: int) -> None:
        del self.steps[count:]
        while self.steps and not self.steps[-1].originals:
            self.steps.pop()

    def keep_sure(self) -> None:
        self.keep(next((index for index, step in enumerate(self.steps) if not step.sure), len(self.steps)))

    def reaches_end_of(self, context: Sequence[Item]) -> bool:
        return all(
            context[index].doubtful or context[index].kind in DROPPABLE for index in range(self.end, len(context))
        )

    def verdicts(self) -> list[Verdict]:
        verdicts, following = [], None
        for step in reversed(self.steps):
            verdicts.append(Verdict(step.originals, before=None if step.originals else following))
            following = step.originals[0] if step.originals else following
        return verdicts[::-1]


class _Block(Struct):
    verdicts: list[Verdict]
    left_behind: Sequence[Item] = ()


class Aligner:
    """Judges a session's new rows in order, looking ahead only as far as a copy runs.

    `context` is the session's own context so far and `history` all that it has held. `inherited` are the contexts
    that the first new rows may be a copy of: a parent's, or the session's own before it was rewritten.
    """

    def __init__(
        self,
        context: Iterable[Item] = (),
        history: Iterable[Item] = (),
        inherited: Sequence[Sequence[Item]] = (),
        started_at: float | None = None,
        *,
        replays: bool = True,
    ) -> None:
        self._inherited, self._started_at, self._replays = inherited, started_at, replays
        self._context: list[Item] = []
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        self._by_time = {(item.signature, item.at): item for item in history}
        for item in context:
            self._remember(item)
        self._latest = self._context[-1].at if self._context else float("-inf")
        self._waiting: deque[Item] = deque()
        self._items: Iterator[Item] = iter(())
        self._judged, self._replaying = 0, False
        self.left_behind: Sequence[Item] = ()  # What followed the part of an inherited context that was copied.

    def judge(self, items: Iterable[Item]) -> Iterator[Verdict]:
        self._items = iter(items)
        if self._inherited and self._ahead(0):
            block = max(map(self._opening, reversed(self._inherited)), key=lambda block: len(block.verdicts))
            self.left_behind = block.left_behind
            rewritten = self._started_at is None
            yield from self._accept(block.verdicts, opens=True, held=() if rewritten else block.left_behind)
        while item := self._ahead(0):
            if not self._replays:
                yield self._recovered(self._waiting.popleft())
            elif compaction := self._any_compaction():
                opens = not self._follows_its_head(item)
                yield from self._accept(compaction.verdicts, opens=opens, held=compaction.left_behind)
            else:
                yield from self._accept(self._replay(item) or [NEW], opens=item.fresh)

    def _follows_its_head(self, item: Item) -> bool:
        """A summary after a head that ends with an earlier one, or whose originals we never saw."""
        if item.kind != "summary" or not self._context:
            return False
        return self._context[-1].kind == "summary" or (not item.fresh and 0 < item.at - self._context[0].at <= BURST)

    def _ahead(self, index: int) -> Item | None:
        waiting = self._waiting
        if index >= len(waiting):
            waiting.extend(islice(self._items, index + 1 - len(waiting)))
        return waiting[index] if index < len(waiting) else None

    def _accept(self, verdicts: list[Verdict], *, opens: bool, held: Sequence[Item] = ()) -> list[Verdict]:
        if verdicts and (opens or (self._inherited and not self._judged)):
            verdicts[0] = Verdict(verdicts[0].originals, True, verdicts[0].before)
            self._context, self._places = [], defaultdict(list)
        for verdict in verdicts:
            item = self._waiting.popleft()
            item.text = ""
            for each in verdict.originals:
                self._remember(Item(each.message, each.kind, each.signature, item.at, doubtful=item.doubtful))
            if not verdict.originals:
                self._remember(item)
            self._latest = max(self._latest, item.at)
        for item in held:  # See `generations.context_of`.
            self._remember(item)
        self._judged += len(verdicts)
        return verdicts

    def _remember(self, item: Item) -> None:
        self._places[item.signature].append(len(self._context))
        self._context.append(item)
        self._by_time[item.signature, item.at] = item

    def _opening(self, context: Sequence[Item]) -> _Block:
        """A branch or a rewrite repeats a context from its start. A continuation is a compaction of it."""
        run = self._follow(context, 0, 0, self._started_at, recover=True)
        resent = bool(run.steps)
        if len(run.steps) == 1 and not run.sure:
            run.keep(0)
        copy = _Block(run.verdicts(), context[run.end :] if resent else ())
        compaction = self._compaction(context, opening=True)
        if compaction and (len(compaction.verdicts), run.jumped) > (len(copy.verdicts), False):
            return compaction
        return copy

    def _any_compaction(self) -> _Block | None:
        block = self._compaction(self._context)
        if block and self._judged < _DISTINCT_BEYOND_CHANCE:  # A continuation whose head was not recognised.
            others = filter(None, map(self._compaction, self._inherited))
            return max([block, *others], key=lambda each: len(each.verdicts))
        return block

    def _compaction(self, context: Sequence[Item], *, opening: bool = False) -> _Block | None:
        """The start of the context, a new summary, then the end of the context."""
        first = self._waiting[0]
        if first.kind != "summary" and match_next(context, 0, first, swift=True) is None:
            return None
        for strict in (True, False):  # A terminal's /retry leaves rows that are no longer in the context.
            head = self._follow(context, 0, 0, None, strict=strict)
            items = list(filter(None, map(self._ahead, range(len(head.steps) + 1))))
            cut = max((index for index, item in enumerate(items) if item.kind == "summary"), default=None)
            if cut is not None:
                break
        if cut is None or any(item.fresh for item in items[1 : cut + 1]):
            return None
        summary = items[cut]
        if not opening and (summary.signature, summary.at) in self._by_time and summary.at < self._latest:
            return None  # An old summary, replayed.
        head.keep(cut)
        if opening and cut and all(item.doubtful for item in context[head.end :]):
            return None  # A whole copy, compacted afterwards.
        tail = self._tail(context, head.end, cut + 1, summary.at)
        burst = all(abs(items[index + 1].at - items[index].at) <= BURST for index in range(cut))
        head_sure = opening or first.fresh or burst or all(step.same_time for step in head.steps)
        if not head_sure and tail.sure > 1:
            return None  # The conversation ended with the words that it began with.
        return _Block([*head.verdicts(), NEW, *tail.verdicts()], context[tail.end :] if tail.steps else ())

    def _tail(self, context: Sequence[Item], first_place: int, offset: int, summary_at: float) -> _Run:
        first, runs = self._ahead(offset), []
        if self._said_since(context, offset, summary_at):
            return _Run([], first_place)
        for place in range(first_place, len(context)):
            if first and width_at(context, place, first):
                run = self._follow(context, place, offset, summary_at)
                if not run.reaches_end_of(context) and len(run.steps) < _DISTINCT_BEYOND_CHANCE:
                    run.keep_sure()
                    if self._is_chance(run, offset):
                        continue
                runs += [run] if run.steps else []
        quickest = min((run.slowest for run in runs), default=0.0)

        def likelihood(run: _Run) -> tuple[int, ...]:
            unsure, timed = len(run.steps) - run.sure, run.sure > 1
            undone = sum(each.doubtful for step in run.steps if not step.same_time for each in step.originals)
            return timed, run.sure - undone, run.slowest <= 3 * quickest, -unsure if timed else unsure, run.start

        return max(runs, key=likelihood, default=_Run([], first_place))

    def _said_since(self, context: Sequence[Item], offset: int, summary_at: float) -> bool:
        """The tail has kept the times when it was said, and begins after all that we saw."""
        first, second = self._ahead(offset), self._ahead(offset + 1)
        if not (first and second and first.at + BURST < second.at < summary_at):
            return False
        return all(item.at + _LONG_PAUSE < first.at for item in context)

    def _is_chance(self, run: _Run, offset: int) -> bool:
        """A short run from the middle of a context, in a burst that goes on with words that we never saw."""
        if not run.steps or len(run.steps) > 2 or any(step.same_time for step in run.steps):
            return False
        last, following = self._waiting[offset + len(run.steps) - 1], self._ahead(offset + len(run.steps))
        return following is not None and following.kind != "notice" and abs(following.at - last.at) <= _LEAST_PAUSE

    def _replay(self, item: Item) -> list[Verdict] | None:
        """Rows written again with no summary to announce them."""
        twin = self._by_time.get((item.signature, item.at))
        self._replaying = twin is not None and (twin.gone or self._replaying or self._goes_back(item))
        if twin and self._replaying:
            return [Verdict([twin])]
        for place in self._places.get(item.signature, ())[-_DISTINCT_BEYOND_CHANCE:]:
            run = self._follow(self._context, place, 0, None, strict=True)
            if len(run.steps) > 3 and run.reaches_end_of(self._context):
                originals = [original for step in run.steps for original in step.originals]
                distinct = len({original.signature for original in originals})
                turns = sum(original.kind == "human" for original in originals)
                quick = item.fresh or run.slowest <= _LEAST_PAUSE
                if turns > 1 and (distinct >= _DISTINCT_BEYOND_CHANCE or (quick and distinct > 2)):
                    return run.verdicts()
        return None

    def _goes_back(self, item: Item) -> bool:
        """A chat stamps a person's words to the second when they are sent, so two "ok"s may share an earlier time."""
        if item.at >= self._latest or item.kind != "human":
            return item.at < self._latest
        after = self._ahead(1)
        return after is not None and after.signature != item.signature and (after.signature, after.at) in self._by_time

    def _recovered(self, item: Item) -> Verdict:
        twin = self._by_time.pop((item.signature, item.at), None)
        return Verdict([twin]) if twin and twin.gone else NEW

    def _follow(
        self,
        context: Sequence[Item],
        place: int,
        offset: int,
        written_at: float | None,
        *,
        strict: bool = False,
        recover: bool = False,
    ) -> _Run:
        """The longest run of waiting items, from `offset`, that repeats the context from `place`.

        Unless `strict`, an item that time shows to be a copy may skip ahead. With `recover` it may also be one that
        the context lacks.
        """
        run, in_burst, pause, restamped = _Run([], place), True, BURST, 0
        while item := self._ahead(offset + len(run.steps)):
            gap = None if written_at is None else abs(item.at - written_at)
            swift = in_burst and gap is not None and gap <= pause
            found = match_next(context, place, item, swift)
            if found is None and not strict:
                found = match_later(context, place, item, swift and bool(run.steps))
                run.jumped |= found is not None
                found = found or match_moved_prompt(context, run.start, item, swift)
            if found is None and not (recover and swift and run.steps and item.kind != "summary"):
                break
            originals = context[slice(*found)] if found else ()
            same_time = any(original.at == item.at for original in originals)
            if in_burst and restamped > 1 and (gap or 0) > _LONG_PAUSE and not same_time:
                break
            place = max(place, found[1]) if found else place
            run.steps.append(_Step(originals, place, same_time, same_time or swift))
            if not same_time:
                written_at, in_burst, restamped = item.at, swift or gap is None, restamped + 1
                run.slowest = max(run.slowest, gap or 0.0)
                pause = min(max(5 * run.slowest, _LEAST_PAUSE), BURST) if gap else pause
        run.keep(len(run.steps))
        if any(step.same_time for step in run.steps):  # This copy keeps times, so a row with a new one is new.
            run.keep_sure()
        return run
