"""The results page, and the palette's list."""

from typing import Literal

from fastapi import APIRouter
from starlette.responses import Response

from hermarium.history.overview import channel_counts
from hermarium.search.hits import search
from hermarium.vault.queries.bots import all_bots
from hermarium.web.bot_pages import live_page
from hermarium.web.context import Caller
from hermarium.web.pages import render
from hermarium.web.parameters import OptionalDay, PageNumber

router = APIRouter(prefix="/search", include_in_schema=False)

_PAGE, _SUGGESTED = 20, 8


@router.get("")
def results(
    caller: Caller,
    q: str = "",
    bot: str = "",
    since: OptionalDay = None,
    until: OptionalDay = None,
    role: str = "",
    channel: str = "",
    tools: Literal["", "0", "1"] = "",
    page: PageNumber = 1,
) -> Response:
    with caller.read() as view:
        hits = search(
            view,
            q,
            bot=bot,
            since=since,
            until=until,
            role=role,
            channel=channel,
            tools=tools != "0",
            limit=_PAGE + 1,
            offset=(page - 1) * _PAGE,
        )
        return live_page(
            caller,
            view,
            "history/search.html",
            q=q,
            filters={"bot": bot, "since": since, "until": until, "role": role, "channel": channel, "tools": tools},
            page=page,
            hits=hits[:_PAGE],
            more=len(hits) > _PAGE,
            bots={each.id: each for each in all_bots(view)},
            channels=channel_counts(view, None),
        )


@router.get("/suggestions")
def suggestions(caller: Caller, q: str = "") -> Response:
    with caller.read() as view:
        bots = {bot.id: bot for bot in all_bots(view)}
        # The last word may be half typed. As a prefix it costs more, so the whole word is tried first.
        hits = search(view, q, limit=_SUGGESTED)
        if not hits and len(q) > 1 and q[-2:].isalnum():
            q += "*"
            hits = search(view, q, limit=_SUGGESTED)
    named = [bot for bot in bots.values() if q.rstrip("*").strip().casefold() in bot.name.casefold()]
    return render(caller.request, "history/suggestions.html", q=q, hits=hits, bots=bots, named=named)
