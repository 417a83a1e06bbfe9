"""What the vault keeps about bots that are pushed to it."""

from collections.abc import Iterable

from sqlalchemy import select, update

from hermarium.errors import Forbidden
from hermarium.model import Bot
from hermarium.settings import Settings
from hermarium.vault import OWNER, Scope, Transaction, Vault
from hermarium.vault.owner.tokens import claim_machine
from hermarium.vault.schema import bots, merges, sessions, tokens, uploads
from hermarium.vault.sql import in_groups
from hermarium.vault.writing.registry import enrol
from hermarium.vault.writing.session_records import mark_stale


def admit(transaction: Transaction, settings: Settings, scope: Scope, bot: Bot) -> int:
    """The row id of a bot that the scope may write to."""
    claim_machine(transaction, scope, bot.machine)
    if transaction.execute(select(bots.c.machine).where(bots.c.key == bot.key)).scalar() not in (None, bot.machine):
        raise Forbidden("That bot belongs to another machine.")
    return enrol(transaction, settings, bot)


def cursors(vault: Vault, scope: Scope) -> dict[str, str | None]:
    """By key, where each bot that the scope may write to stands."""
    scope.require_writer()
    query = select(bots.c.key, bots.c.pushed)
    if not scope.owner:
        query = query.join(tokens, tokens.c.machine == bots.c.machine).where(tokens.c.name == scope.pusher)
    with vault.read(OWNER) as view:
        return {key: pushed for key, pushed in view.all(query)}


def set_cursor(transaction: Transaction, bot_id: int, cursor: str) -> None:
    transaction.execute(update(bots).where(bots.c.id == bot_id).values(pushed=cursor))


def set_merges(transaction: Transaction, bot_id: int, machine: str, links: Iterable[tuple[str, str, str]]) -> None:
    """Each link is an original, then the key of the bot and the session that it was merged into."""
    ids = {
        key: row_id
        for key, row_id in transaction.execute(select(bots.c.key, bots.c.id).where(bots.c.machine == machine))
    }
    transaction.delete(merges.c.bot_id, [bot_id])
    rows = [(bot_id, session, ids[key], transaction.seq, merged) for session, key, merged in links if key in ids]
    transaction.insert(merges, merges.columns.keys(), rows)


def note_upload(vault: Vault, scope: Scope, sha256: str) -> None:
    with vault.write() as transaction:
        transaction.insert(uploads, uploads.columns.keys(), [(scope.pusher or "", sha256)])


def not_uploaded(vault: Vault, scope: Scope, hashes: Iterable[str]) -> list[str]:
    scope.require_writer()
    wanted, own = set(hashes), select(uploads.c.sha256).where(uploads.c.token == (scope.pusher or ""))
    with vault.read(OWNER) as view:
        uploaded = {each for group in in_groups(wanted) for each in view.values(own.where(uploads.c.sha256.in_(group)))}
    return sorted(each for each in wanted if each not in uploaded or vault.blobs.size(each) is None)


def alias_of(transaction: Transaction, bot_id: int) -> str:
    return str(transaction.execute(select(bots.c.alias).where(bots.c.id == bot_id)).scalar_one())


def drop_checkpoints(transaction: Transaction, bot_id: int, uids: Iterable[str]) -> None:
    """Have the sessions derived whole, since messages that were sent with them may stand anywhere."""
    mark_stale(transaction, transaction.ids_by_uid(sessions, bot_id, uids).values(), checkpoint=None)
