"""Gives this machine's Hermes bots the recall tool, or takes it away."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from msgspec import Struct

from hermarium.errors import BadRequest, HermariumError, NotFound
from hermarium.harnesses.hermes import recall_plugin
from hermarium.harnesses.hermes.config_edit import edit_config
from hermarium.settings.loading import load_settings
from hermarium.vault import View
from hermarium.vault.queries.bots import StoredBot, all_bots, find_bot
from hermarium.vault.queries.latest import sessions_of_chat


class RecallState(Struct):
    bot: str
    installed: bool
    error: str | None = None


def install(view: View, bot: str | None, own_chats: Sequence[str]) -> list[RecallState]:
    bots = _bots(view, bot)
    for chat in own_chats:
        _require_private(view, chat)
    if own_chats:
        _add_own_chats(view.vault.folder, own_chats)
    return [_change(each, True, lambda home: recall_plugin.install(home, view.vault.folder)) for each in bots]


def uninstall(view: View, bot: str | None) -> list[RecallState]:
    return [_change(each, False, recall_plugin.uninstall) for each in _bots(view, bot)]


def own_chats_in(folder: Path) -> list[str]:
    return load_settings(folder).recall.own_chats


def _change(bot: StoredBot, installed: bool, change: Callable[[Path], None]) -> RecallState:
    try:
        change(Path(bot.home))
    except (HermariumError, OSError) as error:
        return RecallState(bot.id, not installed, str(error))
    return RecallState(bot.id, installed)


def _bots(view: View, name: str | None) -> list[StoredBot]:
    named = [find_bot(view, name)] if name else all_bots(view)
    here = ("hermes", view.vault.machine)
    if bots := [bot for bot in named if (bot.harness, bot.machine) == here and Path(bot.home).is_dir()]:
        return bots
    raise NotFound(f"{f'{name} is no' if name else 'There is no'} Hermes profile on this machine.")


def _require_private(view: View, chat: str) -> None:
    """A slip here could show the bot's whole history to someone else."""
    channel, _, chat_id = chat.partition(":")
    found = [session.chat for session in sessions_of_chat(view, channel, chat_id) if session.chat]
    if not found:
        raise BadRequest(f"No bot has a chat {chat!r}. Give it as CHANNEL:ID; `hermarium sessions --json` shows both.")
    if any(each.kind not in (None, "dm") for each in found):
        raise BadRequest(f"{chat} is a group. If you alone are in it, add it to `recall.own_chats` in config.yaml.")


def _add_own_chats(folder: Path, chats: Sequence[str]) -> None:
    def add(recall: Any) -> None:
        recall["own_chats"] = list(dict.fromkeys([*(recall.get("own_chats") or []), *chats]))

    edit_config(folder / "config.yaml", {"recall": add})
