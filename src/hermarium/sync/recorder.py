"""Sets what a source holds of one session beside the kept rows, and keeps whatever is new."""

from collections.abc import Iterable

from hermarium.codec import checksum
from hermarium.derive.observed import NEVER, ObservedRow, first_seen, observed_rows
from hermarium.model import Observation, Row, RowStatus


def digest_of(row: Row) -> int:
    return checksum(f"{row.role}\0{row.content}\0{row.fields}")


class Recorder:
    """It numbers the rows and versions that are new, and gathers all else that is seen in `observations`."""

    def __init__(self, session: str, kept: Iterable[Row] = (), observations: Iterable[Observation] = ()) -> None:
        self._session = session
        self._known = {(each.row.key, each.row.at): each for each in observed_rows(kept, observations)}
        self._awaited = set(self._known)
        self.first_new = self.next_row = max((each.row.number + 1 for each in self._known.values()), default=0)
        self.observations: list[Observation] = []

    def known(self, key: str, at: float) -> ObservedRow | None:
        return self._known.get((key, at))

    def add(self, row: Row, *, remember: bool = True) -> None:
        """Number a row that was not known."""
        row.session, row.number = self._session, self.next_row
        self.next_row += 1
        if remember:
            self._known[row.key, row.at] = first_seen(row)

    def add_version(self, known: ObservedRow, row: Row) -> bool:
        """Number a version that was not known. A forgotten row takes none."""
        if known.row.forgotten or any(row.digest == each.digest for each in (known.row, *known.earlier)):
            return False
        row.session, row.number, known.earlier = self._session, known.row.number, [*known.earlier, row]
        return True

    def see(self, row: Row) -> bool:
        """The source has this row now. Returns whether its words were new."""
        row.digest = digest_of(row)
        if (known := self.known(row.key, row.at)) is None:
            self.add(row, remember=False)
            return True
        self._awaited.discard((row.key, row.at))
        if row.inherited and not all(each.inherited for each in (known.row, *known.earlier)):
            row.digest = checksum(f"{row.digest} inherited")  # A better reader has found it to be a copy.
        edited = self.add_version(known, row)
        self.observe(known, row.digest, row.status, gone=False, next_row=self.first_new)
        return edited

    def see_the_rest_gone(self) -> None:
        """The source was read whole, and lacks the rows that `see` was not given."""
        for known in sorted(map(self._known.__getitem__, self._awaited), key=lambda each: each.row.number):
            self.observe(known, known.row.digest, known.status, gone=True, next_row=self.first_new)

    def observe(self, known: ObservedRow, digest: int, status: RowStatus, *, gone: bool, next_row: int) -> None:
        versions = [known.row, *known.earlier]
        current = next((each for each in versions if each.digest == digest), known.row)
        if current is not known.row or status != known.status or gone != known.gone:
            row = known.row = current
            known.earlier = [each for each in versions if each is not current]
            known.status, known.gone_at = status, next_row if gone else NEVER
            self.observations.append(Observation(self._session, row.key, row.at, row.digest, status, gone, next_row))
