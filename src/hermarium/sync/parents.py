"""Fetches the rows of the sessions that others may begin with a copy of."""

from collections.abc import Container, Sequence

from hermarium.model import Row, Session
from hermarium.sync.outbox import Outbox
from hermarium.vault.ledger import Ledger

_RECENT_SESSIONS = 8
_MOST_CANDIDATES = 50


class Parents:
    def __init__(
        self, ledger: Ledger, outbox: Outbox, awaited: Container[str | None], vanished: Container[str]
    ) -> None:
        """`awaited` are the parents of the sessions that will be read."""
        self._ledger, self._outbox, self._awaited, self.vanished = ledger, outbox, awaited, vanished
        self._recent: dict[str, Sequence[Row]] = {}

    def remember(self, session_id: str, rows: Sequence[Row]) -> None:
        if session_id in self._awaited:
            self._recent = dict(list(self._recent.items())[-_RECENT_SESSIONS:]) | {session_id: rows}

    def make_ready(self, session_id: str | None) -> None:
        """Before its child is begun, since a batch can't be sent at just any point in a session."""
        if session_id in self._outbox.sessions and session_id not in self._recent:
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
