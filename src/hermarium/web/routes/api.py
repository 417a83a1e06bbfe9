"""The JSON API for history. Each route answers as the command of the same name does."""

from typing import Annotated

from fastapi import APIRouter, Query

from hermarium.history.bots import BotSummary, bot_summaries
from hermarium.history.sessions import SessionSummary, ShownSession, list_sessions, show_session
from hermarium.search.hits import Hit, Order, Search, filters_for
from hermarium.web.context import Caller
from hermarium.web.parameters import OptionalDay
from hermarium.web.responses import Json, answers

router = APIRouter(prefix="/api")


@router.get("/bots", responses=answers(list[BotSummary]))
def bots(caller: Caller) -> Json:
    with caller.read() as view:
        return Json(bot_summaries(view))


@router.get("/sessions", responses=answers(list[SessionSummary]))
def sessions(
    caller: Caller,
    bot: str | None = None,
    everything: Annotated[bool, Query(alias="all")] = False,
    since: OptionalDay = None,
    until: OptionalDay = None,
    channel: str | None = None,
) -> Json:
    with caller.read() as view:
        return Json(list_sessions(view, bot, everything=everything, since=since, until=until, channel=channel))


@router.get("/sessions/{session_id}", responses=answers(ShownSession))
def show(caller: Caller, session_id: str, bot: str | None = None) -> Json:
    with caller.read() as view:
        return Json(show_session(view, session_id, bot))


@router.get("/search", responses=answers(list[Hit]))
def find(
    caller: Caller,
    q: str = "",
    bot: str | None = None,
    since: OptionalDay = None,
    until: OptionalDay = None,
    role: str | None = None,
    channel: str | None = None,
    tools: bool = True,
    order: Order = "relevance",
    limit: Annotated[int, Query(ge=1, le=1000)] = 20,
    offset: Annotated[int, Query(ge=0, le=100_000)] = 0,
) -> Json:
    """The header `Hermarium-Meaning: unavailable` says that the embeddings server gave no help."""
    with caller.read() as view:
        filters = filters_for(view, bot=bot, since=since, until=until, role=role, channel=channel, tools=tools)
        search = Search(view, q, filters, order)
        hits = search.hits(limit, offset)
    return Json(hits, headers={"Hermarium-Meaning": "unavailable"} if search.meaning_failure else None)
