"""A Television dashboard's theme and token, for the owner alone."""

from fastapi import APIRouter
from starlette.responses import Response

from hermarium.errors import NotFound
from hermarium.trace import television
from hermarium.web.context import Caller
from hermarium.web.downloads import INERT
from hermarium.web.responses import Json

router = APIRouter(include_in_schema=False)


@router.get("/token")
def token(caller: Caller) -> Json:
    return Json({"token": television.token(caller.scope), "url": television.share_link(caller.scope)})


@router.get("/canonical.css")
def stylesheet(caller: Caller) -> Response:
    """Empty while Television is down, so that the page keeps its own theme."""
    found = next(filter(None, (television.asset(caller.scope, path) for path in television.STYLESHEETS)), None)
    return Response(found.content if found else b"", media_type="text/css")


@router.get("/themes/{path:path}")
@router.get("/theme/{path:path}")
@router.get("/canonical/{path:path}")
def asset(caller: Caller, path: str) -> Response:
    """What the stylesheet refers to."""
    if (found := television.asset(caller.scope, caller.request.scope["path"].removeprefix("/"))) is None:
        raise NotFound(f"Television has no {path!r}.")
    return Response(found.content, headers={"Content-Type": found.media_type, "Content-Security-Policy": INERT})
