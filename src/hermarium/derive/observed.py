"""Joins a session's rows with what later syncs observed of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter

from msgspec import Struct

from hermarium.model import Observation, Row, RowStatus

NEVER = 1 << 62  # As the number of a row.


class ObservedRow(Struct, gc=False):
    """A row as the source last had it. A moment is told by the number of the next row to appear."""

    row: Row
    status: RowStatus
    earlier: Sequence[Row] = ()  # The versions from before it was edited, oldest first.
    live_until: int = NEVER
    gone_at: int = NEVER

    @property
    def gone(self) -> bool:
        return self.gone_at != NEVER


def first_seen(row: Row) -> ObservedRow:
    return ObservedRow(row, row.status, (), NEVER if row.status == "live" else row.number)


def observed_rows(rows: Iterable[Row], observations: Iterable[Observation]) -> Iterator[ObservedRow]:
    """`rows` are in order, with an edited row's versions oldest first."""
    by_row = defaultdict[tuple[str, float], list[Observation]](list)
    for observation in observations:
        by_row[observation.key, observation.at].append(observation)
    if not by_row:
        yield from map(first_seen, rows)
        return
    for _, group in groupby(rows, attrgetter("number")):
        versions = list(group)
        found = first_seen(versions[0])
        for observation in by_row.get((found.row.key, found.row.at), ()):
            found.row = next((each for each in versions if each.digest == observation.digest), found.row)
            found.live_until = NEVER if observation.status == "live" else min(found.live_until, observation.next_row)
            found.gone_at = min(found.gone_at, observation.next_row) if observation.gone else NEVER
            found.status = observation.status
        found.earlier = [each for each in versions if each is not found.row]
        yield found
