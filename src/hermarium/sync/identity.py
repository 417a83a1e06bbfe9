"""Which stored bot a source is."""

import platform
from collections.abc import Sequence
from typing import Any

from hermarium.codec import plain, stable_id
from hermarium.harnesses.source import Source, Survey
from hermarium.model import Bot
from hermarium.vault import Vault
from hermarium.vault.writing.registry import enrol
from hermarium.vault.writing.sync_state import SyncState, local_bots


def place_of(source: Source) -> tuple[str, str, str]:
    return source.harness, plain(str(source.home)), source.profile


def place_of_bot(bot: Any) -> tuple[str, str, str]:
    return bot.harness, bot.home, bot.profile


def moved_bot(vault: Vault, source: Source, survey: Survey | None, homeless: Sequence[Any]) -> Any:
    """A home that turns up elsewhere with the same sessions is the same bot."""
    listed = {listing.id for listing in survey.listings} if survey else set()

    def shared(bot: Any) -> int:
        return len(listed & SyncState(vault, bot.id).sessions().keys()) if bot.harness == source.harness else 0

    best = max(homeless, key=lambda bot: (shared(bot), bot.profile == source.profile), default=None)
    return best if best is not None and shared(best) else None


def enrolled(vault: Vault, source: Source, survey: Survey | None, stored: Any) -> int:
    """The bot's row id. It is written only if it is new or has changed."""
    harness, home, profile = place_of(source)
    bot = Bot(
        key=stored.key if stored else stable_id(vault.machine, harness, home, profile, _taken(vault)),
        machine=vault.machine,
        machine_name=platform.node(),
        harness=harness,
        profile=profile,
        home=home,
        model=survey.model if survey else stored and stored.model,
        options=stored and stored.options,
        provider=survey.provider if survey else stored and stored.provider,
    )
    if stored and all(getattr(stored, name) == getattr(bot, name) for name in Bot.__struct_fields__):
        return int(stored.id)
    with vault.write() as transaction:
        return enrol(transaction, vault.settings, bot)


def _taken(vault: Vault) -> int:
    """A bot that moved keeps its key, so a new home in its old place needs another."""
    return len(local_bots(vault))
