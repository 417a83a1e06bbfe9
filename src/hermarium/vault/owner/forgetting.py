"""Deletes records for good, and leaves the tombstones that keep them from coming back."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Table, exists, select, true, update

from hermarium.codec import stable_id
from hermarium.errors import BadRequest
from hermarium.model import RowLinks, Tombstone
from hermarium.vault import OWNER, Transaction, Vault, View, schema
from hermarium.vault.owner.echoes import Echoes
from hermarium.vault.owner.prompted_memory import erase_from_prompts
from hermarium.vault.owner.sweeping import TEXTS
from hermarium.vault.queries.kept import decode_links
from hermarium.vault.queries.old_ids import successors
from hermarium.vault.schema import files, messages, rows, sessions
from hermarium.vault.sql import in_groups
from hermarium.vault.writing.derivations import blank_rows
from hermarium.vault.writing.home import erase_from_home
from hermarium.vault.writing.retraction import retract
from hermarium.vault.writing.summaries import summarise

_OF_A_SESSION = (
    *(schema.usage, schema.usage_history, schema.charges, schema.prompts, rows, schema.observations, schema.links),
    *(schema.calls, schema.parts, schema.activity),
)


class Erased(Struct):
    sessions: int = 0
    messages: int = 0
    files: int = 0
    session_ids: set[str] = set()  # Every session that lost something.


def erase(vault: Vault, transaction: Transaction, bot_id: int, tombstones: Iterable[Tombstone]) -> Erased:
    """Follow it with `sweep`, once the transaction has ended."""
    eraser = _Eraser(View(vault, OWNER, transaction.connection), transaction, bot_id)
    by_kind: dict[str, list[str]] = {}
    for tombstone in tombstones:
        by_kind.setdefault(tombstone.kind, []).append(tombstone.target)
    for kind, targets in by_kind.items():
        if kind in ("message", "file"):  # Another machine may know them by ids of an earlier release.
            targets += successors(transaction.connection, bot_id, targets).values()
        eraser.bury(kind, targets)
        for group in in_groups(targets):
            eraser.erase(kind, group)
    erase_from_home(transaction, bot_id)
    if eraser.erased != Erased():
        transaction.leave_to_sweep([TEXTS])
    transaction.execute(update(schema.bots).where(schema.bots.c.id == bot_id).values(seq=transaction.seq))
    return eraser.erased


class _Eraser:
    def __init__(self, view: View, transaction: Transaction, bot_id: int) -> None:
        self._view, self._transaction, self._bot_id, self.erased = view, transaction, bot_id, Erased()

    def bury(self, kind: str, targets: Iterable[str]) -> None:
        values = [(self._bot_id, kind, target, self._transaction.seq) for target in set(targets)]
        self._transaction.insert(schema.tombstones, schema.tombstones.columns.keys(), values)

    def erase(self, kind: str, targets: list[str]) -> None:
        if kind == "file":
            self._files(files.c.uid.in_(targets))
        elif kind == "message":
            self._echoes(messages.c.uid.in_(targets))
            self._messages(messages.c.uid.in_(targets))
        elif kind == "calls":
            self._calls(self._select(sessions, sessions.c.uid.in_(targets), "id", "uid"))
        elif kind == "session":
            self._sessions(sessions.c.uid.in_(targets))
        elif kind == "before":
            self._before(max(map(_moment, targets)))
        elif kind == "memory":
            erase_from_prompts(self._view, self._transaction, self._bot_id, set(targets))
            self._transaction.leave_to_sweep([TEXTS])
        elif kind == "retracted":
            retract(self._transaction, self._bot_id, targets)
        elif kind == "bot":
            self._sessions(true())
            self._files(true())
            self._transaction.delete(schema.problems.c.bot_id, [self._bot_id])

    def _select(self, table: Table, condition: ColumnElement[bool], *names: str) -> Sequence[Any]:
        query = select(*(table.c[name] for name in names)).where(table.c.bot_id == self._bot_id, condition)
        return self._transaction.execute(query).all()

    def _before(self, moment: float) -> None:
        self._files(files.c.at < moment)
        later = exists().where(messages.c.session_id == sessions.c.id, messages.c.at >= moment)
        self._sessions((sessions.c.started_at < moment) & ~later)
        self._calls(self._messages(messages.c.at < moment))  # Each request repeats what was said before it.
        blank = update(rows).where(rows.c.bot_id == self._bot_id, rows.c.at < moment, ~rows.c.forgotten)
        self._transaction.execute(blank.values(content=None, fields=None, identity=None, forgotten=True))

    def _sessions(self, condition: ColumnElement[bool]) -> None:
        transaction, found = self._transaction, self._select(sessions, condition, "id", "uid")
        ids, uids = [row.id for row in found], [row.uid for row in found]
        for group in in_groups(ids):
            self._messages(messages.c.session_id.in_(group), going=set(ids))
            self._files(files.c.session_id.in_(group))
        for table in _OF_A_SESSION:
            transaction.delete(table.c.session_id, ids)
        merges = schema.merges
        transaction.delete(merges.c.session, uids, merges.c.bot_id == self._bot_id)
        transaction.delete(merges.c.merged, uids, merges.c.merged_bot_id == self._bot_id)
        self.bury("calls", uids)  # These also tell the bot from another, wherever its home turns up.
        transaction.unindex(ids)
        transaction.delete(sessions.c.id, ids)
        self.erased.sessions += len(ids)
        self.erased.session_ids.update(uids)

    def _messages(self, condition: ColumnElement[bool], going: set[int] | None = None) -> list[Any]:
        """`going` are sessions that will be deleted whole. Returns the others that held the messages."""
        transaction, found = self._transaction, self._select(messages, condition, "id", "uid", "session_id")
        ids, uids, owners = ({row[index] for row in found} for index in range(3))
        for group in in_groups(uids):
            self._files(files.c.message.in_(group))
        transaction.unindex(ids)
        transaction.delete(schema.tool_calls.c.message_id, ids)
        transaction.delete(messages.c.id, ids)
        transaction.delete(schema.chat_events.c.message, uids, schema.chat_events.c.bot_id == self._bot_id)
        staying = (session for session in self._with_descendants(owners) if session.id not in (going or ()))
        holders = [session for session in staying if self._blank_rows(session.id, uids) or session.id in owners]
        summarise(transaction, [session.id for session in holders], 0.0)
        self.erased.session_ids.update(session.uid for session in holders)
        self.erased.messages += len(ids)
        return holders

    def _echoes(self, condition: ColumnElement[bool]) -> None:
        if not (found := self._select(messages, condition, "id", "uid", "session_id")):
            return
        family, uids = self._with_descendants({row.session_id for row in found}), {row.uid for row in found}
        holding = (
            (rows.c.session_id == session.id) & (rows.c.number == row.number)
            for session in family
            for row in self._rows_holding(session.id, uids)
        )
        packed = {row.content for each in holding for row in self._select(rows, each, "content") if row.content}
        echoes = Echoes(self._view, self._transaction, [row.id for row in found], family)
        for tombstone in echoes.remove(self._bot_id, map(self._view.unpacker(packed).text, packed)):
            self.bury(tombstone.kind, [tombstone.target])

    def _with_descendants(self, session_ids: set[int]) -> list[Any]:
        generation = [
            row
            for group in in_groups(session_ids)
            for row in self._select(sessions, sessions.c.id.in_(group), "id", "uid")
        ]
        family: dict[int, Any] = {}
        while generation := [row for row in generation if row.id not in family]:
            family.update({row.id: row for row in generation})
            parents = in_groups([row.uid for row in generation])
            generation = [
                row for group in parents for row in self._select(sessions, sessions.c.parent.in_(group), "id", "uid")
            ]
        return list(family.values())

    def _rows_holding(self, session_id: int, uids: set[str]) -> list[RowLinks]:
        links = schema.links
        found = self._select(links, links.c.session_id == session_id, "number", "at", "links")
        every = (RowLinks("", number, at, decode_links(encoded)) for number, at, encoded in found)
        return [row for row in every if any(link.message in uids for link in row.own)]

    def _blank_rows(self, session_id: int, uids: set[str]) -> bool:
        """Every version and copy of the messages."""
        holding = self._rows_holding(session_id, uids)
        self.bury("message", uids.intersection(link.message for row in holding for link in row.own))
        blank_rows(self._transaction, [(session_id, row) for row in holding])
        return bool(holding)

    def _calls(self, of_sessions: Sequence[Any]) -> None:
        self.bury("calls", (session.uid for session in of_sessions))
        for table in (schema.calls, schema.parts):
            self._transaction.delete(table.c.session_id, (session.id for session in of_sessions))

    def _files(self, condition: ColumnElement[bool]) -> None:
        found = self._select(files, condition, "id", "uid", "path", "sha256")
        # While it stays in the harness's cache, it would come back as a file that no message names.
        self.bury("file", (target for row in found for target in (row.uid, stable_id(row.path))))
        self._transaction.unindex(row.id for row in found)
        self._transaction.delete(files.c.id, (row.id for row in found))
        self.erased.files += len(found)
        self._transaction.leave_to_sweep(row.sha256 for row in found)


def _moment(target: str) -> float:
    if not target.replace(".", "", 1).isdecimal():
        raise BadRequest(f"A `before` tombstone needs epoch seconds, not {target!r}.")
    return float(target)
