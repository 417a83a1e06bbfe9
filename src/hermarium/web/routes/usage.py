"""Tokens and cost, as a page and as JSON."""

from typing import Literal

from fastapi import APIRouter
from starlette.responses import Response

from hermarium.usage.budgets import budgets
from hermarium.usage.ledger import NONE
from hermarium.usage.report import Period, UsageReport, bot_totals, days_of, usage_report
from hermarium.usage.spreadsheet import as_csv
from hermarium.usage.totals import shortened
from hermarium.vault.queries.bots import all_bots, find_bot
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


@router.get("/api/usage.csv", response_class=Response, responses={200: {"content": {"text/csv": {}}}})
def usage_csv(
    caller: Caller, bot: str = "", period: Period = "30-days", since: OptionalDay = None, until: OptionalDay = None
) -> Response:
    with caller.read() as view:
        report = usage_report(view, *days_of(view, period, since, until), bot)
    headers = {"Content-Disposition": f'attachment; filename="usage-{report.since}-{report.until}.csv"'}
    return Response(as_csv(report), media_type="text/csv", headers=headers)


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
        series = [bot_totals(view, bots[each].row_id, "day", first, last) for each in report.by_bot]
        shown_bot = find_bot(view, bot).id if bot else None
        return live_page(
            caller,
            view,
            "history/usage.html",
            report=report,
            bots=bots,
            shown_bot=shown_bot,
            budgets=[each for each in budgets(view) if not bot or each.bot in (None, shown_bot)],
            NONE=NONE,
            shortened=shortened,
            colour=colour,
            measure=measure,
            chart=bar_chart(series, first, last, measure),
            chosen={"bot": bot, "period": None if since or until else period, "since": since, "until": until},
        )
