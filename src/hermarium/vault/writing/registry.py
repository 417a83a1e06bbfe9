"""Enrols bots and gives them public ids."""

import re
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import insert, select, update

from hermarium.codec import plain
from hermarium.model import Bot
from hermarium.settings import BotSettings, Settings
from hermarium.vault import OWNER, Vault
from hermarium.vault.index.words import fold, words_of
from hermarium.vault.schema import aliases, bots
from hermarium.vault.transaction import Transaction

_LONGEST_SLUG = 100


def enrol(transaction: Transaction, settings: Settings, bot: Bot) -> int:
    """Add a bot, or update the one with its key, and return its row id."""
    values = {name: value and plain(value) for name, value in asdict(bot).items()} | {"seq": transaction.seq}
    bot_id: int | None = transaction.execute(select(bots.c.id).where(bots.c.key == bot.key)).scalar()
    if bot_id is None:
        [bot_id] = transaction.new_ids(1)
        transaction.execute(insert(bots).values(id=bot_id, alias="", **values))
    else:
        transaction.execute(update(bots).where(bots.c.id == bot_id).values(values))
    assign_alias(transaction, settings, bot_id)
    return bot_id


def appearance_of(settings: Settings, bot: Any) -> BotSettings:
    """`bots.<profile>@<machine>` names one machine's bot, and `bots.<profile>` any machine's."""
    chosen = settings.bots.get(f"{bot.profile}@{bot.machine_name}") or settings.bots.get(bot.profile) or BotSettings()
    return BotSettings(name=chosen.name or bot.name, avatar=chosen.avatar or bot.avatar)


def wanted_alias(settings: Settings, bot: Any) -> str:
    name = appearance_of(settings, bot).name
    slug = "-".join(words_of(fold(name or "")))
    slug = slug if slug and slug.isascii() else re.sub("[^a-z0-9_-]+", "-", bot.profile.lower())
    return f"b-{slug[:_LONGEST_SLUG]}"


def has_wanted_alias(settings: Settings, bot: Any) -> bool:
    return re.fullmatch(rf"{wanted_alias(settings, bot)}(-\d+)?", bot.alias) is not None


def apply_names(vault: Vault) -> None:
    """Follow changes to the names in the settings."""
    with vault.read(OWNER) as view:
        renamed = [bot.id for bot in view.all(select(bots)) if not has_wanted_alias(vault.settings, bot)]
    for bot_id in renamed:
        with vault.write() as transaction:
            assign_alias(transaction, vault.settings, bot_id)


def assign_alias(transaction: Transaction, settings: Settings, bot_id: int) -> None:
    """An alias is never given to another bot, so that old links keep leading to the same one."""
    bot = transaction.execute(select(bots).where(bots.c.id == bot_id)).one()
    if has_wanted_alias(settings, bot):
        return
    owners = {alias: owner for alias, owner in transaction.execute(select(aliases))}
    wanted = wanted_alias(settings, bot)
    candidates = [wanted, *(f"{wanted}-{number}" for number in range(2, len(owners) + 2))]
    alias = next(each for each in candidates if owners.get(each, bot_id) == bot_id)
    transaction.insert(aliases, ("alias", "bot_id"), [(alias, bot_id)])
    transaction.execute(update(bots).where(bots.c.id == bot_id).values(alias=alias, seq=transaction.seq))
