"""Copies what the sources hold into the vault: incrementally, newest first, and one process at a time."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from msgspec import Struct

from hermarium import harnesses
from hermarium.bulk import bulk_work
from hermarium.errors import HermariumError, SourceError
from hermarium.harnesses.hermes.spool import SpoolReader, spools_in
from hermarium.harnesses.source import Source, Survey
from hermarium.model import Problem, SyncReport
from hermarium.sync import identity
from hermarium.sync.batches import WriterThread
from hermarium.sync.importer import Importer, source_errors
from hermarium.vault import Vault
from hermarium.vault.writing.registry import apply_names
from hermarium.vault.writing.sync_state import SyncState, local_bots

Progress = Callable[[int, int], None]  # Rows done, of how many.
FOREVER = -1.0


class Busy(HermariumError):
    """Another process is syncing."""


class _Pass(Struct):
    source: Source
    ledger: SyncState
    stamp: str | None
    survey: Survey
    importer: Importer
    audited: str | None


@contextmanager
def sync_lock(vault: Vault, wait: float = FOREVER) -> Iterator[None]:
    """The system holds it for the process, so one that dies can't keep it."""
    lock = FileLock(vault.folder / "sync.lock")
    try:
        lock.acquire(wait, poll_interval=0.01)
    except Timeout:
        raise Busy("Another Hermarium process is syncing.") from None
    try:
        yield
    finally:
        lock.release()


def last_synced(vault: Vault) -> float | None:
    mark = vault.folder / "last-sync"
    return mark.stat().st_mtime if mark.exists() else None


def note_synced(vault: Vault) -> None:
    (vault.folder / "last-sync").touch()


def is_behind(vault: Vault) -> bool:
    stamps = {identity.place_of_bot(bot): bot.stamp for bot in local_bots(vault)}
    return any(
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
    audit: bool = True,
    ripe_only: bool = False,
    wait: float = FOREVER,
    progress: Progress = lambda done, total: None,
) -> SyncReport:
    """`full` rereads every session, and `audit` a few. Raises Busy if the lock isn't free within `wait` seconds.

    `ripe_only` leaves in the spool the chat messages that Hermes may be about to store itself.
    """
    report, writer = SyncReport(), WriterThread()
    sources = harnesses.discover(vault.settings) if sources is None else sources
    with sync_lock(vault, wait), ExitStack() as cleanup:
        cleanup.callback(writer.close)
        places = {identity.place_of(source) for source in sources}
        stored = {identity.place_of_bot(bot): bot for bot in local_bots(vault)}
        homeless = [bot for place, bot in stored.items() if place not in places]
        passes = []
        for source in sources:
            bot, stamp = stored.get(identity.place_of(source)), source.safe_stamp()
            if source in skip or (bot and bot.forgotten):
                continue
            if bot and bot.stamp == stamp and not (full or has_captured(spool_of(vault, source), ripe_only=ripe_only)):
                continue
            cleanup.callback(source.close)
            if begun := _begin(vault, source, bot, homeless, writer, report):
                begun.stamp = stamp
                if audit or full:
                    begun.audited = begun.importer.audit(begun.audited, everything=full)
                passes.append(begun)
        with bulk_work():
            _take_turns(passes, progress)
        if spools_in(vault.folder).exists():
            _drain_spools(vault, stored.values(), passes, report, ripe_only)
        for each in passes:
            _conclude(each, report)
        apply_names(vault)
        note_synced(vault)
    return report


def _begin(
    vault: Vault, source: Source, bot: Any, homeless: list[Any], writer: WriterThread, report: SyncReport
) -> _Pass | None:
    try:
        with source_errors():
            survey = source.survey(bot.memo if bot else None)
    except SourceError as error:
        problem = Problem(str(source.home), str(error))
        SyncState(vault, identity.enrolled(vault, source, None, bot)).conclude([problem], [], stamp=None)
        report.errors.append(problem)
        return None
    if bot is None and (bot := identity.moved_bot(vault, source, survey, homeless)):
        homeless.remove(bot)
    ledger = SyncState(vault, identity.enrolled(vault, source, survey, bot))
    return _Pass(source, ledger, None, survey, Importer(ledger, source, survey, writer), bot.audited if bot else None)


def _take_turns(passes: Sequence[_Pass], progress: Progress) -> None:
    done, total = 0, sum(listing.size for each in passes for listing in each.importer.plan)

    def advance(rows: int) -> None:
        nonlocal done
        done += rows
        progress(done, total)

    turns = deque(each.importer.run(advance) for each in passes)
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
    by_bot = {each.ledger.bot_id: each for each in passes}
    homes = {(bot.id, bot.home) for bot in (*before, *local_bots(vault)) if bot.harness == "hermes"}
    for bot_id, home in sorted(homes):
        spool, its_pass = SpoolReader(vault.folder, Path(home)), by_bot.get(bot_id)
        imported = its_pass is not None and spool.folder.exists()
        if imported or has_captured(spool, ripe_only=ripe_only):
            from hermarium.sync.capture.drain import Drain  # Most runs have no use for it.

            drain = Drain(vault, bot_id, spool)
            drain.run(imported=imported, ripe_only=ripe_only)
            report.sessions += drain.sessions
            report.messages += drain.messages
            report.files += drain.files
            (its_pass.importer.problems if its_pass else report.errors).extend(drain.problems)
            (its_pass.survey.events if its_pass else report.errors).extend(drain.events)


def _conclude(finished: _Pass, report: SyncReport) -> None:
    importer, survey = finished.importer, finished.survey
    stamp = None if importer.problems else finished.stamp
    finished.ledger.conclude(importer.problems, survey.events, stamp=stamp, memo=survey.memo, audited=finished.audited)
    report.sessions += importer.sessions
    report.messages += importer.messages
    report.files += importer.files
    report.errors += [*importer.problems, *survey.events]
