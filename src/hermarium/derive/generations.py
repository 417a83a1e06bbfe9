"""Rebuilds from stored rows the contexts that a session has had. Each compaction or rewrite begins a generation."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from hermarium.derive.alignment.matching import Item
from hermarium.model import Link, Row

_LONGEST_HOLD = 3  # Generations.


def items_of(rows: Iterable[Row], *, doubt_after: float = float("inf")) -> Iterator[Item]:
    for row in rows:
        doubtful = row.status == "undone" or row.at > doubt_after
        for link in said_in(row):
            yield Item(link.message, link.kind, link.signature, row.at, doubtful=doubtful)


def generations_of(rows: Iterable[Row]) -> list[list[Row]]:
    """Oldest first."""
    found: list[list[Row]] = [[]]
    for row in rows:
        if row.opens and found[-1]:
            found.append([])
        found[-1].append(row)
    return found


def context_of(rows: Sequence[Row], earlier: Iterable[Sequence[Row]], doubt_after: float = float("inf")) -> list[Item]:
    """A generation, and what Hermes may have held in memory besides. `earlier` go back from it, and may be lazy.

    `/compress here` keeps the last turns in the context but doesn't write them again, until a later copy does.
    """
    # A gateway's rotation writes the parent's rows a second time.
    items = list({(item.message, item.at): item for item in items_of(rows, doubt_after=doubt_after)}.values())
    earlier = islice(earlier, _LONGEST_HOLD)
    summaries = {link.message for row in rows for link in row.links if link.kind == "summary" and not link.copy}
    previous = next(earlier, None) if summaries else None
    if previous is None:
        return items
    before = context_of(previous, earlier)
    places = {item.message: index for index, item in enumerate(before)}
    for index in reversed(range(len(items))):
        if items[index].message in summaries:
            break
        if items[index].kind != "notice" and items[index].message in places:
            return [*items[: index + 1], *before[places[items[index].message] + 1 :], *items[index + 1 :]]
    return items


def said_in(row: Row) -> list[Link]:
    return [link for link in row.links if link.kind not in ("result", "aside")]
