"""What sync needs to know of the vault, and the notes that it leaves there on where it stands."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import func, select, update

from hermarium.model import Batch, File, Observation, Problem, Row
from hermarium.vault import OWNER, Transaction, Vault, schema
from hermarium.vault.owner.tombstones import without_forgotten
from hermarium.vault.queries import kept, records
from hermarium.vault.sql import in_groups, without_index
from hermarium.vault.writing.problems import record_problems
from hermarium.vault.writing.session_records import mark_stale


class SessionState(NamedTuple):
    """A stored session. Its fingerprint is empty while it is half read, and None if no source ever listed it."""

    row_id: int
    fingerprint: str | None
    cursor: str | None
    gone: bool
    parent: str | None


class ReadPosition(NamedTuple):
    fingerprint: str
    cursor: str | None


def note_positions(transaction: Transaction, positions: Mapping[str, ReadPosition], ids: Mapping[str, int]) -> None:
    rows = [(ids[uid], *position) for uid, position in positions.items() if uid in ids]
    transaction.update(schema.sessions, ("id", *ReadPosition._fields), rows)


def local_bots(vault: Vault) -> Sequence[Any]:
    bots, tombstones = schema.bots, schema.tombstones
    forgotten = select(tombstones.c.kind).where(tombstones.c.bot_id == bots.c.id, tombstones.c.kind == "bot").exists()
    with vault.read(OWNER) as view:
        return view.all(select(bots, forgotten.label("forgotten")).where(bots.c.machine == vault.machine))


class SyncState:
    def __init__(self, vault: Vault, bot_id: int) -> None:
        self.vault, self.bot_id = vault, bot_id

    def sessions(self, among: Iterable[str] | None = None) -> dict[str, SessionState]:
        sessions = schema.sessions
        query = select(sessions.c.uid, sessions.c.id, *(sessions.c[name] for name in SessionState._fields[1:]))
        named = (
            (without_index(sessions.c.bot_id) == self.bot_id) & sessions.c.uid.in_(uids)
            for uids in in_groups(among or ())
        )
        wanted = [sessions.c.bot_id == self.bot_id] if among is None else named
        with self.vault.read(OWNER) as view:
            return {uid: SessionState(*rest) for each in wanted for uid, *rest in view.all(query.where(each))}

    def forgotten(self, kind: str) -> set[str]:
        tombstones = schema.tombstones
        with self.vault.read(OWNER) as view:
            own = tombstones.c.bot_id == self.bot_id
            return set(view.values(select(tombstones.c.target).where(own, tombstones.c.kind == kind)))

    def known_among(self, uids: Iterable[str]) -> int:
        """How many of these sessions the bot has, or had until they were forgotten."""
        sessions, tombstones = schema.sessions, schema.tombstones
        kept = select(sessions.c.uid).where(sessions.c.bot_id == self.bot_id)
        erased = select(tombstones.c.target).where(
            tombstones.c.bot_id == self.bot_id, tombstones.c.kind.in_(("session", "calls"))
        )
        with self.vault.read(OWNER) as view:
            return sum(
                len(
                    view.values(
                        kept.where(sessions.c.uid.in_(group)).union(erased.where(tombstones.c.target.in_(group)))
                    )
                )
                for group in in_groups(uids)
            )

    def pass_over(self, uids: Iterable[str], stamp: str) -> None:
        """Note a forgotten bot's new sessions, by which it is known once its old ones are pruned."""
        with self.vault.write() as transaction:
            values = [(self.bot_id, "calls", uid, transaction.seq) for uid in uids]
            transaction.insert(schema.tombstones, schema.tombstones.columns.keys(), values)
            self._update_bot(transaction, stamp=stamp)

    def give_up_home(self) -> None:
        """Another bot lives there now."""
        with self.vault.write() as transaction:
            self._update_bot(transaction, home=schema.bots.c.home + " (replaced)", seq=transaction.seq)

    def forgotten_before(self) -> float:
        return max(map(float, self.forgotten("before")), default=0.0)

    def without_forgotten(self, batch: Batch) -> Batch:
        with self.vault.reporting_failures(), self.vault.backend.reading() as connection:
            return without_forgotten(connection, self.bot_id, batch)

    def rows(self, session_id: int, session: str, last: int | None = None) -> tuple[list[Row], list[Observation]]:
        """A session's rows without their content, or its `last` few, and what was observed of them."""
        own, rows = {session_id: session}, schema.rows
        with self.vault.read(OWNER) as view:
            newest = select(func.max(rows.c.number)).where(rows.c.session_id == session_id)
            first = (view.value(newest) or 0) - last if last else 0
            found = kept.rows_of(view, own, rows.c.number >= first, with_content=False)
            return found[session], kept.observations_of(view, own, schema.observations.c.next_row > first)[session]

    def latest_prompts(self, session_id: int, session: str) -> dict[str, str]:
        with self.vault.read(OWNER) as view:
            return {prompt.kind: prompt.text for prompt in records.prompts_of(view, session_id, session)}

    def files(self) -> list[File]:
        with self.vault.read(OWNER) as view:
            return records.files_where(view, schema.files.c.bot_id == self.bot_id)

    def delete_unnamed_blobs(self, hashes: Collection[str]) -> None:
        if hashes:
            with self.vault.write() as transaction:
                for sha256 in set(hashes) - {named for (named,) in transaction.lookup(schema.files.c.sha256, hashes)}:
                    self.vault.blobs.delete(sha256)

    def mark_gone(self, session_ids: Iterable[int]) -> None:
        with self.vault.write() as transaction:
            mark_stale(transaction, session_ids, gone=True, fingerprint="", cursor=None, seq=transaction.seq)
            self._update_bot(transaction, seq=transaction.seq)

    def conclude(self, problems: Sequence[Problem], events: Sequence[Problem], **progress: str | None) -> None:
        """End a pass: `progress` sets the bot's stamp, memo and audit pointer."""
        with self.vault.write() as transaction:
            record_problems(transaction, self.bot_id, problems, events)
            self._update_bot(transaction, **progress)

    def _update_bot(self, transaction: Transaction, **values: Any) -> None:
        transaction.execute(update(schema.bots).where(schema.bots.c.id == self.bot_id).values(values))
