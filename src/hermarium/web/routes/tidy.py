"""The Tidy page: proposals to apply or dismiss, and past changes to undo."""

from collections.abc import Sequence

from fastapi import APIRouter, Depends
from starlette.responses import RedirectResponse, Response

from hermarium.tidy.merging import review
from hermarium.tidy.naming import shown_title
from hermarium.web.context import Caller
from hermarium.web.pages import render


async def _owner_only(caller: Caller) -> None:
    caller.scope.require_owner()


router = APIRouter(prefix="/tidy", include_in_schema=False, dependencies=[Depends(_owner_only)])


@router.get("")
def page(caller: Caller, merged: str | None = None) -> Response:
    return _page(caller, merged=merged)


@router.post("/judge")
def judge(caller: Caller) -> Response:
    review.judge_some(caller.vault)
    return RedirectResponse("/tidy", 303)


@router.post("/proposals/{key}/apply")
def apply(caller: Caller, key: str) -> Response:
    return RedirectResponse(f"/tidy?merged={review.apply(caller.vault, key).merged}", 303)


@router.post("/proposals/{key}/dismiss")
def dismiss(caller: Caller, key: str) -> Response:
    review.dismiss(caller.vault, key)
    return RedirectResponse("/tidy", 303)


@router.post("/changes/{change}/undo")
def undo(caller: Caller, change: str) -> Response:
    notes = review.undo(caller.vault, change).notes
    return _page(caller, notes=notes) if notes else RedirectResponse("/tidy", 303)


def _page(caller: Caller, merged: str | None = None, notes: Sequence[str] = ()) -> Response:
    context = {"review": review.review(caller.vault), "just_merged": merged, "notes": notes, "title_of": shown_title}
    return render(caller.request, "tidy/page.html", status=200, **context)
