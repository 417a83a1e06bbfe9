"""Cron jobs and their runs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, case, exists, func, select

from hermarium.model import CronJob, CronRun
from hermarium.vault.scope import View
from hermarium.vault.sql import without_index

_PACKED = ("error", "delivery_error", "output")


class RunCounts(NamedTuple):
    runs: int = 0
    failed: int = 0


def job_names(view: View, bot_id: int) -> dict[str, str]:
    jobs = view.cron_jobs
    return {job: name for job, name in view.all(select(jobs.c.id, jobs.c.name).where(jobs.c.bot_id == bot_id))}


def jobs_of(view: View, bot_id: int, *conditions: ColumnElement[bool]) -> list[CronJob]:
    found = view.all(select(view.cron_jobs).where(view.cron_jobs.c.bot_id == bot_id, *conditions))
    texts, plain = view.unpacker(row.fields for row in found), set(CronJob.__struct_fields__) - {"fields"}
    return [CronJob(fields=texts.text(row.fields), **{name: getattr(row, name) for name in plain}) for row in found]


def runs_of(
    view: View, bot_id: int, *conditions: ColumnElement[bool], limit: int | None = None, with_output: bool = True
) -> list[CronRun]:
    """Newest first."""
    runs = view.cron_runs
    names = [name for name in CronRun.__struct_fields__ if with_output or name != "output"]
    query = select(*runs.c[tuple(names)]).where(runs.c.bot_id == bot_id, *conditions)
    found = [dict(zip(names, row, strict=True)) for row in view.all(query.order_by(runs.c.at.desc()).limit(limit))]
    texts = view.unpacker(row.get(name) for row in found for name in _PACKED)
    for row in found:
        row.update({name: texts.optional(row.get(name)) for name in _PACKED})
    return [CronRun(**row) for row in found]


def run_counts(view: View, bot_id: int) -> dict[str, RunCounts]:
    runs = view.cron_runs
    counts = select(runs.c.job, func.count(), func.count(case((runs.c.status == "failed", 1))))
    return {
        job: RunCounts(*rest) for job, *rest in view.all(counts.where(runs.c.bot_id == bot_id).group_by(runs.c.job))
    }


def streak_of(view: View, bot_id: int, job: str, *, of_deliveries: bool = False) -> tuple[int, float | None]:
    """How many of the job's latest runs failed, or were not delivered, and when the first of those began."""
    runs = view.cron_runs
    own = runs.c.bot_id == bot_id, runs.c.job == job
    bad = runs.c.delivery_error.is_not(None) if of_deliveries else runs.c.status == "failed"
    good = select(runs.c.at).where(*own, runs.c.status == "completed", ~bad).order_by(runs.c.at.desc()).limit(1)
    since = runs.c.at > (view.value(good) or 0)
    count, first = view.first(select(func.count(), func.min(runs.c.at)).where(*own, bad, since))
    return count, first


def sessions_without_run(view: View, bot_id: int, prefix: str) -> Sequence[Any]:
    """The id, title and start of each session whose id has the prefix. A forgotten one has only its id."""
    sessions, tombstones, runs = view.sessions, view.tombstones, view.cron_runs

    def unlinked(uid: Any) -> list[ColumnElement[bool]]:
        linked = exists().where(runs.c.session == uid, without_index(runs.c.bot_id) == bot_id)
        return [uid > prefix, uid < f"{prefix}\uffff", ~linked]

    kept = select(*sessions.c["uid", "title", "started_at"]).where(without_index(sessions.c.bot_id) == bot_id)
    forgotten = select(tombstones.c.target).where(tombstones.c.bot_id == bot_id, tombstones.c.kind == "session")
    lost = [(uid, None, None) for uid in view.values(forgotten.where(*unlinked(tombstones.c.target)))]
    return [*view.all(kept.where(*unlinked(sessions.c.uid))), *lost]
