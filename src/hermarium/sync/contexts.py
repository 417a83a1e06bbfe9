"""What a session's stored rows say about its contexts, and about the fate of its messages."""

from collections.abc import Iterable, Iterator, Sequence

from hermarium.model import MessageMark, Row
from hermarium.sync.align import Item

_CLOCK_SLACK = 1.0
_LIKELY_GENERATIONS = 3


def items_of(rows: Iterable[Row], *, doubt_after: float = float("inf")) -> Iterator[Item]:
    for row in rows:
        doubtful = row.status == "undone" or row.at > doubt_after
        for link in row.links:
            if link.kind not in ("result", "aside"):
                yield Item(link.message, link.kind, link.signature, row.at, doubtful=doubtful, gone=row.gone)


def generations(rows: Iterable[Row]) -> list[list[Row]]:
    """The session's contexts, oldest first."""
    found: list[list[Row]] = [[]]
    for row in rows:
        if row.opens and found[-1]:
            found.append([])
        found[-1].append(row)
    return found


def inherited_contexts(parent_rows: Sequence[Row], branched_at: float) -> list[list[Item]]:
    """The contexts that a child may have been copied from. The parent may have gone on since."""
    until = branched_at + _CLOCK_SLACK
    every = generations(parent_rows)
    earlier = [rows for rows in every if rows and all(row.at <= until for row in rows[:1])] or every[:1]
    # A compaction's copies may keep old times, so the last few generations can all seem to have begun in time.
    return [list(items_of(rows, doubt_after=until)) for rows in earlier[-_LIKELY_GENERATIONS:]]


def fates(rows: Iterable[Row]) -> dict[str, MessageMark]:
    """A message is undone if its latest row is, and gone when all of its rows are."""
    found: dict[str, MessageMark] = {}
    for row in rows:
        for link in row.links:
            earlier = found.get(link.message)
            # A copy of a tool's result says nothing of the call, which may have been dropped.
            if link.kind != "result" and not (row.gone and earlier and not earlier.gone):
                compacted = earlier.compacted if earlier else row.status == "compacted"
                found[link.message] = MessageMark(
                    link.message, "undone" if row.status == "undone" else "kept", row.gone, compacted
                )
    return found
