"""Tokens and cost, as a page and as JSON."""

from typing import Literal

from fastapi import APIRouter
from starlette.responses import Response

from hermarium.usage.report import Period, UsageReport, bot_usage, days_of, usage_report
from hermarium.vault.queries.bots import all_bots
from hermarium.web.bot_pages import live_page
from hermarium.web.charts import bar_chart, colour
from hermarium.web.context import Caller
from hermarium.web.parameters import OptionalDay
from hermarium.web.responses import Json, answers

router = APIRouter()


@router.get("/api/usage", responses=answers(UsageReport))
def usage(
    caller: Caller, bot: str = "", period: Period = "30-days", since: OptionalDay = None, until: OptionalDay = None
) -> Json:
    with caller.read() as view:
        return Json(usage_report(view, *days_of(view, period, since, until), bot))


@router.get("/usage", include_in_schema=False)
def usage_page(
    caller: Caller,
    bot: str = "",
    period: Period = "30-days",
    since: OptionalDay = None,
    until: OptionalDay = None,
    chart: Literal["cost", "tokens"] | None = None,
) -> Response:
    with caller.read() as view:
        first, last = days_of(view, period, since, until)
        report, bots = usage_report(view, first, last, bot), {each.id: each for each in all_bots(view)}
        measure = chart or ("cost" if report.totals.cost else "tokens")
        series = [bot_usage(view, bots[each].row_id, first, last).by_day for each in report.by_bot]
        return live_page(
            caller,
            view,
            "history/usage.html",
            report=report,
            bots=bots,
            colour=colour,
            measure=measure,
            chart=bar_chart(series, first, last, measure),
            chosen={"bot": bot, "period": None if since or until else period, "since": since, "until": until},
        )
