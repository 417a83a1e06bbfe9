"""The rows that the vault has seen of one session, and what becomes of them as the source is read again."""

from collections.abc import Collection, Iterator

from hermarium.harnesses.source import OVERLAP
from hermarium.model import MessageMark, Row, RowMark, RowStatus
from hermarium.sync.batches import BatchWriter
from hermarium.vault.writing.sync_state import SyncState


class SeenRows:
    def __init__(
        self, ledger: SyncState, outbox: BatchWriter, session: str, stored_as: int | None, *, appended: bool
    ) -> None:
        self._ledger, self._outbox, self.session, self.stored_as = ledger, outbox, session, stored_as
        self.whole = not appended  # Whether `rows` has all of the session's, or only the last.
        self.rows = self._load(2 * OVERLAP if appended else None)
        self.by_identity = {(row.key, row.at): row for row in self.rows}
        self.first_new = self._next_number = self.rows[-1].number + 1 if self.rows else 0
        self._awaited = set[int]() if appended else {row.number for row in self.rows}
        self._touched: set[str] = set()  # Messages that gained a row, or whose row changed.
        self.changed = False

    def _load(self, last: int | None) -> list[Row]:
        return self._ledger.rows(self.stored_as, self.session, last) if self.stored_as else []

    def load_all(self) -> None:
        if not self.whole:
            loaded = {row.number: row for row in self.rows}
            self.rows, self.whole = [loaded.get(row.number, row) for row in self._load(None)], True

    def present(self) -> list[Row]:
        return [row for row in self.rows if not row.gone and row.number not in self._awaited]

    def vanished(self) -> list[Row]:
        """Those that the source had, and has not given again so far."""
        return [row for row in self.rows if not row.gone and row.number in self._awaited]

    def confirm(self, known: Row, status: RowStatus) -> None:
        self._awaited.discard(known.number)
        if known.gone or known.status != status:
            self._mark(known, status, gone=False)

    def add(self, row: Row, *, remember: bool) -> None:
        """A row that nothing will be aligned with need not be remembered, which keeps a huge import's memory flat."""
        row.session, row.number, self.changed = self.session, self._next_number, True
        self._next_number += 1
        self._outbox.add_row(row)
        copied = [link.message for link in row.links if link.copy]
        self._touched.update(copied)
        if remember or copied:
            self.rows.append(row)
        else:
            self.whole = False

    def supersede(self, known: Row, edited: Row) -> None:
        self._awaited.discard(known.number)
        self._mark(known, "superseded", gone=True)
        edited.session, edited.number, edited.opens = self.session, known.number, known.opens or edited.opens
        self._outbox.add_row(edited)
        known.digest, known.links, known.status, known.gone = edited.digest, edited.links, edited.status, False

    def mark_vanished(self, retried: Collection[str]) -> None:
        for row in self.vanished():
            undone = row.status == "live" and any(link.message in retried for link in row.links)
            self._mark(row, "undone" if undone else row.status, gone=True)

    def _mark(self, row: Row, status: RowStatus, *, gone: bool) -> None:
        row.status, row.gone, self.changed = status, gone, True
        self._outbox.batch.row_marks.append(RowMark(self.session, row.number, row.digest, status, gone))
        self._touched.update(link.message for link in row.links)

    def changed_fates(self, *, continues: bool) -> Iterator[MessageMark]:
        """An undo in a session that `continues` another reaches the message that it copied from there."""
        if not (self.whole and (self.stored_as or self._touched)):
            return
        stored = self._ledger.marks(self.stored_as) if self.stored_as else {}
        own = {link.message for row in self.rows for link in row.links if not link.copy}
        for uid, fate in self._fates().items():
            before = stored.get(uid)
            # So a message may be undone though its own rows say otherwise, and then only they may change that.
            if fate == before or (uid not in self._touched and (before is None or before.state == "undone")):
                continue
            if uid in own:
                yield fate
            elif continues and fate.state == "undone":
                yield MessageMark(uid, "undone", gone=False, compacted=False)

    def _fates(self) -> dict[str, MessageMark]:
        """A message is undone if its latest row is, and gone when all of its rows are."""
        found: dict[str, MessageMark] = {}
        for row in self.rows:
            for link in row.links:
                earlier = found.get(link.message)
                if link.kind != "result" and not (row.gone and earlier and not earlier.gone):
                    compacted = earlier.compacted if earlier else row.status == "compacted"
                    undone = row.status == "undone"
                    found[link.message] = MessageMark(link.message, "undone" if undone else "kept", row.gone, compacted)
        return found
