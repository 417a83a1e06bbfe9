"""Which stored bot a source is. Its sessions decide, and its place only where they don't."""

import platform
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from msgspec import Struct

from hermarium import harnesses
from hermarium.codec import plain, stable_id
from hermarium.errors import SourceError
from hermarium.harnesses.source import Source, Survey, source_errors
from hermarium.model import Bot
from hermarium.vault import Vault
from hermarium.vault.writing.registry import enrol
from hermarium.vault.writing.sync_state import SyncState, local_bots

_SAMPLE = 200  # Sessions that are enough to see that a source still is the bot that it was.


class Surveyed(Struct):
    source: Source
    stamp: str  # From before the survey.
    bot: Any  # None for a new one.
    survey: Survey | None = None
    failure: str = ""

    @property
    def sessions(self) -> list[str]:
        return [listing.id for listing in self.survey.listings] if self.survey else []


def place_of(source: Source) -> tuple[str, str, str]:
    return source.harness, plain(str(source.home)), source.profile


def place_of_bot(bot: Any) -> tuple[str, str, str]:
    return bot.harness, bot.home, bot.profile


def identify(
    vault: Vault,
    sources: Sequence[Source],
    due: Sequence[Source],
    bots: Sequence[Any],
    cleanup: ExitStack,
    *,
    glance: bool,
) -> list[Surveyed]:
    """Survey the sources that are due. If one is not what it was, survey all, since homes may have been swapped."""
    stored = {place_of_bot(bot): bot for bot in bots}

    def surveyed(source: Source) -> Surveyed:
        cleanup.callback(source.close)
        return _surveyed(source, stored.get(place_of(source)), glance=glance)

    found = list(map(surveyed, due))
    if all(_is_unchanged(vault, each) for each in found) or not bots:
        return found
    seen = set(map(place_of, due))
    others = {place_of(each): each for each in (*harnesses.discover(vault.settings), *sources)}
    found += [surveyed(source) for place, source in others.items() if place not in seen]
    return _reassigned(vault, found, bots)


def _surveyed(source: Source, bot: Any, *, glance: bool = False) -> Surveyed:
    found = Surveyed(source, source.safe_stamp(), bot)
    try:
        with source_errors():
            # A pass that failed left no stamp, and what it failed on may be in any session.
            glanced = source.glance(bot.memo) if glance and bot and bot.stamp and not bot.forgotten else None
            found.survey = glanced or source.survey(bot.memo if bot else None)
    except SourceError as error:
        found.failure = str(error)
    return found


def _is_unchanged(vault: Vault, found: Surveyed) -> bool:
    if found.bot is None or not (sessions := found.sessions):
        return found.bot is not None
    state = SyncState(vault, found.bot.id)
    return bool(state.known_among(sessions[:: len(sessions) // _SAMPLE + 1]) or state.known_among(sessions))


def _reassigned(vault: Vault, found: list[Surveyed], bots: Sequence[Any]) -> list[Surveyed]:
    sure = [each for each in found if each.sessions and _is_unchanged(vault, each)]
    doubtful = [each for each in found if each not in sure]
    free = [bot for bot in bots if not any(each.bot is bot for each in sure)]
    pairs = [
        ((shared, bot.profile == each.source.profile), index, bot)
        for index, each in enumerate(doubtful)
        for bot in free
        if bot.harness == each.source.harness and (shared := SyncState(vault, bot.id).known_among(each.sessions))
    ]
    moved: dict[int, Any] = {}
    for _, index, bot in sorted(pairs, key=lambda pair: pair[0], reverse=True):
        if index not in moved and bot not in moved.values():
            moved[index] = bot
    for index, each in enumerate(doubtful):
        left = each.bot is not None and each.bot in moved.values()
        if index in moved or left or _is_new_in_a_forgotten_place(vault, each):
            if each.bot is not None and not left:
                SyncState(vault, each.bot.id).give_up_home()
            doubtful[index] = _surveyed(each.source, moved.get(index))  # Again, with that bot's memo.
    return sure + doubtful


def _is_new_in_a_forgotten_place(vault: Vault, found: Surveyed) -> bool:
    """A bot that was forgotten before we knew any of its sessions can't be told from a new one."""
    bot = found.bot
    return bool(bot and bot.forgotten and found.sessions and SyncState(vault, bot.id).forgotten("calls"))


def enrolled(vault: Vault, found: Surveyed) -> int:
    """The bot's row id. It is written only if it is new or has changed."""
    (harness, home, profile), survey, stored = place_of(found.source), found.survey, found.bot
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
