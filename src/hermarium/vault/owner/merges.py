"""Links originals to the session that tidy wrote in their place."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace
from sqlalchemy import delete, update

from hermarium.model import Batch, Message
from hermarium.vault import OWNER, Transaction, Vault
from hermarium.vault.queries import records
from hermarium.vault.queries.sessions import sessions_matching
from hermarium.vault.schema import bots, merges, sessions
from hermarium.vault.writing.writer import write_batch

Original = tuple[int, str]  # A bot's row id, and a session of it.


def link(vault: Vault, originals: Sequence[Original], bot_id: int, merged: str) -> None:
    repeats = _repeats(vault, bot_id, merged)
    with vault.write() as transaction:
        for owner, session in originals:
            transaction.execute(delete(merges).where(merges.c.bot_id == owner, merges.c.session == session))
        rows = [(*original, bot_id, merged, transaction.seq) for original in originals]
        transaction.insert(merges, ("bot_id", "session", "merged_bot_id", "merged", "seq"), rows)
        _touch(transaction, originals)
        if repeats:
            write_batch(transaction, bot_id, Batch(messages=repeats))


def unlink(vault: Vault, bot_id: int, merged: str) -> None:
    links = delete(merges).where(merges.c.merged_bot_id == bot_id, merges.c.merged == merged)
    repeats = _repeats(vault, bot_id, merged)
    with vault.write() as transaction:
        removed = transaction.execute(links.returning(merges.c.bot_id, merges.c.session)).all()
        _touch(transaction, [(bot_id, merged), *((owner, session) for owner, session in removed)])
        if repeats:
            write_batch(transaction, bot_id, Batch(messages=repeats))


def _repeats(vault: Vault, bot_id: int, merged: str) -> list[Message]:
    """The reader counts tidy's messages where Hermes lacks their originals. This vault has those, so it must not."""
    with vault.read(OWNER) as view:
        messages = view.messages
        for session in sessions_matching(view, view.sessions.c.bot_id == bot_id, view.sessions.c.uid == merged):
            counted = messages.c.session_id == session.row_id, messages.c.at == session.started_at, ~messages.c.repeated
            found = records.messages_with_ids(view, records.message_ids(view, *counted))
            return [replace(message, repeated=True) for message in found]
    return []


def _touch(transaction: Transaction, changed: Iterable[Original]) -> None:
    """Live pages and `push` go by the change sequence."""
    for owner, session in changed:
        named = (sessions.c.bot_id == owner) & (sessions.c.uid == session)
        transaction.execute(update(sessions).where(named).values(seq=transaction.seq))
        transaction.execute(update(bots).where(bots.c.id == owner).values(seq=transaction.seq))
