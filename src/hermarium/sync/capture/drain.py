"""Drains a profile's spool into the vault. An event's file is deleted only after its records are committed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from hermarium.errors import BadRequest
from hermarium.harnesses.hermes.spool import CallEvent, ChatEvent, NewerSpool, SpoolReader
from hermarium.model import Batch, Problem
from hermarium.sync.capture.calls import add_calls
from hermarium.sync.capture.chats import ChatMerge
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.bots import last_change
from hermarium.vault.queries.captured import event_ids
from hermarium.vault.sql import in_groups
from hermarium.vault.storage.blobs import pieces_of
from hermarium.vault.writing.chat_events import keep_events, note_paired, note_twins
from hermarium.vault.writing.retraction import retract
from hermarium.vault.writing.sync_state import SyncState
from hermarium.vault.writing.writer import write_batch

_LARGEST_GROUP = 4_000_000
_EVENT_OVERHEAD = 2000


class Drain:
    def __init__(self, vault: Vault, bot_id: int, spool: SpoolReader) -> None:
        self._vault, self._bot_id, self._spool = vault, bot_id, spool
        self._used: set[str] = set()
        self.sessions = self.messages = self.files = 0
        self.problems: list[Problem] = []  # They stand until a drain succeeds.
        self.events: list[Problem] = []

    def run(self, *, imported: bool, ripe_only: bool) -> None:
        """`imported` says that rows may have come in that repeat messages that were captured earlier."""
        try:
            pending = self._spool.pending(ripe_only=ripe_only)
            if imported or pending:
                self._retract_repeated()
            for group in self._groups(pending):
                self._write(list(group.values()))
                for path in group:
                    path.unlink()
            if pending:
                self._spool.sweep(self._used)
        except (NewerSpool, BadRequest, OSError) as error:
            self.problems.append(Problem(str(self._spool.folder), str(error)))

    def pair_again(self) -> None:
        """Set all kept chat events beside the messages of a new derivation."""
        with self._vault.read(OWNER) as view:
            uids = event_ids(view, self._bot_id)
        for group in in_groups(uids):
            batch = Batch()
            with self._vault.read(OWNER) as view:
                (chats := ChatMerge(view, self._bot_id, self._spool, batch)).add_again(group)
            self._commit(batch, chats)
        with self._vault.write() as transaction:
            note_paired(transaction, self._bot_id)

    def _groups(self, pending: Sequence[Path]) -> Iterator[dict[Path, CallEvent | ChatEvent]]:
        group: dict[Path, CallEvent | ChatEvent] = {}
        size = 0
        for path in pending:
            try:
                group[path] = event = self._spool.read(path)
            except ValueError:
                self.events.append(Problem(str(self._spool.set_aside(path)), "This captured event is damaged."))
                continue
            shared = [part.shared for part in event.parts] if isinstance(event, CallEvent) else []
            size += _EVENT_OVERHEAD + path.stat().st_size + sum(map(self._spool.size_of, filter(None, shared)))
            self._used.update(filter(None, shared if isinstance(event, CallEvent) else (f.sha256 for f in event.files)))
            if size > _LARGEST_GROUP:
                yield group
                group, size = {}, 0
        if group:
            yield group

    def _write(self, events: Sequence[CallEvent | ChatEvent]) -> None:
        batch = Batch()
        state = SyncState(self._vault, self._bot_id)
        untraced = state.forgotten("session") | state.forgotten("calls")
        calls = [event for event in events if isinstance(event, CallEvent) and event.session not in untraced]
        with self._vault.read(OWNER) as view:
            chats = ChatMerge(view, self._bot_id, self._spool, batch)
            chats.add([event for event in events if isinstance(event, ChatEvent)])
            for session in add_calls(view, self._bot_id, self._spool, calls, batch):
                self.events.append(Problem(f"session {session}", "The spool has lost a part of a captured request."))
        self._commit(batch, chats)

    def _retract_repeated(self) -> None:
        batch = Batch()
        with self._vault.read(OWNER) as view:
            chats, seq = ChatMerge(view, self._bot_id, self._spool, batch), last_change(view)
            chats.review(self._spool.reviewed() if self._spool.reviewed() <= seq else 0)
        self._commit(batch, chats)
        self._spool.note_reviewed(seq)

    def _commit(self, batch: Batch, chats: ChatMerge) -> None:
        if batch == Batch() and not (chats.retracted or chats.events):
            return
        batch = SyncState(self._vault, self._bot_id).without_forgotten(batch)
        for sha256 in {file.sha256 for file in batch.files if file.sha256}:
            if (shared := self._spool.shared(sha256)).exists():
                self._vault.blobs.put(pieces_of(shared), sha256)
        with self._vault.write() as transaction:
            write_batch(transaction, self._bot_id, batch)
            retract(transaction, self._bot_id, chats.retracted)
            keep_events(transaction, self._bot_id, chats.events)
            note_twins(transaction, self._bot_id, chats.retracted)
        self.sessions += len(batch.sessions)
        self.messages += len(batch.messages)
        self.files += len(batch.files)
