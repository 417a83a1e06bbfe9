"""Brings the vault up to date before it is read, and says what stood in the way."""

import math
from pathlib import Path

from msgspec import Struct

from hermarium import harnesses
from hermarium.model import Problem, SyncReport
from hermarium.sync import FOREVER, Busy, is_behind, sync
from hermarium.sync.enrichment.documents import index_documents
from hermarium.sync.progress import ShowProgress
from hermarium.vault import OWNER, Vault, View
from hermarium.vault.queries.bots import all_bots, problems_by_bot

_READERS_PATIENCE = 2.0


class Freshness(Struct):
    report: SyncReport
    behind: bool = False  # Another process is still importing.
    unread_documents: int = 0


def catch_up(
    vault: Vault, progress: ShowProgress = lambda done, total: None, *, patient: bool = False, full: bool = False
) -> Freshness:
    try:
        report = sync(vault, progress=progress, full=full, wait=FOREVER if patient else _READERS_PATIENCE)
    except Busy:
        with vault.read(OWNER) as view:
            standing = [problem for problems in problems_by_bot(view).values() for problem in problems]
        return Freshness(SyncReport(errors=standing), is_behind(vault))
    report.errors += nothing_found(vault)
    return Freshness(report, unread_documents=index_documents(vault, math.inf if patient else _READERS_PATIENCE))


def searched_in_vain(view: View) -> list[Path] | None:
    """The places tried, if the vault is empty and has no source to fill it. Only the owner is told."""
    settings = view.vault.settings
    if not view.scope.owner or all_bots(view) or harnesses.discover(settings):
        return None
    return harnesses.places_tried(settings)


def nothing_found(vault: Vault) -> list[Problem]:
    with vault.read(OWNER) as view:
        if (tried := searched_in_vain(view)) is None:
            return []
    if mistyped := harnesses.missing_places(vault.settings):
        return mistyped
    places = ", ".join(map(str, tried)) or "nowhere: every source is switched off"
    remedy = "Set HERMES_HOME to Hermes' folder, or try `hermarium demo`."
    return [Problem("hermes", f"No Hermes was found. Looked in {places}. {remedy}")]
