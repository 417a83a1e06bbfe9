"""Recognises the parent of a session that lost its link, as it does when Hermes deletes the parent."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from itertools import pairwise

from hermarium.derive.alignment.aligner import Aligner
from hermarium.derive.alignment.evidence import Evidence
from hermarium.derive.alignment.matching import Item
from hermarium.derive.alignment.upcoming import BURST
from hermarium.derive.contexts import inherited_contexts
from hermarium.derive.readings import Reading
from hermarium.model import INHERITING, Relation, RowLinks, Session

OPENING = 40  # Messages: more than a compaction puts before its summary.
_BEYOND_CHANCE = 4

_Contexts = Sequence[Sequence[Item]]


class ParentFound(Exception):
    """The session belongs to another lineage, and must be derived with that."""

    def __init__(self, parent: str, relation: Relation) -> None:
        self.parent, self.relation = parent, relation


def look_for_parent(
    session: Session, readings: Sequence[Reading], possible: Callable[[Session], Mapping[str, Sequence[RowLinks]]]
) -> None:
    """`readings` are of the session's first rows."""
    opening = [item for reading in readings if not reading.period for item in reading.items][:OPENING]
    if _begins_with_copies(session, opening):
        contexts = {uid: inherited_contexts(session, rows, opening[0].at) for uid, rows in possible(session).items()}
        if parent := _likeliest_parent(session, opening, contexts):
            raise ParentFound(parent, "branch" if session.relation == "branch" else "continuation")


def _begins_with_copies(session: Session, opening: Sequence[Item]) -> bool:
    """Without a link, only a summary shows it, if nothing before it was said in this session."""
    if session.relation in INHERITING:
        return bool(opening)
    cut = next((index for index, item in enumerate(opening) if item.kind == "summary"), None)
    return cut is not None and all(
        not after.fresh and (item.at < session.started_at or abs(after.at - item.at) <= BURST)
        for item, after in pairwise(opening[: cut + 1])
    )


def _likeliest_parent(session: Session, opening: Sequence[Item], candidates: Mapping[str, _Contexts]) -> str | None:
    """The first of those that it copies most from. A few words that are often said prove nothing."""
    said = {item.message: item.signature for contexts in candidates.values() for each in contexts for item in each}
    times_said = Counter(said.values())

    def evidence(candidate: str) -> int:
        aligner = Aligner(Evidence(), inherited=candidates[candidate], child=session)
        verdicts = zip(opening, aligner.judge(map(copy, opening)), strict=True)
        copies = [(item, each) for item, verdict in verdicts for each in verdict.originals if each.message in said]
        same_time = any(item.at == original.at for item, original in copies)
        rare = sum(times_said[original.signature] == 1 for _, original in copies)
        return len(copies) if same_time or len(copies) + rare >= _BEYOND_CHANCE else 0

    plausible = {candidate: copies for candidate in candidates if (copies := evidence(candidate))}
    return max(plausible, key=plausible.__getitem__, default=None)
