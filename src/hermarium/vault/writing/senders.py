"""Which bot another vault's key stands for, and where that vault stands with pushing it."""

from collections.abc import Iterable, Sequence
from typing import Any

from msgspec.structs import replace
from sqlalchemy import select, update

from hermarium.errors import Forbidden
from hermarium.model import Bot
from hermarium.settings import Settings
from hermarium.vault import OWNER, Scope, Transaction, Vault, View
from hermarium.vault.owner.tokens import claim_machine
from hermarium.vault.queries.changes import first_rows
from hermarium.vault.schema import bots, senders, tokens, tombstones
from hermarium.vault.writing.registry import enrol

FirstRows = Sequence[tuple[str, int]]


def admit(transaction: Transaction, settings: Settings, scope: Scope, bot: Bot) -> int:
    """The row id of a bot that the scope may write to."""
    claim_machine(transaction, scope, bot.machine)
    known = select(senders.c.machine, bots.c.key).join(bots, bots.c.id == senders.c.bot_id)
    sender = transaction.execute(known.where(senders.c.key == bot.key)).first()
    holder = sender or transaction.execute(select(bots.c.machine, bots.c.key).where(bots.c.key == bot.key)).first()
    if holder and holder.machine != bot.machine:
        raise Forbidden("That bot belongs to another machine.")
    bot_id = enrol(transaction, settings, replace(bot, key=holder.key) if holder else bot)
    if not sender:
        add_sender(transaction, bot, bot_id)
    return bot_id


def add_sender(transaction: Transaction, bot: Bot, bot_id: int) -> None:
    transaction.insert(senders, ["key", "bot_id", "machine"], [(bot.key, bot_id, bot.machine)])


def same_bots(
    view: View, candidates: Iterable[Any], arriving: Sequence[tuple[Bot, FirstRows]], *, as_proof: bool = False
) -> dict[str, Any]:
    """By key, the stored bot that shares the most sessions with each of those that arrive. None is given twice.

    A bot with nothing left is known by the ids of its forgotten sessions, which are too easily had to be a proof.
    """
    pairs = []
    for stored in candidates:
        held = set(first_rows(view, stored.id))
        erased = set() if held or as_proof else _erased_sessions(view, stored.id)
        for bot, rows in arriving:
            if bot.harness == stored.harness and (shared := sum(each in held or each[0] in erased for each in rows)):
                pairs.append(((shared, bot.profile == stored.profile), bot.key, stored))
    found: dict[str, Any] = {}
    for _, key, stored in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if key not in found and stored not in found.values():
            found[key] = stored
    return found


def namesakes(candidates: Iterable[Any], arriving: Iterable[Bot]) -> dict[str, Any]:
    """By key, for bots of one machine that share no session, as when Hermes has pruned them all."""
    named = {(stored.harness, stored.profile): stored for stored in candidates}
    return {bot.key: stored for bot in arriving if (stored := named.pop((bot.harness, bot.profile), None))}


def _erased_sessions(view: View, bot_id: int) -> set[str]:
    erased = tombstones.c.bot_id == bot_id, tombstones.c.kind.in_(("session", "calls"))
    return set(view.values(select(tombstones.c.target).where(*erased)))


def all_senders(view: View) -> Sequence[Any]:
    return view.all(select(senders))


def senders_of(vault: Vault, scope: Scope) -> Sequence[Any]:
    """Those that the scope may write as."""
    scope.require_writer()
    forgotten = select(tombstones).where(tombstones.c.bot_id == senders.c.bot_id, tombstones.c.kind == "bot").exists()
    query = select(senders, forgotten.label("forgotten"))
    if not scope.owner:
        query = query.join(tokens, tokens.c.machine == senders.c.machine).where(tokens.c.name == scope.pusher)
    with vault.read(OWNER) as view:
        return view.all(query)


def set_cursor(transaction: Transaction, key: str, cursor: str) -> None:
    transaction.execute(update(senders).where(senders.c.key == key).values(cursor=cursor))
