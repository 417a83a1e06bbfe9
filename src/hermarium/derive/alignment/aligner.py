"""Tells copies from repeats.

A harness copies messages when it compresses a context, branches a session or rewrites one. People repeat "ok", and
copies may get new times, so neither text nor time identifies a copy. What does is a run of rows that follows the
context it was copied from. Where two readings fit, time decides.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from hermarium.derive.alignment.compactions import head_of, is_written_with_summary, tail_of
from hermarium.derive.alignment.evidence import Evidence
from hermarium.derive.alignment.matching import Item
from hermarium.derive.alignment.runs import DISTINCT_BEYOND_CHANCE, LONG_PAUSE, NEW, Verdict, follow
from hermarium.derive.alignment.upcoming import BURST, TIGHT_BURST, Upcoming
from hermarium.model import Session


class _Block(Struct):
    verdicts: list[Verdict]
    left_behind: Sequence[Item] = ()

    @property
    def copies(self) -> int:
        return sum(bool(verdict.originals) for verdict in self.verdicts)


class Aligner:
    """Judges a session's new rows in order, looking ahead only as far as a copy runs.

    `context` is the session's own context so far and `history` all that it has held. `inherited` are the contexts
    that the first new rows may be a copy of: the parent's of a `child`, or else the session's own before it was
    rewritten.
    """

    def __init__(
        self,
        evidence: Evidence,
        context: Iterable[Item] = (),
        history: Iterable[Item] = (),
        inherited: Sequence[Sequence[Item]] = (),
        child: Session | None = None,
        *,
        replays: bool = True,
    ) -> None:
        self._evidence, self._inherited, self._replays = evidence, inherited, replays
        self._started_at = child.started_at if child else None
        self._is_branch = child is not None and child.relation == "branch"
        self._context: list[Item] = []
        self._places: defaultdict[int, list[int]] = defaultdict(list)
        self._by_time = {(item.signature, item.at): item for item in history}
        for item in context:
            self._remember(item)
        self._upcoming = Upcoming((), 0)
        self._judged, self._replaying = 0, False
        self._left_behind: Sequence[Item] = ()
        self._only_copies = False  # The context so far could be the head of a compaction.

    def judge(self, items: Iterable[Item]) -> Iterator[Verdict]:
        latest = self._started_at or max((at for _, at in list(self._by_time)[-4:]), default=0)
        upcoming = self._upcoming = Upcoming(items, latest)
        if self._inherited and upcoming.get(0):
            block = max(map(self._opening, reversed(self._inherited)), key=lambda block: block.copies)
            self._left_behind = block.left_behind if self._is_rewrite else ()
            yield from self._accept(block.verdicts, opens=True, held=() if self._is_rewrite else block.left_behind)
        while item := upcoming.get(0):
            if not self._replays:
                yield self._recovered(upcoming.pop(new=True))
            elif item.uid and (self._evidence.originals_of(item) or self._evidence.keeps_uids):
                yield from self._accept([NEW], opens=self._opens_by_uid(item))
            elif upcoming.has_summary_ahead() and (compaction := self._any_compaction()):
                opens = not self._follows_its_head(item)
                yield from self._accept(compaction.verdicts, opens=opens, held=compaction.left_behind)
            else:
                yield from self._accept(self._replay(item) or [NEW], opens=item.fresh)

    def take_left_behind(self) -> Sequence[Item]:
        """What followed the part of a context that a rewrite copied. It is given once."""
        left_behind, self._left_behind = self._left_behind, ()
        return left_behind

    def _opens_by_uid(self, item: Item) -> bool:
        """A context begins with a copy of what the last one holds, or with a summary that follows no head."""
        if originals := self._evidence.originals_of(item):
            alike = (self._context[place] for place in self._places.get(originals[0].signature, ()))
            return item.fresh or any(each.message == originals[0].message for each in alike)
        return item.fresh or (item.kind == "summary" and not self._only_copies)

    @property
    def _is_rewrite(self) -> bool:
        return bool(self._inherited) and self._started_at is None

    def _follows_its_head(self, item: Item) -> bool:
        """A summary after a head that ends with an earlier one, or whose originals we never saw."""
        if item.kind != "summary" or not self._context:
            return False
        return self._context[-1].kind == "summary" or (not item.fresh and 0 < item.at - self._context[0].at <= BURST)

    def _accept(self, verdicts: list[Verdict], *, opens: bool, held: Sequence[Item] = ()) -> list[Verdict]:
        """Exact evidence overrules the verdicts. `/compress here` keeps the `held` turns, but doesn't write them."""
        if verdicts and (opens or (self._inherited and not self._judged)):
            verdicts[0] = replace(verdicts[0], opens=True)
            self._context, self._places, self._only_copies = [], defaultdict(list), True
        summarised = exact = False
        for index, verdict in enumerate(verdicts):
            item = self._upcoming[0]
            if item.uid or item.identity:
                originals = self._evidence.originals_of(item)
                exact |= self._evidence.knows(item.uid)
                if originals or exact:
                    verdict = verdicts[index] = replace(verdict, originals=originals)
                self._evidence.note(item, verdict.originals)
            self._upcoming.pop(new=not verdict.originals)
            item.text = ""
            for each in verdict.originals:
                self._remember(Item(each.message, each.kind, each.signature, item.at, doubtful=item.doubtful))
            if not verdict.originals:
                self._remember(item)
                self._only_copies, summarised = False, summarised or item.kind == "summary"
        for item in held:
            self._remember(item)
        if held and summarised:
            verdicts[-1] = replace(verdicts[-1], held=[item for item in held if not item.doubtful])
        self._judged += len(verdicts)
        return verdicts

    def _remember(self, item: Item) -> None:
        self._places[item.signature].append(len(self._context))
        self._context.append(item)
        self._by_time[item.signature, item.at] = item

    def _opening(self, context: Sequence[Item]) -> _Block:
        """A branch or a rewrite repeats a context from its start. A continuation is a compaction of it."""
        run = follow(self._upcoming, 0, context, 0, self._started_at, recover=True)
        run.keep_sure_if_times_are_kept()
        resent = bool(run.steps)
        if len(run.steps) == 1 and not run.sure:
            run.keep(0)
        copy = _Block(run.verdicts(), context[run.end :] if resent else ())
        compaction = self._compaction(context, opening=True)
        shortened = run.jumps > 0 and not self._is_branch  # Then its summary is new, though worded as an earlier one.
        if compaction and (len(compaction.verdicts), shortened) > (len(copy.verdicts), False):
            return compaction
        return copy

    def _any_compaction(self) -> _Block | None:
        block = self._compaction(self._context)
        if block and self._judged < DISTINCT_BEYOND_CHANCE:  # A continuation whose head was not recognised.
            others = filter(None, map(self._compaction, self._inherited))
            return max([block, *others], key=lambda each: len(each.verdicts))
        return block

    def _compaction(self, context: Sequence[Item], *, opening: bool = False) -> _Block | None:
        """The start of the context, a new summary, then the end of the context."""
        upcoming = self._upcoming
        if (head := head_of(upcoming, context)) is None:
            return None
        cut = len(head.steps)
        summary = upcoming[cut]
        if not opening and (summary.signature, summary.at) in self._by_time and summary.at < upcoming.latest:
            return None  # An old summary, replayed.
        if opening and cut and all(item.doubtful for item in context[head.end :]):
            return None  # A whole copy, compacted afterwards.
        tail = tail_of(upcoming, cut + 1, context, head.end)
        if opening and self._is_rewrite:
            tail.keep_sure_if_times_are_kept()
        timed = tail.sure > 1 or (upcoming.is_in_burst(cut) and upcoming.is_in_burst(cut + 1))
        if cut and (timed or head.jumps) and not (opening or is_written_with_summary(upcoming, head)):
            return None  # The conversation ended with the words that it began with.
        return _Block([*head.verdicts(), NEW, *tail.verdicts()], context[tail.end :] if tail.steps else ())

    def _replay(self, item: Item) -> list[Verdict] | None:
        """Rows written again with no summary to announce them."""
        twin = self._by_time.get((item.signature, item.at))
        self._replaying = twin is not None and (twin.gone or self._replaying or self._goes_back(item))
        if twin and self._replaying:
            return [Verdict([twin])]
        if item.signature not in self._places or not self._is_followed_at_once(0):
            return None
        for place in self._places[item.signature][-DISTINCT_BEYOND_CHANCE:]:
            run = follow(self._upcoming, 0, self._context, place, None, strict=True)
            run.keep_sure_if_times_are_kept()
            run.keep(
                next(index + 1 for index in count() if index == len(run.steps) or not self._is_followed_at_once(index))
            )
            if len(run.steps) > 3 and run.reaches_end_of(self._context):
                originals = [original for step in run.steps for original in step.originals]
                distinct = len({original.signature for original in originals})
                turns = sum(original.kind == "human" for original in originals)
                quick = item.fresh or run.slowest <= TIGHT_BURST
                if turns > 1 and (distinct >= DISTINCT_BEYOND_CHANCE or (quick and distinct > 2)):
                    return run.verdicts()
        return None

    def _is_followed_at_once(self, index: int) -> bool:
        """Whether the next row could have been written with this one: moments later, or with a time that it had."""
        after = self._upcoming.get(index + 1)
        if after is None:
            return False
        return abs(after.at - self._upcoming[index].at) <= LONG_PAUSE or (after.signature, after.at) in self._by_time

    def _goes_back(self, item: Item) -> bool:
        """A chat stamps a person's words to the second when they are sent, so two "ok"s may share an earlier time."""
        if item.at >= self._upcoming.latest or item.kind != "human":
            return item.at < self._upcoming.latest
        after = self._upcoming.get(1)
        return after is not None and after.signature != item.signature and (after.signature, after.at) in self._by_time

    def _recovered(self, item: Item) -> Verdict:
        twin = self._by_time.pop((item.signature, item.at), None)
        return Verdict([twin]) if twin and twin.gone else NEW
