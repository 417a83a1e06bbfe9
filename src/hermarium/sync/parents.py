"""Fetches the rows of the sessions that others may begin with a copy of."""

from collections.abc import Container, Iterator, Mapping, Sequence

from hermarium.model import Row, Session
from hermarium.sync.batches import BatchWriter
from hermarium.vault.writing.sync_state import SyncState

_RECENT_SESSIONS = 8
_MOST_CANDIDATES = 50


class Parents:
    def __init__(
        self, ledger: SyncState, outbox: BatchWriter, links: Mapping[str, str], vanished: Container[str]
    ) -> None:
        """`links` lead from a session to the one that it copies from."""
        self._ledger, self._outbox, self._links, self.vanished = ledger, outbox, links, vanished
        self._awaited = set(links.values())
        self._recent: dict[str, Sequence[Row]] = {}

    def parent_of(self, session_id: str) -> str | None:
        parent = self._links.get(session_id)
        return None if parent == session_id else parent

    def ancestors_rows(self, session_id: str) -> Iterator[Sequence[Row]]:
        """Nearest first. Links may go round in a circle, so don't ask for all."""
        while (parent := self.parent_of(session_id)) and (rows := self.rows_of(session_id := parent)):
            yield rows

    def remember(self, session_id: str, rows: Sequence[Row]) -> None:
        if session_id in self._awaited:
            self._recent = dict(list(self._recent.items())[-_RECENT_SESSIONS:]) | {session_id: rows}

    def make_ready_for(self, child: str) -> None:
        """Before it is begun, since a batch can't be sent at just any point in a session."""
        if (parent := self.parent_of(child)) in self._outbox.sessions and parent not in self._recent:
            self._outbox.send()

    def rows_of(self, session_id: str) -> Sequence[Row]:
        if session_id in self._recent:
            return self._recent[session_id]
        self._outbox.wait()
        row_id = self._ledger.session_row_id(session_id)
        return self._ledger.rows(row_id, session_id) if row_id else []

    def candidates_for(self, orphan: Session) -> dict[str, Sequence[Row]]:
        """The sessions that have left the source and could have led to this one, latest first."""
        earlier = self._ledger.begun_by(orphan.started_at, orphan.channel)
        vanished = [each for each in earlier if each in self.vanished]
        return {each: self.rows_of(each) for each in vanished[:_MOST_CANDIDATES]}
