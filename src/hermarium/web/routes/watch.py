"""Cron jobs, memory and alerts, as pages and as JSON."""

from collections import defaultdict
from typing import Annotated

from fastapi import APIRouter, Query
from starlette.responses import RedirectResponse, Response

from hermarium.harnesses.hermes.memory_files import has_entries
from hermarium.history import links
from hermarium.vault.queries.health import health_of
from hermarium.watch import alerts, jobs
from hermarium.watch.alerts.alert import WORDINGS
from hermarium.watch.memory import history
from hermarium.watch.memory.diffs import diff_of
from hermarium.web.bot_pages import bot_page
from hermarium.web.context import Caller
from hermarium.web.pages import templates
from hermarium.web.responses import Json, answers

router = APIRouter()

Moment = Annotated[float | None, Query(ge=0, le=4.2e9)]

templates.globals |= {"alert_wordings": WORDINGS, "state_of": alerts.state_of}
templates.filters["diff"] = diff_of


@router.get("/api/jobs", responses=answers(list[jobs.Job]))
def job_list(caller: Caller, bot: str = "") -> Json:
    with caller.read() as view:
        return Json(jobs.list_jobs(view, bot))


@router.get("/api/memory", responses=answers(list[history.Entry]))
def memory(caller: Caller, bot: str = "") -> Json:
    with caller.read() as view:
        return Json(history.list_memory(view, bot))


@router.get("/api/alerts", responses=answers(list[alerts.Alert]))
def alert_list(caller: Caller, bot: str = "", everything: Annotated[bool, Query(alias="all")] = False) -> Json:
    with caller.read() as view:
        return Json(alerts.list_alerts(view, bot, everything=everything))


@router.post("/api/alerts/{alert}/dismiss", responses=answers(alerts.Alert))
def dismiss(caller: Caller, alert: str, undo: bool = False) -> Json:
    return Json(alerts.dismiss(caller.vault, caller.scope, alert, undo=undo))


@router.post("/apps/alerts/{alert}/dismiss", include_in_schema=False)
def dismiss_on_page(caller: Caller, alert: str, undo: bool = False, centre: bool = False) -> Response:
    bot = alerts.dismiss(caller.vault, caller.scope, alert, undo=undo).bot
    return RedirectResponse(links.bot_page(bot) if centre and bot else "/apps/bots", 303)


@router.get("/apps/bots/{bot}/jobs", include_in_schema=False)
def jobs_page(caller: Caller, bot: str) -> Response:
    with bot_page(caller, bot) as page:
        trouble = health_of(page.view, page.bot.row_id).trouble
        return page.render("watch/jobs.html", jobs=jobs.list_jobs(page.view, bot), trouble=trouble)


@router.get("/apps/bots/{bot}/jobs/{job:path}", include_in_schema=False)
def job_page(caller: Caller, bot: str, job: str, before: Moment = None) -> Response:
    with bot_page(caller, bot) as page:
        found, runs = jobs.job_with_runs(page.view, page.bot, job, before)
        older = len(runs) == jobs.PAGE and links.with_query(found.url, before=runs[-1].at.timestamp() - 0.001)
        return page.render("watch/job.html", job=found, runs=runs, older=older)


@router.get("/apps/bots/{bot}/memory", include_in_schema=False)
def memory_page(caller: Caller, bot: str, at: Moment = None) -> Response:
    with bot_page(caller, bot) as page:
        by_file = defaultdict[str, list[history.Entry]](list)
        for entry in history.list_memory(page.view, bot):
            if entry.current:
                by_file[entry.file].append(entry)
        revisions, older = history.page_of_changes(page.view, page.bot.row_id, at)
        return page.render(
            "watch/memory.html",
            entries={file: found for file, found in by_file.items() if has_entries(file)},
            documents=[found[0] for file, found in sorted(by_file.items()) if not has_entries(file)],
            revisions=revisions,
            older=older and links.memory_page(bot, older),
            opened=bool(at),
            trouble=health_of(page.view, page.bot.row_id).trouble,
        )
