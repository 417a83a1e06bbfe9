"""Sets capture up for this machine's Hermes profiles, and says whether it works."""

import shutil
import time
from datetime import datetime
from pathlib import Path
from typing import Literal

from msgspec import Struct

from hermarium.days import DAY
from hermarium.errors import BadRequest, HermariumError
from hermarium.harnesses.hermes import capture_plugin, homes
from hermarium.harnesses.hermes.spool import SpoolReader, spools_in
from hermarium.history.sessions import moment
from hermarium.plugin import host, spool
from hermarium.vault import Scope, Vault
from hermarium.vault.queries.bots import StoredBot, all_bots, find_bot

State = Literal["not_installed", "switched_off", "elsewhere", "waiting", "on", "stopped", "unreadable"]

RESTART = "Restart Hermes (`hermes gateway restart`, and any `hermes serve` or open chat) to start capturing."
_LEAST_FREE = 1_000_000
_ADVICE: dict[State, str] = {
    "not_installed": "Not installed. Run `hermarium capture install`.",
    "switched_off": "Switched off in the profile's config.yaml. `hermarium capture install` switches it on.",
    "elsewhere": "It captures for another data folder. `hermarium capture install` points it at this one.",
    "waiting": f"Installed, but Hermes has not loaded it. {RESTART}",
    "on": "On.",
}


class CaptureStatus(Struct, kw_only=True):
    bot: str
    home: str
    gateway: bool  # Whether it chats through a gateway, whose files Hermes deletes after a day.
    state: State = "not_installed"
    installed: bool = False
    outdated: bool = False  # The plugin is from another release of Hermarium.
    last_captured: datetime | None = None
    trouble: str | None = None  # Why capture stopped, or last missed something.
    trouble_at: datetime | None = None
    spool: str = ""
    spool_bytes: int = 0
    spool_cap: int = 0

    @property
    def loses_files(self) -> bool:
        return self.gateway and self.state in ("not_installed", "switched_off")

    @property
    def summary(self) -> str:
        said = _ADVICE.get(self.state) or f"Stopped: {self.trouble}. The bot is not affected."
        return said + " Run `hermarium capture install` to update the plugin." * self.outdated


def is_capturable(vault: Vault, bot: StoredBot) -> bool:
    return bot.harness == "hermes" and bot.machine == vault.machine and Path(bot.home).is_dir()


def capturable_bots(vault: Vault, scope: Scope, only: str | None = None) -> list[StoredBot]:
    scope.require_owner()
    with vault.read(scope) as view:
        bots = [find_bot(view, only)] if only else all_bots(view)
    if only and not is_capturable(vault, bots[0]):
        raise BadRequest(f"{bots[0].id} is not a Hermes profile on this machine.")
    return [bot for bot in bots if is_capturable(vault, bot)]


def capture_statuses(vault: Vault, scope: Scope, only: str | None = None) -> list[CaptureStatus]:
    return [status_of(vault, bot) for bot in capturable_bots(vault, scope, only)]


def install(vault: Vault, scope: Scope, bot: StoredBot) -> CaptureStatus:
    scope.require_owner()
    capture_plugin.install(Path(bot.home), vault.folder, vault.settings.files.allow_dirs)
    return status_of(vault, bot)


def uninstall(vault: Vault, scope: Scope, bot: StoredBot) -> CaptureStatus:
    """What was captured stays in the vault."""
    scope.require_owner()
    capture_plugin.uninstall(Path(bot.home))
    return status_of(vault, bot)


def first_run_notice(vault: Vault) -> str | None:
    """For `serve`, which prints it before the vault knows any bot."""
    profiles = homes.profiles(vault.settings) if vault.settings.sources.hermes.enabled else []
    names = [each.profile for each in profiles if _status(vault, each.profile, each.home).loses_files]
    if not names:
        return None
    return (
        f"Hermes deletes the files of its chats after a day ({', '.join(names)}). To keep them even while Hermarium "
        "is not running, and to trace calls exactly, run: hermarium capture install"
    )


def status_of(vault: Vault, bot: StoredBot) -> CaptureStatus:
    return _status(vault, bot.id, Path(bot.home))


def _status(vault: Vault, bot: str, home: Path) -> CaptureStatus:
    status = CaptureStatus(bot=bot, home=str(home), gateway=False)
    try:
        status.gateway = capture_plugin.has_gateway(home)
        status.state = _inspect(status, vault, home)
    except (HermariumError, OSError, ValueError) as error:
        status.state, status.trouble = "unreadable", str(error)
    return status


def _inspect(status: CaptureStatus, vault: Vault, home: Path) -> State:
    reader = SpoolReader(vault.folder, home)
    captured, loaded, trouble = map(reader.mark, (spool.CAPTURED, spool.LOADED, spool.TROUBLE))
    status.spool, status.last_captured = str(reader.folder), captured and moment(captured.at)
    if (spools := capture_plugin.installed_for(home)) is None:
        return "not_installed"
    config = capture_plugin.config_of(home)
    status.installed, status.outdated = True, not capture_plugin.is_current(home)
    status.spool_bytes, status.spool_cap = spool.size_of(reader.folder), host.cap_of(config)
    if not (host.is_listed(config) and host.is_switched_on(config)):
        return "switched_off"
    if spools.resolve() != spools_in(vault.folder).resolve():
        return "elsewhere"
    if trouble:
        status.trouble, status.trouble_at = trouble.text, moment(trouble.at)
    if shutil.disk_usage(vault.folder).free < _LEAST_FREE:
        status.trouble = "The disk is full"  # On some file systems the plugin can't even say so.
        return "stopped"
    if trouble and not (captured and captured.at > trouble.at):
        return "stopped"
    # Its other parts may go on capturing, which is no sign that the fault has passed.
    since = max(capture_plugin.installed_at(home), time.time() - DAY)
    if trouble and trouble.text.startswith(host.FAULT) and trouble.at > since:
        return "stopped"
    return (
        "on" if any(mark and mark.at >= capture_plugin.installed_at(home) for mark in (captured, loaded)) else "waiting"
    )
