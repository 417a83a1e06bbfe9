"""What has changed in a bot's jobs, memory and health since some point in the change sequence, for another vault."""

from collections.abc import Iterator

from sqlalchemy import select

from hermarium.model import CronJob, CronRun, Health, MemoryVersion
from hermarium.vault.queries.cron import jobs_of, runs_of
from hermarium.vault.queries.health import health_of
from hermarium.vault.queries.memory import versions_of
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups

_RUNS, _VERSIONS = 300, 30  # Read at a time.

HomeRecord = CronJob | CronRun | MemoryVersion | Health


def home_changes(view: View, bot_id: int, floor: int) -> Iterator[HomeRecord]:
    runs, versions = view.cron_runs, view.memory_versions
    yield from jobs_of(view, bot_id, view.cron_jobs.c.seq > floor)
    changed = select(runs.c.job, runs.c.at).where(runs.c.bot_id == bot_id, runs.c.seq > floor)
    by_job: dict[str, list[float]] = {}
    for job, at in view.all(changed.order_by(runs.c.at)):
        by_job.setdefault(job, []).append(at)
    for job, times in by_job.items():
        for page in in_groups(times, _RUNS):
            within = runs.c.job == job, runs.c.at.between(page[0], page[-1]), runs.c.seq > floor
            yield from runs_of(view, bot_id, *within)
    new = select(versions.c.id).where(versions.c.bot_id == bot_id, versions.c.seq > floor).order_by(versions.c.at)
    for ids in in_groups(view.values(new), _VERSIONS):
        yield from versions_of(view, bot_id, versions.c.id.in_(ids))
    if view.first(select(view.health).where(view.health.c.bot_id == bot_id)):
        yield health_of(view, bot_id)
