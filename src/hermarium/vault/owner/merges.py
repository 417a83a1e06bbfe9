"""Links originals to the session that tidy wrote in their place."""

from collections.abc import Iterable, Sequence

from sqlalchemy import delete, update

from hermarium.vault import Transaction, Vault
from hermarium.vault.schema import bots, merges, sessions

Original = tuple[int, str]  # A bot's row id, and a session of it.


def link(vault: Vault, originals: Sequence[Original], bot_id: int, merged: str) -> None:
    with vault.write() as transaction:
        for owner, session in originals:
            transaction.execute(delete(merges).where(merges.c.bot_id == owner, merges.c.session == session))
        rows = [(*original, bot_id, merged, transaction.seq) for original in originals]
        transaction.insert(merges, ("bot_id", "session", "merged_bot_id", "merged", "seq"), rows)
        _touch(transaction, originals)
        _mark_as_repeating(transaction, bot_id, merged)


def unlink(vault: Vault, bot_id: int, merged: str) -> None:
    links = delete(merges).where(merges.c.merged_bot_id == bot_id, merges.c.merged == merged)
    with vault.write() as transaction:
        removed = transaction.execute(links.returning(merges.c.bot_id, merges.c.session)).all()
        _touch(transaction, [(bot_id, merged), *((owner, session) for owner, session in removed)])
        _mark_as_repeating(transaction, bot_id, merged)


def _mark_as_repeating(transaction: Transaction, bot_id: int, merged: str) -> None:
    """The reader counts tidy's messages where Hermes lacks their originals. This vault has those, so it must not."""
    unmarked = sessions.c.bot_id == bot_id, sessions.c.uid == merged, ~sessions.c.repeats
    transaction.execute(update(sessions).where(*unmarked).values(repeats=True, stale=True, seq=transaction.seq))


def _touch(transaction: Transaction, changed: Iterable[Original]) -> None:
    """Live pages and `push` go by the change sequence."""
    for owner, session in changed:
        named = (sessions.c.bot_id == owner) & (sessions.c.uid == session)
        transaction.execute(update(sessions).where(named).values(seq=transaction.seq))
        transaction.execute(update(bots).where(bots.c.id == owner).values(seq=transaction.seq))
