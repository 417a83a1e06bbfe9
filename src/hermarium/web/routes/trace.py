"""The trace pages. Whatever a page loads on demand is a page too, so that it works without scripts."""

import json
from typing import Annotated, Any, Literal
from urllib.parse import quote

from fastapi import APIRouter, Query
from starlette.responses import RedirectResponse, Response

from hermarium.errors import NotFound
from hermarium.history import links
from hermarium.trace import television
from hermarium.trace.calls import bands, call_detail, entries_between, tool_runs
from hermarium.trace.findings import findings_of
from hermarium.trace.outline import Step
from hermarium.trace.report import LISTED, opening_of
from hermarium.trace.session import Trace
from hermarium.vault import View
from hermarium.vault.queries.bots import all_bots
from hermarium.vault.queries.traces import session_choices
from hermarium.web.bot_pages import BotPage, bot_page
from hermarium.web.context import Caller
from hermarium.web.context_chart import context_chart
from hermarium.web.pages import render, templates

ENTRIES_A_PAGE = 100

Number = Annotated[int | None, Query(ge=1)]
Part = Literal["system", "schemas", "replayed", "entry", "tool", "payload"]

router = APIRouter(include_in_schema=False)


@router.get("/trace")
def sessions(caller: Caller, q: str | None = None) -> Response:
    with caller.read() as view:
        sidebar = _sidebar(view, q or "")
    if sidebar["sessions"] and q is None:
        latest = sidebar["sessions"][0]
        return RedirectResponse(links.trace_page(latest.bot, latest.id), 307)
    return render(caller.request, "trace/sessions.html", session=None, television=False, **sidebar)


@router.get("/apps/bots/{bot}/trace/{session_id:path}")
def trace_page(
    caller: Caller,
    bot: str,
    session_id: str,
    call: Number = None,
    turn: Number = None,
    message: str | None = None,
    view: Literal["calls", "cost"] = "calls",
    part: Part | None = None,
    index: Number = None,
) -> Response:
    with bot_page(caller, bot) as page:
        trace = Trace(page.view, session_id, bot)
        if view == "cost":
            findings = findings_of(trace)
            return _render(page, trace, "trace/cost.html", findings=findings, chart=context_chart(findings))
        step = trace.step(call) if call else trace.step_behind(message) if message else None
        turn = step.turn if step else turn or min(len(trace.turns), 1)
        step = step or next(iter(trace.turn(turn).steps if turn else ()), None)
        if step and part:
            shown = {"part": part, "index": index or 1, "step": step, "shown": _part(trace, step, part, index or 1)}
            return render(caller.request, "trace/part.html", **_addresses(trace), **shown)
        detail = step and call_detail(trace, step)
        compacted = step and trace.is_compacted(step)
        return _render(
            page,
            trace,
            "trace/call.html",
            turn=turn,
            opening=opening_of(trace, trace.turn(turn)) if turn else None,
            call=detail,
            replayed=_part(trace, step, "replayed", 1) if step and compacted else None,
        )


def _part(trace: Trace, step: Step, part: Part, index: int) -> Any:
    match part:
        case "system":
            return trace.system(step)
        case "schemas":
            return trace.schemas(step)
        case "entry":
            return entries_between(trace, step, index, index)
        case "payload":
            return trace.contents.request(step)
        case "replayed":
            count = len(bands(trace, step)[0])
            return entries_between(trace, step, index, min(index + ENTRIES_A_PAGE - 1, count)), count
    reply = trace.contents.reply(step)
    if index > len(runs := tool_runs(trace, step, reply.tool_calls if reply else [])):
        raise NotFound(f"Call {step.number} has no tool {index}.")
    return runs[index - 1]


def _addresses(trace: Trace) -> dict[str, Any]:
    session = trace.session
    api = f"/api/trace/{quote(session.id, safe='')}/calls"
    return {"trace": trace, "session": session, "here": links.trace_page(session.bot, session.id), "api": api}


def _render(page: BotPage, trace: Trace, template: str, **context: Any) -> Response:
    themed = page.caller.scope.owner and television.is_configured()
    return page.render(template, **_addresses(trace), **_sidebar(page.view, ""), television=themed, **context)


def _sidebar(view: View, query: str) -> dict[str, Any]:
    names = {bot.id: bot.name for bot in all_bots(view)}
    return {"sessions": session_choices(view, query, LISTED), "query": query, "names": names}


def _indented_json(value: Any) -> str:
    """Of a value, or of its JSON."""
    return json.dumps(json.loads(value) if isinstance(value, str) else value, ensure_ascii=False, indent=2)


templates.filters["indented_json"] = _indented_json
