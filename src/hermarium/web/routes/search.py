"""The results page, and the palette's list."""

from typing import Literal

from fastapi import APIRouter
from starlette.responses import Response

from hermarium.history.overview import channel_counts
from hermarium.search.groups import grouped
from hermarium.search.hits import Search, corrections_in, filters_for
from hermarium.search.suggestions import bots_named, suggested
from hermarium.vault.queries.bots import all_bots
from hermarium.web.bot_pages import live_page
from hermarium.web.context import Caller
from hermarium.web.pages import render
from hermarium.web.parameters import OptionalDay, PageNumber

router = APIRouter(prefix="/search", include_in_schema=False)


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
    order: Literal["", "relevance", "newest"] = "",
    session: str = "",
    page: PageNumber = 1,
) -> Response:
    with caller.read() as view:
        filters = filters_for(
            view, bot=bot, since=since, until=until, role=role, channel=channel, tools=tools != "0", session=session
        )
        search = Search(view, q, filters, order or "relevance")
        found = grouped(view, search, page, one_conversation=bool(session))
        chosen = {"bot": bot, "since": since, "until": until, "role": role, "channel": channel, "tools": tools}
        return live_page(
            caller,
            view,
            "history/search.html",
            q=q,
            filters=chosen | {"order": order},
            session=session,
            page=page,
            found=found,
            corrections=corrections_in([hit for group in found.groups for hit in group.hits]),
            meaning_failure=search.meaning_failure,
            named=bots_named(view, q) if q.strip() and page == 1 and not session else [],
            bots={each.id: each for each in all_bots(view)},
            channels=channel_counts(view, None),
        )


@router.get("/suggestions")
def suggestions(caller: Caller, q: str = "") -> Response:
    with caller.read() as view:
        bots, named, (query, hits) = {bot.id: bot for bot in all_bots(view)}, bots_named(view, q), suggested(view, q)
    return render(caller.request, "history/suggestions.html", q=query, hits=hits, bots=bots, named=named)
