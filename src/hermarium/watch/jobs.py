"""Each bot's cron jobs, and how their runs went."""

from datetime import date, datetime
from typing import Literal

from msgspec import Struct

from hermarium.codec import json_object
from hermarium.errors import NotFound
from hermarium.harnesses.hermes.cron import response_in
from hermarium.history import links
from hermarium.history.calendar import today
from hermarium.history.memo import until_changed
from hermarium.history.sessions import moment
from hermarium.model import CronJob, CronRun
from hermarium.usage.report import job_totals
from hermarium.usage.totals import Totals
from hermarium.vault import View
from hermarium.vault.queries import cron
from hermarium.vault.queries.bots import StoredBot, all_bots, find_bot
from hermarium.vault.queries.sessions import sessions_named
from hermarium.watch.errors import in_words

STRIP = 30
PAGE = 50
_ORDER = ("overdue", "scheduled", "paused", "completed", "deleted")
_EVER = date(1971, 1, 1)
_UNDELIVERED = "The result was not delivered."


class Run(Struct, kw_only=True):
    id: str
    at: datetime
    outcome: Literal["running", "completed", "undelivered", "failed", "unrecorded"]
    seconds: float | None
    error: str | None
    output: str | None
    session: str | None
    url: str | None  # Of its conversation.
    trace_url: str | None


class Job(Struct, kw_only=True):
    bot: str
    id: str
    name: str
    state: str
    schedule: str
    prompt: str  # Or the script that it runs.
    next_run_at: datetime | None
    runs: int
    failed: int  # A failed delivery doesn't count.
    streak: int  # How many of the latest runs failed.
    last_error: str | None  # Of a run or of its delivery.
    last_error_at: datetime | None
    cost: float | None  # US dollars for all its runs.
    totals: Totals | None  # None if it never called a model.
    latest: list[Run]  # Newest first, without their output.
    url: str


def list_jobs(view: View, bot: str | None = None) -> list[Job]:
    bots = [find_bot(view, bot)] if bot else all_bots(view)
    return [job for each in bots for job in _jobs(view, each.row_id, each, today(view))]


def job_with_runs(view: View, bot: StoredBot, job_id: str, before: float | None = None) -> tuple[Job, list[Run]]:
    """With a page of its runs, newest first."""
    job = next((each for each in list_jobs(view, bot.id) if each.id == job_id), None)
    if job is None:
        raise NotFound(f"There is no job {job_id!r}.")
    runs = view.cron_runs
    found = cron.runs_of(view, bot.row_id, runs.c.job == job_id, *([runs.c.at < before] if before else []), limit=PAGE)
    return job, _shown(view, bot, found)


def last_error(view: View, bot_id: int, job: str) -> tuple[str, float] | None:
    runs = view.cron_runs
    troubled = (runs.c.status == "failed") | runs.c.delivery_error.is_not(None)
    found = cron.runs_of(view, bot_id, runs.c.job == job, troubled, limit=1, with_output=False)
    return next(((_error_of(run) or "", run.at) for run in found), None)


@until_changed
def _jobs(view: View, bot_id: int, bot: StoredBot, until: date) -> list[Job]:
    if not (stored := cron.jobs_of(view, bot_id)):
        return []
    counts, spent = cron.run_counts(view, bot_id), job_totals(view, bot_id, _EVER, until)
    jobs = [_job(view, bot, job, counts.get(job.id, cron.RunCounts()), spent.get(job.id)) for job in stored]
    return sorted(jobs, key=lambda job: (_ORDER.index(job.state), not job.streak, job.name.casefold()))


def _job(view: View, bot: StoredBot, job: CronJob, counts: cron.RunCounts, totals: Totals | None) -> Job:
    latest = cron.runs_of(view, bot.row_id, view.cron_runs.c.job == job.id, limit=STRIP, with_output=False)
    error, record = last_error(view, bot.row_id, job.id), json_object(job.fields)
    return Job(
        bot=bot.id,
        id=job.id,
        name=job.name,
        state=job.state,
        schedule=job.schedule,
        prompt=str(record.get("prompt") or record.get("script") or ""),
        next_run_at=moment(job.next_run_at) if job.next_run_at else None,
        runs=counts.runs,
        failed=counts.failed,
        streak=cron.streak_of(view, bot.row_id, job.id)[0],
        last_error=error[0] if error else None,
        last_error_at=moment(error[1]) if error else None,
        cost=totals.cost if totals else 0.0 if record.get("no_agent") or not counts.runs else None,
        totals=totals,
        latest=_shown(view, bot, latest),
        url=links.job_page(bot.id, job.id),
    )


def _shown(view: View, bot: StoredBot, runs: list[CronRun]) -> list[Run]:
    kept = sessions_named(view, bot.row_id, [run.session for run in runs if run.session])
    return [
        Run(
            id=run.id,
            at=moment(run.at),
            outcome="undelivered" if run.status == "completed" and run.delivery_error is not None else run.status,
            seconds=run.ended_at and round(run.ended_at - run.at, 1),
            error=_error_of(run),
            output=run.output and response_in(run.output),
            session=run.session,
            url=links.session_page(bot.id, run.session) if run.session in kept else None,
            trace_url=links.trace_page(bot.id, run.session) if run.session in kept else None,
        )
        for run in runs
    ]


def _error_of(run: CronRun) -> str | None:
    if run.status == "failed":
        return in_words(run.error or "Hermes gave no cause.")
    return None if run.delivery_error is None else in_words(run.delivery_error or _UNDELIVERED)
