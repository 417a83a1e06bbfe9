"""Where this vault stands with pushing one bot to one server."""

import uuid

from sqlalchemy import ColumnElement, Table, delete, select

from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.changes import Point
from hermarium.vault.schema import push_marks, undelivered


class PushState:
    """The server keeps the cursor. Its mark shows that this vault wrote it, and not a copy with another future."""

    def __init__(self, vault: Vault, server: str, bot_id: int, cursor: str | None) -> None:
        self._vault, self._server, self._bot_id = vault, server, bot_id
        self._mark, *numbers = (cursor or "").split() or [""]
        with vault.read(OWNER) as view:
            marked = view.value(select(push_marks.c.seq).where(*self._own(push_marks), push_marks.c.mark == self._mark))
            self.undelivered: set[str] = set(view.values(select(undelivered.c.uid).where(*self._own(undelivered))))
        self.start = Point()
        if marked is not None:
            # A copy that has the mark shares this vault's changes only up to where the mark was made.
            point = Point(*map(int, numbers))
            self.start = Point(min(point.floor, marked), *(point[1:] if point.seq <= marked else ()))

    def begin(self) -> None:
        """Make the mark for this push's cursors. The server's present one holds until it has one of those."""
        with self._vault.write() as transaction:
            transaction.execute(delete(push_marks).where(*self._own(push_marks), push_marks.c.mark != self._mark))
            self._mark = uuid.uuid4().hex
            values = (self._server, self._bot_id, self._mark, transaction.seq)
            transaction.insert(push_marks, push_marks.columns.keys(), [values])

    def cursor(self, point: Point) -> str:
        return " ".join(map(str, (self._mark, *point)))

    def note_undelivered(self, uids: set[str]) -> None:
        if uids != self.undelivered:
            with self._vault.write() as transaction:
                transaction.execute(delete(undelivered).where(*self._own(undelivered)))
                values = [(self._server, self._bot_id, uid) for uid in uids]
                transaction.insert(undelivered, undelivered.columns.keys(), values)
            self.undelivered = uids

    def _own(self, table: Table) -> tuple[ColumnElement[bool], ...]:
        return table.c.server == self._server, table.c.bot_id == self._bot_id
