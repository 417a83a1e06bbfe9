"""Keeps what a Hermes home holds besides sessions: cron jobs and their runs, memory and skills, and its health."""

import time
from collections.abc import Iterable
from pathlib import Path

from hermarium.codec import plain, stable_id
from hermarium.errors import SourceError
from hermarium.harnesses.hermes import cron, health, memory_files
from hermarium.harnesses.source import Source, source_errors
from hermarium.model import CronRun, Health, HomeRecords, MemoryVersion, Problem
from hermarium.sync import identity
from hermarium.vault import OWNER, Vault, View
from hermarium.vault.queries.cron import jobs_of, runs_of, sessions_without_run
from hermarium.vault.queries.health import health_of
from hermarium.vault.queries.memory import latest_versions, version_times
from hermarium.vault.writing.home import note_home_stamp, write_home
from hermarium.vault.writing.sync_state import SyncState, local_bots


def home_stamp(source: Source) -> str:
    if source.harness != "hermes":
        return ""
    home, now = source.home, time.time()
    try:
        return stable_id(cron.Cron(home, now).stamp(), memory_files.stamp(home), health.stamp(home, now))
    except OSError as error:  # Reading will report it.
        return str(error)


def keep_homes(vault: Vault, sources: Iterable[Source]) -> list[Problem]:
    """Call it under the lock, and after the sessions, which runs are linked to."""
    bots, problems = {identity.place_of_bot(bot): bot for bot in local_bots(vault) if not bot.forgotten}, []
    for source in sources:
        bot = bots.get(identity.place_of(source))
        if bot and (stamp := home_stamp(source)) and stamp != bot.home_stamp:
            problems += _keep(vault, bot.id, source.home, stamp)
    return problems


def _keep(vault: Vault, bot_id: int, home: Path, stamp: str) -> list[Problem]:
    records, problems, now = HomeRecords(), [], time.time()
    forgotten_before = SyncState(vault, bot_id).forgotten_before()
    with vault.read(OWNER) as view:
        reading = _Reading(view, bot_id, home, now, forgotten_before, records)
        for step in (reading.cron, reading.memory, reading.health):
            try:
                with source_errors():
                    step()
            except SourceError as error:
                problems.append(Problem(plain(str(home)), plain(str(error))[:400]))
        state = records.health or Health()
        state.trouble = problems[0].message if problems else None
        records.health = None if state == health_of(view, bot_id) else state
    with vault.write() as transaction:
        if records != HomeRecords():
            write_home(transaction, bot_id, records)
        note_home_stamp(transaction, bot_id, None if problems else stamp)
    return problems


class _Reading:
    """Each step adds to the records what is new in one part of the home."""

    def __init__(self, view: View, bot_id: int, home: Path, now: float, since: float, records: HomeRecords) -> None:
        self._view, self._bot_id, self._home, self._records = view, bot_id, home, records
        self._now, self._since = now, since

    def cron(self) -> None:
        view, bot_id, folder = self._view, self._bot_id, cron.Cron(self._home, self._now)

        def kept_runs(job: str, since: float) -> list[CronRun]:
            return runs_of(view, bot_id, view.cron_runs.c.job == job, view.cron_runs.c.at >= since)

        unlinked = map(cron.CronSession._make, sessions_without_run(view, bot_id, cron.SESSION_PREFIX))
        runs = [run for run in folder.runs(unlinked, kept_runs) if run.at >= self._since]
        kept = jobs_of(view, bot_id)
        self._records.jobs = [job for job in folder.jobs(kept, {run.job for run in runs}) if job not in kept]
        self._records.runs = runs

    def memory(self) -> None:
        kept, paths = latest_versions(self._view, self._bot_id), memory_files.paths_in(self._home)
        present = {}
        for file in {*kept, *paths}:
            text, last = memory_files.read(paths[file]) if file in paths else None, kept.get(file)
            if text != (last and last.text) and not memory_files.is_binary(file, text or ""):
                at = min(paths[file].stat().st_mtime, self._now) if file in paths else self._now
                present[file] = MemoryVersion(file, at if not last or at > last.at else self._now, text)
        latest, known = kept | present, version_times(self._view, self._bot_id)
        past = [
            MemoryVersion(file, at, text)
            for file, at, path in memory_files.past_versions(self._home)
            if file in latest and self._since <= at < latest[file].at and (file, at) not in known and path.is_file()
            if (text := memory_files.read(path)) != latest[file].text
        ]
        self._records.versions = [*past, *present.values()]

    def health(self) -> None:
        self._records.health = health.health_of(self._home, self._now)
