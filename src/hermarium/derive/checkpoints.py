"""Where a derivation can begin again when a session has only grown, and whether it has."""

from collections.abc import Sequence

import msgspec
from msgspec import Struct

from hermarium.codec import checksum, dumps
from hermarium.derive.alignment.runs import DISTINCT_BEYOND_CHANCE, LONG_PAUSE
from hermarium.derive.readings import Reading
from hermarium.model import RowLinks, Session


class Checkpoint(Struct, array_like=True):
    """The start of a turn that no copy could reach into."""

    row: int
    at: float
    position: int  # Of the last message before it.
    latest: float | None  # The latest time before it, if a row with an earlier one could be a copy.
    state: str  # The parser's.
    basis: int = 0  # Stands for all else that the derivation depended on.

    @classmethod
    def parse(cls, text: str) -> Checkpoint:
        return msgspec.json.decode(text, type=cls)


def basis_of(session: Session) -> int:
    same = session.original, session.relation, session.chat, session.hints, session.repeats, session.gone
    return checksum(dumps(same))


class CheckpointFinder:
    def __init__(self, start: Checkpoint | None, *, replays: bool, inherits: bool) -> None:
        self._found, self._latest = start, (start and start.latest) or 0.0
        self._times_matter = replays or (start is not None and start.latest is not None)
        self._since_copy = 0 if inherits and not start else DISTINCT_BEYOND_CHANCE

    def add(self, reading: Reading, row: RowLinks, position: int) -> None:
        """`position` is that of the last message before the row."""
        if not reading.items:
            self._times_matter |= reading.observed.gone
            return
        at = reading.items[0].at
        if reading.observed.gone or reading.observed.status != "live":
            self._found, self._times_matter = None, True
        elif row.opens or any(link.copy for link in row.links):
            self._found, self._since_copy = None, 0
        else:
            settled = not self._times_matter or (
                self._since_copy >= DISTINCT_BEYOND_CHANCE and at > self._latest + LONG_PAUSE
            )
            if settled and reading.state_before and not reading.parsed.results:
                latest = self._latest if self._times_matter else None
                self._found = Checkpoint(row.number, at, position, latest, reading.state_before)
            self._since_copy += 1
        self._latest = max(self._latest, at)

    def result(self, session: Session) -> str | None:
        return dumps(msgspec.structs.replace(self._found, basis=basis_of(session))) if self._found else None


def is_plain_append(readings: Sequence[Reading], start: Checkpoint) -> bool:
    """Whether the rows from a checkpoint on are all new messages, whatever came before them."""
    for reading in readings:
        row = reading.observed.row
        if reading.observed.gone or reading.observed.status != "live" or row.inherited or row.forgotten:
            return False
        if reading.parsed.absorbed:
            return False
    if (latest := start.latest) is None:
        return True
    for item in (reading.items[0] for reading in readings if reading.items):
        if item.kind == "summary" or item.at < latest + LONG_PAUSE * (item.kind == "human"):
            return False
        latest = item.at
    return True
