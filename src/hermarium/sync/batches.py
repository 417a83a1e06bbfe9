"""Gathers one bot's records into batches, which a second thread writes while the next is being read."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor

from hermarium.model import Batch, Derived, File, Message, Prompt, Row, Session
from hermarium.vault.writing.packing import PackedBatch
from hermarium.vault.writing.sync_state import ReadPosition, SyncState, note_positions
from hermarium.vault.writing.writer import write_packed

# In characters. The first batches are small, so that the newest history shows at once.
_FIRST_BATCH, _LARGEST_BATCH = 200_000, 5_000_000
_ROW_OVERHEAD = 300


class WriterThread:
    """Runs one write at a time, in order. After a failure it runs none, and a later call raises it."""

    def __init__(self, backlog: int = 1) -> None:
        self._executor, self._backlog = ThreadPoolExecutor(1, "vault-writer"), backlog
        self._pending = deque[Future[None]]()

    def submit(self, write: Callable[[], None]) -> Future[None]:
        self.wait(leaving=self._backlog - 1)
        earlier = self._pending[-1] if self._pending else None

        def write_next() -> None:
            if earlier:
                earlier.result()
            write()

        self._pending.append(self._executor.submit(write_next))
        return self._pending[-1]

    def wait(self, leaving: int = 0) -> None:
        while len(self._pending) > leaving:
            self._pending.popleft().result()

    def close(self) -> None:
        self._executor.shutdown()


class BatchWriter:
    def __init__(self, state: SyncState, writer: WriterThread) -> None:
        self._state, self._writer, self._limit = state, writer, _FIRST_BATCH
        self._last_write: Future[None] | None = None
        self._empty()

    def _empty(self) -> None:
        self.batch, self.derived, self._size = Batch(), Derived(), 0
        self.sessions: dict[str, Session] = {}
        self.positions: dict[str, ReadPosition] = {}
        self.files: dict[str, File] = {}

    def add_row(self, row: Row) -> None:
        self.batch.rows.append(row)
        self._size += len(row.content or "") + len(row.fields) + _ROW_OVERHEAD

    def add_prompt(self, prompt: Prompt) -> None:
        self.batch.prompts.append(prompt)
        self._size += len(prompt.text)

    def add_corrected(self, message: Message) -> None:
        """Add a message whose rows are in the vault already, and so have not been counted."""
        self.batch.messages.append(message)
        results = sum(len(call.result or "") for call in message.tool_calls)
        self._size += len(message.text) + results + _ROW_OVERHEAD

    @property
    def full(self) -> bool:
        return self._size >= self._limit

    def send(self) -> None:
        batch, derived, positions, state = self.batch, self.derived, self.positions, self._state
        batch.sessions, batch.files = list(self.sessions.values()), list(self.files.values())
        self._empty()
        if batch == Batch() and derived == Derived() and not positions:
            return
        packed = PackedBatch(state.without_forgotten(batch), derived)

        def write() -> None:
            with state.vault.write() as transaction:
                note_positions(transaction, positions, write_packed(transaction, state.bot_id, packed))

        self._last_write = self._writer.submit(write)
        self._limit = min(self._limit * 4, _LARGEST_BATCH)

    def flush(self) -> None:
        """Send, and wait until all that was sent can be read back."""
        self.send()
        if self._last_write:
            self._last_write.result()
