"""Brings the vault up to date before it is read, and says what stood in the way."""

from msgspec import Struct

from hermarium import harnesses
from hermarium.model import Problem, SyncReport
from hermarium.sync import FOREVER, Busy, Progress, is_behind, sync
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.bots import all_bots, problems_by_bot

_READERS_PATIENCE = 2.0


class Freshness(Struct):
    report: SyncReport
    behind: bool = False  # Another process is still importing.


def catch_up(
    vault: Vault, progress: Progress = lambda done, total: None, *, patient: bool = False, full: bool = False
) -> Freshness:
    try:
        report = sync(vault, progress=progress, full=full, wait=FOREVER if patient else _READERS_PATIENCE)
    except Busy:
        with vault.read(OWNER) as view:
            standing = [problem for problems in problems_by_bot(view).values() for problem in problems]
        return Freshness(SyncReport(errors=standing), is_behind(vault))
    report.errors += nothing_found(vault)
    return Freshness(report)


def nothing_found(vault: Vault) -> list[Problem]:
    """An empty vault with no source to fill it is an error, and names the places tried."""
    with vault.read(OWNER) as view:
        if all_bots(view) or harnesses.discover(vault.settings):
            return []
    places = ", ".join(map(str, harnesses.places_tried(vault.settings))) or "nowhere: every source is switched off"
    remedy = "Set HERMES_HOME to Hermes' folder, or try `hermarium demo`."
    return [Problem("hermes", f"No Hermes was found. Looked in {places}. {remedy}")]
