"""Works out which context a session's new rows could be a copy of, and has them aligned with it."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, islice

from hermarium.derive import orphans
from hermarium.derive.alignment.aligner import Aligner
from hermarium.derive.alignment.matching import Item
from hermarium.derive.alignment.runs import NEW, Verdict
from hermarium.derive.generations import context_of, generations_of, items_of, said_in
from hermarium.model import Row, Session
from hermarium.sync.parents import Parents
from hermarium.sync.seen import SeenRows

_CLOCK_SLACK = 1.0
_LIKELY_GENERATIONS = 3


class Contexts:
    def __init__(self, seen: SeenRows, session: Session, parents: Parents, *, replays: bool) -> None:
        self._seen, self._session, self._parents, self._replays = seen, session, parents, replays
        self._parent = parents.parent_of(session.id)
        self._rewrite: Aligner | None = None

    @cached_property
    def _parent_rows(self) -> Sequence[Row]:
        return self._parents.rows_of(self._parent) if self._parent else []

    @property
    def rewritten(self) -> bool:
        return self._rewrite is not None

    def retried(self) -> set[str]:
        """The messages that a rewrite left out at the end."""
        return (
            {item.message for item in self._rewrite.left_behind if item.kind != "summary"} if self._rewrite else set()
        )

    def may_hold_copies(self, appended: Sequence[Item] | None) -> bool:
        """A plain append can't, and so needn't load the session's history. `appended` is None if not known."""
        rows = self._seen.rows
        if self._still_inheriting() or self._seen.vanished() or any(row.gone for row in rows):
            return True
        if not self._replays or appended is None:
            return self._replays
        latest, times = max((row.at for row in rows), default=0), [item.at for item in appended]
        onward = times == sorted(times) and all(at > latest for at in times)
        kinds = [item.kind for item in appended]
        return not onward or "summary" in kinds or kinds.count("human") > 1

    def judge(self, items: Iterator[Item]) -> Iterator[Verdict]:
        self._seen.load_all()
        if self._parents.vanished and self._replays and not (self._seen.stored_as or self._parent_rows):
            first = list(islice(items, orphans.OPENING))
            self._adopt(first)
            items = chain(first, items)
        present, vanished = self._seen.present(), self._seen.vanished()
        history = list(items_of(self._seen.rows))
        remaining = {link.message for row in present for link in row.links}
        for item in history:
            item.gone = item.message not in remaining
        if any(map(_is_live, vanished)) and not any(map(_is_live, present)):
            before = list(items_of(generations_of(vanished)[-1]))
            self._rewrite = Aligner(history=history, inherited=[before], replays=self._replays)
            yield from self._rewrite.judge(items)
        elif self._still_inheriting():
            stored = list(items_of(present))
            opening = stored or list(islice(items, 1))
            inherited = self._inherited(self._parent, self._parent_rows, opening[0].at)
            aligner = Aligner(inherited=inherited, child=self._session, replays=self._replays)
            yield from islice(aligner.judge(chain(opening, items)), len(stored), None)
        else:
            context = self._context(self._session.id, generations_of(present))
            yield from Aligner(context, history, replays=self._replays).judge(items)

    def original_of(self, item: Item) -> Verdict:
        """For a row that its reader knows to be a copy: the parent's message with its words and, if any, its time."""
        alike = self._parents_items.get(item.signature)
        if not alike:
            return NEW
        return Verdict([alike.pop(next((index for index, each in enumerate(alike) if each.at == item.at), 0))])

    @cached_property
    def _parents_items(self) -> dict[int, list[Item]]:
        by_signature: dict[int, list[Item]] = {}
        for item in items_of(self._parent_rows):
            by_signature.setdefault(item.signature, []).append(item)
        return by_signature

    def _adopt(self, opening: Sequence[Item]) -> None:
        session = self._session
        if orphans.begins_with_copies(session, opening):
            candidates = self._parents.candidates_for(session)
            contexts = {each: self._inherited(each, rows, opening[0].at) for each, rows in candidates.items() if rows}
            if parent := orphans.likeliest_parent(session, opening, contexts):
                self._parent, self._parent_rows, session.parent = parent, candidates[parent], parent
                session.relation = "branch" if session.relation == "branch" else "continuation"

    def _still_inheriting(self) -> bool:
        """A child's rows are written one by one, so a sync may have seen only the start of what it copies."""
        if not self._replays:
            return False  # Its reader says which rows are copies.
        links = (link for row in self._seen.rows for link in said_in(row))
        return all(link.copy or link.kind in ("notice", "summary") for link in links) and bool(self._parent_rows)

    def _inherited(self, parent: str | None, parent_rows: Sequence[Row], first_at: float) -> list[list[Item]]:
        """The contexts that the session may have been copied from. A branch's parent may have gone on since."""
        branched = self._session.relation == "branch"
        until = max(self._session.started_at, first_at) + _CLOCK_SLACK if branched else float("inf")
        every = generations_of(parent_rows)
        counts = [count for count, rows in enumerate(every, start=1) if rows[0].at <= until] or [1]
        # A compaction's copies may keep old times, so the last few generations can all seem to have begun in time.
        return [self._context(parent, every[:count], until) for count in counts[-_LIKELY_GENERATIONS:]]

    def _context(self, session_id: str | None, generations: list[list[Row]], until: float = float("inf")) -> list[Item]:
        """The last of these generations of a session."""
        ancestors = self._parents.ancestors_rows(session_id) if session_id and self._replays else ()
        inherited = chain.from_iterable(reversed(generations_of(rows)) for rows in ancestors)
        return context_of(generations[-1], chain(reversed(generations[:-1]), inherited), until)


def _is_live(row: Row) -> bool:
    return row.status == "live" and bool(said_in(row))
