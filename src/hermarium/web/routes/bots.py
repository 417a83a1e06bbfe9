"""The bot list, a day across all bots, and each bot's command centre and summary."""

import time
from datetime import timedelta
from pathlib import Path

from fastapi import APIRouter
from starlette.responses import FileResponse, RedirectResponse, Response

from hermarium.errors import NotFound
from hermarium.history import calendar, links, overview
from hermarium.sync.freshness import searched_in_vain
from hermarium.trace import capture
from hermarium.vault.queries.bots import all_bots, find_bot
from hermarium.vault.queries.sessions import recent_sessions
from hermarium.watch.alerts import list_alerts
from hermarium.web.bot_pages import bot_page, import_progress, live_page
from hermarium.web.charts import heatmap
from hermarium.web.context import Caller
from hermarium.web.pages import reader_in
from hermarium.web.parameters import OptionalDay

router = APIRouter(include_in_schema=False)

_FILES_LAST = 86_400  # Hermes deletes an attachment after this long.
_RECENT = 8


@router.get("/")
@router.get("/apps")
async def home() -> Response:
    return RedirectResponse("/apps/bots")


@router.get("/favicon.ico")
async def icon() -> Response:
    """Browsers ask for it when they show a file or JSON, which can't name an icon."""
    return RedirectResponse("/static/logo.svg")


@router.get("/apps/bots")
def bot_list(caller: Caller) -> Response:
    importing = import_progress(caller)
    with caller.read() as view:
        cards = overview.bot_cards(view)
        return live_page(
            caller,
            view,
            "history/bots.html",
            cards=cards,
            bots=[card.bot for card in cards],
            alerts=[] if importing else list_alerts(view, everything=True),  # Half a history would raise false ones.
            places_tried=None if cards else searched_in_vain(view),
            lapsed_since=_lapsed_since(caller) if caller.scope.owner else None,
        )


@router.post("/apps/capture")
def take_capture_offer(caller: Caller) -> Response:
    for bot in capture.capturable_bots(caller.vault, caller.scope):
        if capture.status_of(caller.vault, bot).loses_files:
            capture.install(caller.vault, caller.scope, bot)
    return RedirectResponse("/apps/bots", 303)


def _lapsed_since(caller: Caller) -> float | None:
    """The last sync before this server's start, if files may have expired in between. It is told for a day."""
    started: float = caller.request.app.state.started_at
    synced: float | None = caller.request.app.state.synced_before
    return synced if synced and started - synced > _FILES_LAST > time.time() - started else None


@router.get("/apps/day")
def day_across_bots(caller: Caller, day: OptionalDay = None) -> Response:
    with caller.read() as view:
        bots = all_bots(view)
        day = day or max((on for bot in bots for on in calendar.daily_counts(view, bot.row_id)), default=None)
        day = day or calendar.today(view)
        spoken = [(bot, calendar.Day(day, calendar.sessions_in(view, bot.row_id, day, day))) for bot in bots]
        return live_page(
            caller,
            view,
            "history/all_bots_day.html",
            day=day,
            before=day - timedelta(days=1),
            after=day + timedelta(days=1),
            spoken=sorted((pair for pair in spoken if pair[1].sessions), key=lambda pair: -pair[1].messages),
        )


@router.get("/apps/bots/{bot}")
def command_centre(caller: Caller, bot: str) -> Response:
    with bot_page(caller, bot) as page:
        view, row_id = page.view, page.bot.row_id
        return page.render(
            "history/centre.html",
            centre=overview.command_centre(view, page.bot),
            alerts=[] if import_progress(caller) else list_alerts(view, bot, everything=True),
            today=calendar.today(view),
            months=calendar.months_of(view, row_id),
            recent=recent_sessions(view, bot_id=row_id, limit=_RECENT),
            several_machines=len({each.machine for each in all_bots(view)}) > 1,
        )


@router.get("/apps/bots/{bot}/history/summary")
def summary(caller: Caller, bot: str, until: OptionalDay = None) -> Response:
    with bot_page(caller, bot) as page:
        counts, today = calendar.daily_counts(page.view, page.bot.row_id), calendar.today(page.view)
        year, last = timedelta(days=365), until or today
        if not until and counts and max(counts) <= today - year:
            last = max(counts)
        address = links.history_page(page.bot.id, "summary")
        return page.render(
            "history/summary.html",
            counts=counts,
            busiest=max(counts, key=counts.__getitem__, default=None),
            weeks=heatmap(counts, last, reader_in(caller.request).locale.first_week_day),
            earlier=min(counts, default=last) <= last - year and links.with_query(address, until=last - year),
            later=last < today and links.with_query(address, until=min(last + year, today)),
            channels=overview.channel_counts(page.view, page.bot.row_id),
            months=calendar.months_of(page.view, page.bot.row_id),
        )


@router.get("/apps/bots/{bot}/avatar")
def avatar(caller: Caller, bot: str) -> Response:
    with caller.read() as view:
        chosen = find_bot(view, bot).avatar or ""
    path = caller.vault.folder / Path(chosen).expanduser()
    if not overview.is_picture(chosen) or not path.is_file():
        raise NotFound("This bot's `avatar` setting names no picture.")
    return FileResponse(path, headers={"Cache-Control": "private, max-age=3600"})
