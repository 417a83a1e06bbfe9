"""Tells copies from repeats.

A harness copies messages when it compresses a context, branches a session or rewrites one. People repeat "ok", and
copies may get new times, so neither text nor time identifies a copy. What does is a run of rows that follows the
context it was copied from. Where two readings fit, time decides.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from hermarium.model import Session
from hermarium.sync.matching import Item, match_next, width_at
from hermarium.sync.runs import NEW, Run, Step, Verdict, follow
from hermarium.sync.upcoming import BURST, TIGHT_BURST, Upcoming

_DISTINCT_BEYOND_CHANCE = 8  # Nobody repeats a run of this many different messages, the bot's among them.


class _Block(Struct):
    verdicts: list[Verdict]
    left_behind: Sequence[Item] = ()


class Aligner:
    """Judges a session's new rows in order, looking ahead only as far as a copy runs.

    `context` is the session's own context so far and `history` all that it has held. `inherited` are the contexts
    that the first new rows may be a copy of: the parent's of a `child`, or else the session's own before it was
    rewritten.
    """

    def __init__(
        self,
        context: Iterable[Item] = (),
        history: Iterable[Item] = (),
        inherited: Sequence[Sequence[Item]] = (),
        child: Session | None = None,
        *,
        replays: bool = True,
    ) -> None:
        self._inherited, self._replays = inherited, replays
        self._started_at = child.started_at if child else None
        self._is_branch = child is not None and child.relation == "branch"
        self._context: list[Item] = []
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        self._by_time = {(item.signature, item.at): item for item in history}
        for item in context:
            self._remember(item)
        self._upcoming = Upcoming((), 0)
        self._judged, self._replaying = 0, False
        self.left_behind: Sequence[Item] = ()  # What followed the part of an inherited context that was copied.

    def judge(self, items: Iterable[Item]) -> Iterator[Verdict]:
        latest = self._started_at or max((at for _, at in self._by_time), default=0)
        upcoming = self._upcoming = Upcoming(items, latest)
        if self._inherited and upcoming.get(0):
            block = max(map(self._opening, reversed(self._inherited)), key=lambda block: len(block.verdicts))
            self.left_behind = block.left_behind
            yield from self._accept(block.verdicts, opens=True, held=() if self._is_rewrite else block.left_behind)
        while item := upcoming.get(0):
            if not self._replays:
                yield self._recovered(upcoming.pop())
            elif compaction := self._any_compaction():
                opens = not self._follows_its_head(item)
                yield from self._accept(compaction.verdicts, opens=opens, held=compaction.left_behind)
            else:
                yield from self._accept(self._replay(item) or [NEW], opens=item.fresh)

    @property
    def _is_rewrite(self) -> bool:
        return bool(self._inherited) and self._started_at is None

    def _follows_its_head(self, item: Item) -> bool:
        """A summary after a head that ends with an earlier one, or whose originals we never saw."""
        if item.kind != "summary" or not self._context:
            return False
        return self._context[-1].kind == "summary" or (not item.fresh and 0 < item.at - self._context[0].at <= BURST)

    def _accept(self, verdicts: list[Verdict], *, opens: bool, held: Sequence[Item] = ()) -> list[Verdict]:
        if verdicts and (opens or (self._inherited and not self._judged)):
            verdicts[0] = Verdict(verdicts[0].originals, True, verdicts[0].before)
            self._context, self._places = [], defaultdict(list)
        for verdict in verdicts:
            item = self._upcoming.pop()
            item.text = ""
            for each in verdict.originals:
                self._remember(Item(each.message, each.kind, each.signature, item.at, doubtful=item.doubtful))
            if not verdict.originals:
                self._remember(item)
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
        run = follow(self._upcoming, 0, context, 0, self._started_at, recover=True)
        if run.timed:  # This copy keeps times, so a row that has a new one alone is new.
            run.keep_sure()
        resent = bool(run.steps)
        if len(run.steps) == 1 and not run.sure:
            run.keep(0)
        copy = _Block(run.verdicts(), context[run.end :] if resent else ())
        compaction = self._compaction(context, opening=True)
        shortened = run.jumped and not self._is_branch  # Then its summary is new, though worded as an earlier one.
        if compaction and (len(compaction.verdicts), shortened) > (len(copy.verdicts), False):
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
        upcoming = self._upcoming
        if (head := self._head(context)) is None:
            return None
        cut = len(head.steps)
        summary = upcoming[cut]
        if not opening and (summary.signature, summary.at) in self._by_time and summary.at < upcoming.latest:
            return None  # An old summary, replayed.
        if opening and cut and all(item.doubtful for item in context[head.end :]):
            return None  # A whole copy, compacted afterwards.
        tail = self._tail(context, head.end, cut + 1)
        if not (tail.steps and tail.reaches_end_of(context)):
            tail = self._past_a_reworded(tail, context, cut + 1) or tail
        if opening and self._is_rewrite and tail.timed:
            tail.keep_sure()
        timed = tail.sure > 1 or (upcoming.is_in_burst(cut) and upcoming.is_in_burst(cut + 1))
        if cut and timed and not (opening or upcoming[0].fresh or head.sure):
            return None  # The conversation ended with the words that it began with.
        return _Block([*head.verdicts(), NEW, *tail.verdicts()], context[tail.end :] if tail.steps else ())

    def _head(self, context: Sequence[Item]) -> Run | None:
        """The copies that lead up to the last summary among them."""
        upcoming = self._upcoming
        anchored = upcoming[0].kind == "summary" or match_next(context, 0, upcoming[0], swift=True)
        moved = [] if anchored else self._moved_prompt(context)
        for strict in (True, False) if anchored or moved else ():  # A terminal's /retry leaves rows out of the context.
            head = follow(upcoming, len(moved), context, 0, None, strict=strict)
            head.steps[:0] = moved
            items = list(filter(None, map(upcoming.get, range(len(head.steps) + 1))))
            cut = max((index for index, item in enumerate(items) if item.kind == "summary"), default=None)
            if cut is not None and not any(item.fresh for item in items[1 : cut + 1]):
                del head.steps[cut:]
                return head
        return None

    def _moved_prompt(self, context: Sequence[Item]) -> list[Step]:
        """Where a compaction keeps no prompt, Hermes may put the last one first."""
        first, second = self._upcoming[0], self._upcoming.get(1)
        if first.kind != "human" or second is None or second.kind != "summary":
            return []
        swift = self._upcoming.is_in_burst(0)
        alike = (each for each in reversed(context) if each.signature == first.signature)
        return [Step([each], 0, each.at == first.at, sure=True) for each in alike if swift or each.at == first.at][:1]

    def _tail(self, context: Sequence[Item], first_place: int, offset: int) -> Run:
        first, summary_at, runs = self._upcoming.get(offset), self._upcoming[offset - 1].at, []
        if first is None:
            return Run([], first_place)
        for place in range(first_place, len(context)):
            if width_at(context, place, first):
                run = follow(self._upcoming, offset, context, place, summary_at)
                if not run.reaches_end_of(context) and len(run.steps) < _DISTINCT_BEYOND_CHANCE:
                    run.keep_sure()
                    if self._is_chance(run, offset):
                        continue
                runs += [run] if run.steps else []
        quickest = min((run.slowest for run in runs), default=0.0)

        def likelihood(run: Run) -> tuple[int, ...]:
            unsure, timed = len(run.steps) - run.sure, run.sure > 1
            undone = sum(each.doubtful for step in run.steps if not step.same_time for each in step.originals)
            swiftest = run.slowest <= 3 * quickest
            return timed, run.sure - undone, run.timed, swiftest, -unsure if timed else unsure, run.start

        return max(runs, key=likelihood, default=Run([], first_place))

    def _past_a_reworded(self, tail: Run, context: Sequence[Item], offset: int) -> Run | None:
        """The tail, if it goes on to the end of the context once one message that we don't know is passed over."""
        odd = offset + len(tail.steps)
        if not self._upcoming.is_in_burst(odd) or self._upcoming[odd].kind not in ("human", "bot"):
            return None
        rest = self._tail(context, tail.end, odd + 1)
        in_its_place = not tail.steps or rest.start == tail.end + 1
        if rest.sure < 2 or rest.jumped or not (in_its_place and rest.reaches_end_of(context)):
            return None
        return replace(rest, steps=[*tail.steps, Step((), rest.start, same_time=False, sure=True), *rest.steps])

    def _is_chance(self, run: Run, offset: int) -> bool:
        """A short run from the middle of a context, in a burst that goes on with words that we never saw."""
        if not run.steps or len(run.steps) > 2 or run.timed:
            return False
        last = offset + len(run.steps) - 1
        return self._upcoming.is_in_burst(last) and self._upcoming[last + 1].kind != "notice"

    def _replay(self, item: Item) -> list[Verdict] | None:
        """Rows written again with no summary to announce them."""
        twin = self._by_time.get((item.signature, item.at))
        self._replaying = twin is not None and (twin.gone or self._replaying or self._goes_back(item))
        if twin and self._replaying:
            return [Verdict([twin])]
        for place in self._places.get(item.signature, ())[-_DISTINCT_BEYOND_CHANCE:]:
            run = follow(self._upcoming, 0, self._context, place, None, strict=True)
            if run.timed:
                run.keep_sure()
            if len(run.steps) > 3 and run.reaches_end_of(self._context):
                originals = [original for step in run.steps for original in step.originals]
                distinct = len({original.signature for original in originals})
                turns = sum(original.kind == "human" for original in originals)
                quick = item.fresh or run.slowest <= TIGHT_BURST
                if turns > 1 and (distinct >= _DISTINCT_BEYOND_CHANCE or (quick and distinct > 2)):
                    return run.verdicts()
        return None

    def _goes_back(self, item: Item) -> bool:
        """A chat stamps a person's words to the second when they are sent, so two "ok"s may share an earlier time."""
        if item.at >= self._upcoming.latest or item.kind != "human":
            return item.at < self._upcoming.latest
        after = self._upcoming.get(1)
        return after is not None and after.signature != item.signature and (after.signature, after.at) in self._by_time

    def _recovered(self, item: Item) -> Verdict:
        twin = self._by_time.pop((item.signature, item.at), None)
        return Verdict([twin]) if twin and twin.gone else NEW
