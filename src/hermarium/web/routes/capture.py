"""Installs the capture plugin in one step, and lets a bot's pages say how capture stands."""

from fastapi import APIRouter
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from hermarium.history import links
from hermarium.trace import capture
from hermarium.vault.queries.bots import StoredBot
from hermarium.web.context import Caller
from hermarium.web.pages import templates
from hermarium.web.responses import Json, answers

router = APIRouter()


@router.get("/api/capture", responses=answers(list[capture.CaptureStatus]))
def statuses(caller: Caller, bot: str | None = None) -> Json:
    return Json(capture.capture_statuses(caller.vault, caller.scope, bot))


@router.post("/apps/bots/{bot}/capture", include_in_schema=False)
def install(caller: Caller, bot: str) -> Response:
    [found] = capture.capturable_bots(caller.vault, caller.scope, bot)
    capture.install(caller.vault, caller.scope, found)
    return RedirectResponse(links.bot_page(found.id), 303)


@router.post("/apps/bots/{bot}/capture/off", include_in_schema=False)
def uninstall(caller: Caller, bot: str) -> Response:
    [found] = capture.capturable_bots(caller.vault, caller.scope, bot)
    capture.uninstall(caller.vault, caller.scope, found)
    return RedirectResponse(links.bot_page(found.id), 303)


def _status_of(request: Request, bot: StoredBot) -> capture.CaptureStatus | None:
    vault = request.app.state.vault
    request.state.scope.require_owner()
    return capture.status_of(vault, bot) if capture.is_capturable(vault, bot) else None


templates.globals["capture_status"] = _status_of
