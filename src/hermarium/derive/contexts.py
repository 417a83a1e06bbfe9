"""Works out which context a session's rows could be a copy of, and has them aligned with it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec import Struct

from hermarium.derive.alignment.aligner import Aligner
from hermarium.derive.alignment.evidence import Evidence
from hermarium.derive.alignment.matching import Item
from hermarium.derive.alignment.runs import NEW, Verdict
from hermarium.derive.observed import NEVER
from hermarium.model import RowLinks, Session

_CLOCK_SLACK = 1.0
_LIKELY_GENERATIONS = 3


class LinkedRow(Struct, gc=False):
    """A row that has been derived, and when it left the context and the source."""

    row: RowLinks
    live_until: int = NEVER
    gone_at: int = NEVER
    compacted: bool = False


def items_of(rows: Iterable[RowLinks], *, doubt_after: float = float("inf")) -> Iterator[Item]:
    for row in rows:
        for link in row.said:
            at = row.at if link.held_at is None else link.held_at
            yield Item(link.message, link.kind, link.signature, at, doubtful=row.undone or row.at > doubt_after)


def generations_of(rows: Iterable[RowLinks]) -> list[list[RowLinks]]:
    """The contexts that a session has had, oldest first. Each compaction or rewrite begins one."""
    found: list[list[RowLinks]] = [[]]
    for row in rows:
        if row.opens and found[-1]:
            found.append([])
        found[-1].append(row)
    return found


def context_of(generation: Sequence[RowLinks], doubt_after: float = float("inf")) -> list[Item]:
    """Each message once, although a gateway's rotation writes the parent's rows a second time."""
    return list({(item.message, item.at): item for item in items_of(generation, doubt_after=doubt_after)}.values())


def inherited_contexts(child: Session, parent_rows: Sequence[RowLinks], first_at: float) -> list[list[Item]]:
    """The contexts that a session may have been copied from. A branch's parent may have gone on since."""
    until = max(child.started_at, first_at) + _CLOCK_SLACK if child.relation == "branch" else float("inf")
    every = generations_of(parent_rows)
    # A compaction's copies may keep old times, so the last few generations can all seem to have begun in time.
    begun = [generation for generation in every if generation[0].at <= until] or every[:1]
    return [context_of(generation, until) for generation in begun[-_LIKELY_GENERATIONS:]]


class Contexts:
    """Judges one session's rows, a period at a time. A period ends where a sync saw rows vanish."""

    def __init__(self, session: Session, parent_rows: Sequence[RowLinks], evidence: Evidence, *, replays: bool) -> None:
        self._session, self._parent_rows, self._evidence, self._replays = session, parent_rows, evidence, replays
        self._parents_items: dict[int, list[Item]] = {}
        for item in items_of(() if replays else parent_rows):
            self._parents_items.setdefault(item.signature, []).append(item)
        self.rows: list[LinkedRow] = []
        self.retried: set[str] = set()  # The messages that rewrites left out at the end.

    def judge(self, items: Iterator[Item], period: int) -> Iterator[Verdict]:
        if period:
            return self._after_vanishing(items, period)
        if not self._replays:
            return (NEW for _ in items)  # Its reader says which rows are copies.
        first = list(islice(items, 1))
        if not (self._parent_rows and first):
            return Aligner(self._evidence).judge(chain(first, items))
        inherited = inherited_contexts(self._session, self._parent_rows, first[0].at)
        return Aligner(self._evidence, inherited=inherited, child=self._session).judge(chain(first, items))

    def original_of(self, item: Item) -> Verdict:
        """For a row that its reader knows to be a copy: the parent's message with its words and, if any, its time."""
        alike = self._parents_items.get(item.signature)
        if not alike:
            return NEW
        return Verdict([alike.pop(next((index for index, each in enumerate(alike) if each.at == item.at), 0))])

    def _after_vanishing(self, items: Iterator[Item], moment: int) -> Iterator[Verdict]:
        present = [each for each in self.rows if each.gone_at > moment]
        vanished = [each for each in self.rows if each.gone_at == moment]
        remaining = {link.message for each in present for link in each.row.own}
        history = list(items_of(each.row for each in self.rows))
        for item in history:
            item.gone = item.message not in remaining

        def were_live(rows: list[LinkedRow]) -> bool:
            return any(each.live_until > moment and each.row.said for each in rows)

        if were_live(vanished) and not were_live(present):
            before = list(items_of(generations_of(each.row for each in vanished)[-1]))
            aligner = Aligner(self._evidence, history=history, inherited=[before], replays=self._replays)
        else:
            context = context_of(generations_of(each.row for each in present)[-1])
            aligner = Aligner(self._evidence, context, history, replays=self._replays)
        for verdict in aligner.judge(items):
            self.retried.update(item.message for item in aligner.take_left_behind() if item.kind != "summary")
            yield verdict
