"""What sync needs to know of the vault, and the notes that it leaves there on where it stands."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import bindparam, select, update

from hermarium.model import Batch, File, Message, MessageMark, Problem, Row
from hermarium.vault import OWNER, Transaction, Vault, schema
from hermarium.vault.owner.tombstones import without_forgotten
from hermarium.vault.queries import records
from hermarium.vault.sql import in_groups
from hermarium.vault.writing.problems import record_problems


class SessionState(NamedTuple):
    """A stored session. Its fingerprint is empty while it is half read, and None if no source ever listed it."""

    row_id: int
    fingerprint: str | None
    cursor: str | None
    gone: bool
    parent: str | None
    relation: Any
    started_at: float


class ReadPosition(NamedTuple):
    fingerprint: str
    cursor: str | None


def local_bots(vault: Vault) -> Sequence[Any]:
    bots, tombstones = schema.bots, schema.tombstones
    forgotten = select(tombstones.c.kind).where(tombstones.c.bot_id == bots.c.id, tombstones.c.kind == "bot").exists()
    with vault.read(OWNER) as view:
        return view.all(select(bots, forgotten.label("forgotten")).where(bots.c.machine == vault.machine))


class SyncState:
    def __init__(self, vault: Vault, bot_id: int) -> None:
        self.vault, self.bot_id = vault, bot_id

    def standings(self) -> dict[str, SessionState]:
        sessions = schema.sessions
        query = select(sessions.c.uid, sessions.c.id, *(sessions.c[name] for name in SessionState._fields[1:]))
        with self.vault.read(OWNER) as view:
            return {uid: SessionState(*rest) for uid, *rest in view.all(query.where(sessions.c.bot_id == self.bot_id))}

    def session_row_id(self, session: str) -> int | None:
        sessions = schema.sessions
        with self.vault.read(OWNER) as view:
            row_id: int | None = view.value(
                select(sessions.c.id).where(sessions.c.uid == session, sessions.c.bot_id == self.bot_id)
            )
        return row_id

    def begun_by(self, moment: float, channel: str) -> Sequence[str]:
        """The channel's sessions that had begun by then, the last active first."""
        columns = schema.sessions.c
        begun = columns.bot_id == self.bot_id, columns.channel == channel, columns.started_at <= moment
        with self.vault.read(OWNER) as view:
            return view.values(select(columns.uid).where(*begun).order_by(columns.last_at.desc()))

    def forgotten(self, kind: str) -> set[str]:
        tombstones = schema.tombstones
        with self.vault.read(OWNER) as view:
            own = tombstones.c.bot_id == self.bot_id
            return set(view.values(select(tombstones.c.target).where(own, tombstones.c.kind == kind)))

    def forgotten_before(self) -> float:
        return max(map(float, self.forgotten("before")), default=0.0)

    def without_forgotten(self, batch: Batch) -> Batch:
        with self.vault.reporting_failures(), self.vault.backend.reading() as connection:
            return without_forgotten(connection, self.bot_id, batch)

    def rows(self, session_id: int, session: str, last: int | None = None) -> list[Row]:
        """Their current versions, without content. With `last`, from the last so many that are still in the source."""
        rows = schema.rows
        with self.vault.read(OWNER) as view:
            present = select(rows.c.number).where(rows.c.session_id == session_id, ~rows.c.gone)
            first = view.value(present.order_by(rows.c.number.desc()).offset(last).limit(1)) if last else None
            current = (rows.c.number >= (first or 0)) & (rows.c.status != "superseded")
            return records.rows_of(view, session_id, session, current, with_content=False)

    def last_position(self, session_id: int) -> int:
        """A captured message has its place by its time alone, so rows that come later may stand before it."""
        messages = schema.messages
        stored = select(messages.c.position).where(messages.c.session_id == session_id, ~messages.c.captured)
        with self.vault.read(OWNER) as view:
            return int(view.value(stored.order_by(messages.c.position.desc()).limit(1)) or 0)

    def unanswered(self, session_id: int) -> dict[str, list[str]]:
        """By call id, the messages whose tool calls still wait for a result."""
        calls, messages = schema.tool_calls, schema.messages
        query = select(calls.c.call_id, messages.c.uid).join(messages, messages.c.id == calls.c.message_id)
        waiting: dict[str, list[str]] = {}
        with self.vault.read(OWNER) as view:
            query = query.where(calls.c.session_id == session_id, calls.c.result.is_(None)).order_by(
                messages.c.position
            )
            for call_id, message in view.all(query):
                waiting.setdefault(call_id, []).append(message)
        return waiting

    def latest_prompts(self, session_id: int, session: str) -> dict[str, str]:
        with self.vault.read(OWNER) as view:
            return {prompt.kind: prompt.text for prompt in records.prompts_of(view, session_id, session)}

    def marks(self, session_id: int) -> dict[str, MessageMark]:
        columns = schema.messages.c
        query = select(columns.uid, columns.state, columns.gone, columns.compacted).where(
            columns.session_id == session_id
        )
        with self.vault.read(OWNER) as view:
            return {row.uid: MessageMark(*row) for row in view.all(query)}

    def message(self, uid: str) -> Message | None:
        messages = schema.messages
        with self.vault.read(OWNER) as view:
            ids = view.values(select(messages.c.id).where(messages.c.uid == uid, messages.c.bot_id == self.bot_id))
            return next(iter(records.messages_with_ids(view, ids)), None)

    def files(self) -> list[File]:
        with self.vault.read(OWNER) as view:
            return records.files_where(view, schema.files.c.bot_id == self.bot_id)

    def bookmark(self, transaction: Transaction, bookmarks: Mapping[str, ReadPosition]) -> None:
        sessions = schema.sessions
        ids = transaction.ids_by_uid(sessions, self.bot_id, bookmarks)
        if ids:
            values = [{"target": row_id, **bookmarks[uid]._asdict()} for uid, row_id in ids.items()]
            transaction.execute(update(sessions).where(sessions.c.id == bindparam("target")), values)

    def mark_gone(self, session_ids: Iterable[int]) -> None:
        with self.vault.write() as transaction:
            gone = {"gone": True, "seq": transaction.seq}
            for group in in_groups(session_ids):
                unread = update(schema.sessions).values(**gone, fingerprint="", cursor=None)
                transaction.execute(unread.where(schema.sessions.c.id.in_(group)))
                for table in (schema.rows, schema.messages):
                    transaction.execute(update(table).where(table.c.session_id.in_(group), ~table.c.gone).values(gone))
            self._update_bot(transaction, seq=transaction.seq)

    def conclude(self, problems: Sequence[Problem], events: Sequence[Problem], **standing: str | None) -> None:
        """End a pass: `standing` sets the bot's stamp, memo and audit pointer."""
        with self.vault.write() as transaction:
            record_problems(transaction, self.bot_id, problems, events)
            self._update_bot(transaction, **standing)

    def _update_bot(self, transaction: Transaction, **values: Any) -> None:
        transaction.execute(update(schema.bots).where(schema.bots.c.id == self.bot_id).values(values))
