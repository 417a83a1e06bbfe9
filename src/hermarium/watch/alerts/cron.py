"""Alerts about cron jobs."""

from collections.abc import Iterator

from hermarium.days import DAY
from hermarium.history import links
from hermarium.history.memo import until_changed
from hermarium.vault import View
from hermarium.vault.queries.cron import jobs_of, streak_of
from hermarium.watch.alerts.alert import Alert, Subject, alert_of
from hermarium.watch.jobs import last_error

_FINISHED_JOB_TOLD_FOR = 3 * DAY

_jobs_of = until_changed(jobs_of)


def failing(subject: Subject) -> Iterator[Alert]:
    view, bot, now = subject
    for job in _jobs_of(view, bot.row_id):
        if job.state in ("paused", "deleted") or not (trouble := _trouble(view, bot.row_id, job.id)):
            continue
        kind, count, since, error = trouble
        if job.state != "completed" or now - since < _FINISHED_JOB_TOLD_FOR:
            url = links.job_page(bot.id, job.id)
            yield alert_of(view, kind, bot, url, since, about=job.id, error=error, job=job.name, count=count)


def overdue(subject: Subject) -> Iterator[Alert]:
    """One for all of a bot's jobs, since they have one cause."""
    view, bot, _ = subject
    if late := [job for job in _jobs_of(view, bot.row_id) if job.state == "overdue"]:
        since, names = min(job.next_run_at or 0 for job in late), ", ".join(sorted(job.name for job in late))
        yield alert_of(view, "job_overdue", bot, links.job_page(bot.id), since, job=names)


@until_changed
def _trouble(view: View, bot_id: int, job: str) -> tuple[str, int, float, str] | None:
    for kind in ("job_failing", "delivery_failing"):
        count, since = streak_of(view, bot_id, job, of_deliveries=kind == "delivery_failing")
        if since is not None and (error := last_error(view, bot_id, job)):
            return kind, count, since, error[0]
    return None
