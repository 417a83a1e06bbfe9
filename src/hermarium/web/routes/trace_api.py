"""Traces as JSON. Each route answers as `hermarium trace` does."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Query
from starlette.responses import Response

from hermarium.history.bots import bot_row_id
from hermarium.trace.calls import CallDetail, call_detail
from hermarium.trace.report import Meta, Report, listed_sessions, report_of
from hermarium.trace.session import Trace
from hermarium.web.context import Caller
from hermarium.web.downloads import disposition
from hermarium.web.responses import Json, answers

router = APIRouter()


@router.get("/sessions", responses=answers(list[Meta]))
def recent_sessions(caller: Caller, bot: str | None = None) -> Json:
    with caller.read() as view:
        return Json(listed_sessions(view, bot_row_id(view, bot)))


@router.get("/trace/{session_id:path}", responses=answers(Report))
def trace(caller: Caller, session_id: str, bot: str | None = None) -> Json:
    with caller.read() as view:
        return Json(report_of(Trace(view, session_id, bot)))


@router.get("/api/trace/{session_id:path}/calls/{number}", responses=answers(CallDetail))
def call(caller: Caller, session_id: str, number: int, bot: str | None = None) -> Json:
    with caller.read() as view:
        opened = Trace(view, session_id, bot)
        return Json(call_detail(opened, opened.step(number)))


@router.get("/api/trace/{session_id:path}/calls/{number}/request", responses=answers(dict[str, Any]))
def request_body(
    caller: Caller,
    session_id: str,
    number: int,
    bot: str | None = None,
    attempt: Annotated[int | None, Query(ge=1)] = None,
    download: bool = False,
) -> Response:
    with caller.read() as view:
        opened = Trace(view, session_id, bot)
        body = opened.contents.request(opened.step(number), attempt)
    # A lone surrogate comes out as the escape that JSON has for it.
    readable = json.dumps(body, ensure_ascii=False, indent=2).encode("utf-8", "backslashreplace")
    name = disposition(f"{opened.session.id}-call-{number}.json", download=download)
    return Response(readable, media_type="application/json", headers={"Content-Disposition": name})
