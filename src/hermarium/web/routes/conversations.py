"""Months, days, a day's thread, and a conversation across its sessions."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Path
from starlette.responses import RedirectResponse, Response

from hermarium.history import calendar, links, threads
from hermarium.history.calendar import Filter
from hermarium.history.files import files_of_day
from hermarium.history.threads import Window
from hermarium.model import Lane
from hermarium.vault.queries.activity import active_days_around
from hermarium.web.bot_pages import bot_page
from hermarium.web.context import Caller
from hermarium.web.parameters import Day

router = APIRouter(prefix="/apps/bots/{bot}", include_in_schema=False)

Month = Annotated[str, Path(pattern=r"^(19|2[0-9])[0-9]{2}-(0[1-9]|1[0-2])$")]


async def _window(
    at: str = "", after: str = "", before: str = "", last: bool = False, near: str = "", whole: str = ""
) -> Window:
    return Window(at or None, after or None, before or None, last, near or None, whole or None)


async def _filter(lane: Lane | None = None, channel: str = "", chat: str = "") -> Filter | None:
    return Filter(lane or "chat", channel or None, chat or None) if lane or channel or chat else None


ChosenWindow = Annotated[Window, Depends(_window)]
ChosenFilter = Annotated[Filter | None, Depends(_filter)]


@router.get("/history")
@router.get("/history/conversations")
def months(caller: Caller, bot: str) -> Response:
    with bot_page(caller, bot) as page:
        return page.render("history/months.html", months=calendar.months_of(page.view, page.bot.row_id))


@router.get("/history/conversations/{month}")
def days_of_month(caller: Caller, bot: str, month: Month, chosen: ChosenFilter) -> Response:
    first = date.fromisoformat(f"{month}-01")
    last = calendar.last_of_month(first)
    with bot_page(caller, bot) as page:
        sessions = calendar.sessions_in(page.view, page.bot.row_id, first, last)
        return page.render(
            "history/month.html",
            first=first,
            days=calendar.by_day(filter(chosen.admits, sessions) if chosen else sessions),
            facets=calendar.facets_of(sessions),
            chosen=chosen,
            before=active_days_around(page.view, page.bot.row_id, first)[0],
            after=active_days_around(page.view, page.bot.row_id, last)[1],
        )


@router.get("/history/conversations/{month}/{day}")
def day_thread(
    caller: Caller, bot: str, month: Month, day: Day, chosen: ChosenFilter, window: ChosenWindow, conversation: str = ""
) -> Response:
    with bot_page(caller, bot) as page:
        view, row_id = page.view, page.bot.row_id
        if conversation:
            return RedirectResponse(links.day_page(bot, day, threads.first_of_day(view, row_id, day, conversation)))
        if window.at and (place := threads.find_message(view, row_id, window.at)) and place != (day, window.at):
            return RedirectResponse(links.day_page(bot, *place))  # The link is from another time zone, or release.
        thread, chosen = threads.day_thread(view, row_id, day, chosen, window)
        before, after = active_days_around(view, row_id, day)
        return page.render(
            "history/day.html",
            day=day,
            thread=thread,
            focus=window.focus,
            chosen=chosen,
            facets=calendar.facets_of(calendar.sessions_in(view, row_id, day, day)),
            files=files_of_day(view, row_id, day),
            before=before,
            after=after,
        )


@router.get("/sessions/{session:path}")
def conversation(caller: Caller, bot: str, session: str, window: ChosenWindow) -> Response:
    with bot_page(caller, bot) as page:
        place = threads.find_message(page.view, page.bot.row_id, window.at) if window.at else None
        if place and place[1] != window.at:
            return RedirectResponse(links.session_page(bot, session, place[1]))
        whole = threads.conversation(page.view, page.bot.row_id, session)
        thread = threads.conversation_thread(page.view, whole.chain, window)
        return page.render("history/session.html", conversation=whole, thread=thread, focus=window.focus)
