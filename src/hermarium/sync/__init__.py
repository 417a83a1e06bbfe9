"""Copies what the sources hold into the vault: incrementally, newest first, and one process at a time."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from msgspec import Struct

from hermarium import harnesses
from hermarium.bulk import bulk_work
from hermarium.errors import HermariumError, SourceError
from hermarium.harnesses.hermes.spool import SpoolReader, spools_in
from hermarium.harnesses.source import MissingSource, Source, Survey, source_errors
from hermarium.model import Problem, SyncReport
from hermarium.sync import identity
from hermarium.sync.batches import BatchWriter, WriterThread
from hermarium.sync.deriving import Deriver, version_for
from hermarium.sync.homes import keep_homes
from hermarium.sync.importer import Audit, Importer
from hermarium.sync.lock import FOREVER, Busy, last_synced, note_synced, sync_lock
from hermarium.sync.progress import Progress, ShowProgress
from hermarium.vault import Vault
from hermarium.vault.upkeep.leftovers import clear_leftovers
from hermarium.vault.writing.derivation_state import bots_to_derive, forget_derivations
from hermarium.vault.writing.registry import apply_names
from hermarium.vault.writing.sync_state import SyncState, local_bots
lazy from hermarium.sync.capture.drain import Drain

__all__ = [
    "FOREVER",
    "Busy",
    "HermariumError",
    "SourceError",
    "derive_pending",
    "is_behind",
    "last_synced",
    "note_synced",
    "source_errors",
    "sync",
    "sync_lock",
]
_GLANCED = "glanced"  # As no source has this stamp, the next command or audit surveys it whole.


class _Pass(Struct):
    source: Source
    state: SyncState
    stamp: str | None
    survey: Survey
    importer: Importer
    audited: str | None


def is_behind(vault: Vault) -> bool:
    stamps = {identity.place_of_bot(bot): bot.stamp for bot in local_bots(vault)}
    return any(_needs_deriving(vault, bot) for bot in bots_to_derive(vault)) or any(
        stamps.get(identity.place_of(each)) != each.safe_stamp() or has_captured(spool_of(vault, each))
        for each in harnesses.discover(vault.settings)
    )


def spool_of(vault: Vault, source: Source) -> SpoolReader | None:
    return SpoolReader(vault.folder, source.home) if source.harness == "hermes" else None


def has_captured(spool: SpoolReader | None, *, ripe_only: bool = False) -> bool:
    try:
        return bool(spool and spool.pending(ripe_only=ripe_only))
    except OSError:
        return True  # The drain will say what is wrong.


def sync(
    vault: Vault,
    *,
    sources: Sequence[Source] | None = None,
    skip: Sequence[Source] = (),
    full: bool = False,
    audit: Audit | None = "short sessions",
    ripe_only: bool = False,
    wait: float = FOREVER,
    progress: ShowProgress = lambda done, total: None,
) -> SyncReport:
    """`full` rereads every session, and `audit` a few. Raises Busy if the lock isn't free within `wait` seconds.

    An audit of any session is made even where nothing has changed. With no audit, a glance at a source may do.
    `ripe_only` leaves in the spool the chat messages that Hermes may be about to store itself.
    """
    report, writer = SyncReport(), WriterThread(backlog=2)
    sources = harnesses.discover(vault.settings) if sources is None else sources
    with sync_lock(vault, wait), ExitStack() as cleanup:
        cleanup.callback(writer.close)
        if full:
            forget_derivations(vault)
        before = local_bots(vault)
        stored = {identity.place_of_bot(bot): bot for bot in before}
        underived = {bot.id for bot in bots_to_derive(vault) if _needs_deriving(vault, bot)}

        def is_due(source: Source) -> bool:
            bot = stored.get(identity.place_of(source))
            settled = bot and bot.stamp == source.safe_stamp() and bot.id not in underived and audit != "any session"
            return source not in skip and (not settled or has_captured(spool_of(vault, source), ripe_only=ripe_only))

        found = identity.identify(
            vault, sources, list(filter(is_due, sources)), before, cleanup, glance=not (audit or full)
        )
        passes = [begun for each in found if (begun := _begin(vault, each, writer, report))]
        for begun in passes:
            if scope := "everything" if full else audit:
                begun.audited = begun.importer.audit(begun.audited, scope)
        with bulk_work():
            counter = Progress(progress)
            counter.expect(sum(listing.size for each in passes for listing in each.importer.plan))
            _take_turns(each.importer.run(counter) for each in passes)
            _take_turns(each.importer.finish(counter) for each in passes)
            if others := underived - {each.state.bot_id for each in passes}:
                _derive(vault, others, writer, counter, report)
        if underived:
            _pair_again(vault)
        if spools_in(vault.folder).exists():
            _drain_spools(vault, before, passes, report, ripe_only)
        for each in passes:
            _conclude(each, report)
        report.errors += keep_homes(vault, (source for source in sources if source not in skip))
        apply_names(vault)
        clear_leftovers(vault)
        note_synced(vault)
    return report


def derive_pending(vault: Vault, progress: ShowProgress = lambda done, total: None) -> SyncReport:
    """Finish deriving what the vault holds, without reading any source. Call it under the lock."""
    report = SyncReport()
    with closing(WriterThread()) as writer, bulk_work():
        _derive(vault, {bot.id for bot in bots_to_derive(vault)}, writer, Progress(progress), report)
    _pair_again(vault)
    return report


def _needs_deriving(vault: Vault, bot: Any) -> bool:
    wanted = version_for(vault, bot)
    return wanted is not None and (bot.stale or bot.unpaired or bot.derived_with != wanted[0])


def _derive(vault: Vault, bot_ids: set[int], writer: WriterThread, progress: Progress, report: SyncReport) -> None:
    """For bots whose sources are not being read."""
    derivers = []
    for bot in bots_to_derive(vault):
        if bot.id in bot_ids and _needs_deriving(vault, bot):
            state, source = SyncState(vault, bot.id), _files_source(vault, bot)
            derivers.append(Deriver(state, BatchWriter(state, writer), bot, source))
    _take_turns(each.run_stale(progress) for each in derivers)
    for deriver in derivers:
        _count(deriver, set(), report)
        report.errors += deriver.problems


def _pair_again(vault: Vault) -> None:
    for bot in bots_to_derive(vault):
        if bot.unpaired:
            Drain(vault, bot.id, SpoolReader(vault.folder, Path(bot.home))).pair_again()


def _files_source(vault: Vault, bot: Any) -> Source | None:
    if bot.machine != vault.machine:
        return None
    found = (
        each for each in harnesses.discover(vault.settings) if identity.place_of(each) == identity.place_of_bot(bot)
    )
    return next(found, None) or MissingSource(bot.profile, Path(bot.home))


def _begin(vault: Vault, found: identity.Surveyed, writer: WriterThread, report: SyncReport) -> _Pass | None:
    source, survey = found.source, found.survey
    state = SyncState(vault, identity.enrolled(vault, found))
    bot = next(each for each in local_bots(vault) if each.id == state.bot_id)
    if bot.forgotten:
        state.pass_over([listing.id for listing in survey.listings] if survey else [], found.stamp)
    elif survey:
        return _Pass(source, state, found.stamp, survey, Importer(state, bot, source, survey, writer), bot.audited)
    else:
        report.errors.append(problem := Problem(str(source.home), found.failure))
        state.conclude([problem], [], stamp=None)
    return None


def _take_turns(runs: Iterable[Iterator[None]]) -> None:
    turns = deque(runs)
    while turns:
        for _ in turns[0]:
            turns.rotate(-1)
            break
        else:
            turns.popleft()


def _drain_spools(
    vault: Vault, before: Iterable[Any], passes: Sequence[_Pass], report: SyncReport, ripe_only: bool
) -> None:
    """After the rows, which captured messages are checked against. A home that moved or went may have left events."""
    by_bot = {each.state.bot_id: each for each in passes}
    homes = {(bot.id, bot.home) for bot in (*before, *local_bots(vault)) if bot.harness == "hermes"}
    for bot_id, home in sorted(homes):
        spool, its_pass = SpoolReader(vault.folder, Path(home)), by_bot.get(bot_id)
        imported = its_pass is not None and spool.folder.exists()
        if imported or has_captured(spool, ripe_only=ripe_only):
            drain = Drain(vault, bot_id, spool)
            drain.run(imported=imported, ripe_only=ripe_only)
            report.sessions += drain.sessions
            report.messages += drain.messages
            report.files += drain.files
            (its_pass.importer.problems if its_pass else report.errors).extend(drain.problems)
            (its_pass.survey.events if its_pass else report.errors).extend(drain.events)


def _conclude(finished: _Pass, report: SyncReport) -> None:
    importer, survey = finished.importer, finished.survey
    importer.problems += importer.deriver.problems
    stamp = None if importer.problems else finished.stamp if survey.covers is None else _GLANCED
    finished.state.conclude(importer.problems, survey.events, stamp=stamp, memo=survey.memo, audited=finished.audited)
    _count(importer.deriver, importer.sessions, report)
    report.errors += [*importer.problems, *survey.events]


def _count(deriver: Deriver, read: set[str], report: SyncReport) -> None:
    report.sessions += len(read | deriver.sessions)
    report.messages += deriver.messages
    report.files += len(deriver.files.changed)
