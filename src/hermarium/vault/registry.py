"""Enrols bots and gives them public ids."""

import re
from typing import Any

from msgspec.structs import asdict
from sqlalchemy import insert, select, update

from hermarium.codec import plain
from hermarium.model import Bot
from hermarium.settings import BotSettings, Settings
from hermarium.vault.schema import aliases, bots
from hermarium.vault.transaction import Transaction
from hermarium.vault.words import fold, words_of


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


def settings_of(settings: Settings, profile: str, machine_name: str) -> BotSettings:
    """`bots.<profile>@<machine>` names one machine's bot, and `bots.<profile>` any machine's."""
    return settings.bots.get(f"{profile}@{machine_name}") or settings.bots.get(profile) or BotSettings()


def wanted_alias(settings: Settings, bot: Any) -> str:
    name = settings_of(settings, bot.profile, bot.machine_name).name
    slug = "-".join(words_of(fold(name or "")))
    return f"b-{slug if slug and slug.isascii() else re.sub('[^a-z0-9_-]+', '-', bot.profile.lower())}"


def has_wanted_alias(settings: Settings, bot: Any, alias: str) -> bool:
    return re.fullmatch(rf"{wanted_alias(settings, bot)}(-\d+)?", alias) is not None


def assign_alias(transaction: Transaction, settings: Settings, bot_id: int) -> None:
    """An alias is never given to another bot, so that old links keep leading to the same one."""
    bot = transaction.execute(select(bots).where(bots.c.id == bot_id)).one()
    if has_wanted_alias(settings, bot, bot.alias):
        return
    owners = {alias: owner for alias, owner in transaction.execute(select(aliases))}
    wanted = wanted_alias(settings, bot)
    candidates = [wanted, *(f"{wanted}-{number}" for number in range(2, len(owners) + 2))]
    alias = next(each for each in candidates if owners.get(each, bot_id) == bot_id)
    transaction.insert(aliases, ("alias", "bot_id"), [(alias, bot_id)])
    transaction.execute(update(bots).where(bots.c.id == bot_id).values(alias=alias, seq=transaction.seq))
