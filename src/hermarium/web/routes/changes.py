"""What an open page asks for every second, to know when to refresh.

Pages poll: a stream would hold one of a browser's six connections for each tab, and outlive a revoked token.
"""

from fastapi import APIRouter
from msgspec import Struct

from hermarium.redact import mask
from hermarium.vault.queries.bots import last_change
from hermarium.web.bot_pages import import_progress
from hermarium.web.context import Caller
from hermarium.web.responses import Json, answers

router = APIRouter()


class Changes(Struct):
    change: int  # Rises when anything that the caller may see changes.
    progress: tuple[int, int] | None = None  # Rows imported and to import. It covers all bots, so it is the owner's.
    failure: str | None = None


@router.get("/api/changes", responses=answers(Changes))
def changes(caller: Caller) -> Json:
    with caller.read() as view:
        now = Changes(last_change(view))
    if caller.scope.owner and (follower := caller.follower):
        now.progress, now.failure = import_progress(caller), follower.failure and mask(follower.failure)
    return Json(now)
