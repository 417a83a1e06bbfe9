"""The Tidy pages: merges, titles and memory to decide on, and past changes to undo."""

import secrets
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, Form
from starlette.responses import RedirectResponse, Response

from hermarium.errors import HermariumError
from hermarium.history import links
from hermarium.llm import has_model
from hermarium.tidy import review, titles
from hermarium.tidy.grouping import dismissals
from hermarium.tidy.memory import dream
from hermarium.tidy.merging.drafts import digested_before
from hermarium.tidy.naming import shown_title
from hermarium.tidy.revive import revive
from hermarium.tidy.work import Worker
from hermarium.vault import Vault
from hermarium.web.context import Caller
from hermarium.web.pages import render, templates

_NOTICES_KEPT = 50

templates.filters["shown_title"] = shown_title

Field = Annotated[str, Form()]
Fields = Annotated[list[str], Form(default_factory=list)]


class _Notice(NamedTuple):
    kind: str
    value: Any
    about: str = ""


class _Tidying:
    """What the pages keep between requests: the model's work, and how each action went."""

    def __init__(self, vault: Vault) -> None:
        self.worker, self.notices = Worker(vault), dict[str, _Notice]()

    def act(self, back: str, kind: str, action: Callable[[], object], about: str = "", **query: Any) -> Response:
        """Returns to the page either way, so that a reload never repeats the action."""
        try:
            notice = _Notice(kind, action())
        except (HermariumError, OSError) as error:
            notice = _Notice("failed", error, about)
        return self.tell(back, notice, **query)

    def tell(self, back: str, notice: _Notice, **query: Any) -> Response:
        name = secrets.token_hex(6)
        self.notices = dict([*self.notices.items(), (name, notice)][-_NOTICES_KEPT:])
        return RedirectResponse(links.with_query(back, notice=name, **query), 303)


async def _tidying(caller: Caller) -> _Tidying:
    caller.scope.require_owner()
    state = caller.request.app.state
    state.tidying = getattr(state, "tidying", None) or _Tidying(caller.vault)
    return state.tidying  # type: ignore[no-any-return]


Tidying = Annotated[_Tidying, Depends(_tidying)]
router = APIRouter(prefix="/tidy", include_in_schema=False, dependencies=[Depends(_tidying)])


def _page(caller: Caller, tidying: _Tidying, name: str, look: Callable[[], dict[str, Any]]) -> Response:
    # The job is noted before looking, so that a page without its banner has all of its answers.
    context: dict[str, Any] = {"job": tidying.worker.job, "failures": tidying.worker.failures}
    context |= {"notice": tidying.notices.get(caller.request.query_params.get("notice", ""))}
    context |= {"has_model": has_model(caller.vault.settings)}
    return render(caller.request, f"tidy/{name}.html", status=200, **context, **look())


@router.get("")
def merges(caller: Caller, tidying: Tidying) -> Response:
    return _page(caller, tidying, "merges", lambda: {"review": review.review(caller.vault)})


@router.get("/work")
def work(caller: Caller, tidying: Tidying) -> Response:
    return _page(caller, tidying, "layout", dict)


@router.post("/work/cancel")
def cancel(tidying: Tidying) -> Response:
    return tidying.act("/tidy", "cancelled", tidying.worker.cancel)


@router.post("/judge")
def judge(caller: Caller, tidying: Tidying) -> Response:
    return tidying.act("/tidy", "", lambda: tidying.worker.start("judge", review.judging(caller.vault)))


@router.post("/merge")
def merge(caller: Caller, tidying: Tidying, session: Fields, about: Field = "") -> Response:
    vault = caller.vault
    return tidying.act("/tidy", "merged", lambda: review.apply(vault, review.group_of(vault, session)), about)


@router.post("/dismiss")
def dismiss(caller: Caller, tidying: Tidying, member: Fields) -> Response:
    return tidying.act("/tidy", "dismissed", lambda: dismissals.dismiss(caller.vault, set(member)))


@router.post("/reconsider")
def reconsider(caller: Caller, tidying: Tidying, member: Fields) -> Response:
    return tidying.act("/tidy", "", lambda: dismissals.reconsider(caller.vault, set(member)))


@router.post("/digest")
def start_digest(caller: Caller, tidying: Tidying, session: Fields, about: Field = "") -> Response:
    def start() -> None:
        if steps := review.digesting(caller.vault, review.group_of(caller.vault, session)):
            tidying.worker.start("digest", steps)

    return tidying.act("/tidy/digest", "", start, about, of=",".join(session))


@router.get("/digest")
def digest(caller: Caller, tidying: Tidying, of: str = "") -> Response:
    def look() -> dict[str, Any]:
        group = review.group_of(caller.vault, of.split(","))
        return {"group": group, "draft": digested_before(caller.vault, group), "key": review.digest_key(group)}

    try:
        return _page(caller, tidying, "digest", look)
    except review.Stale as error:
        return tidying.tell("/tidy", _Notice("failed", error))


@router.post("/digest/apply")
def apply_digest(caller: Caller, tidying: Tidying, session: Fields, title: Field = "", text: Field = "") -> Response:
    """A failure keeps the owner's edits on the page."""
    vault, edited = caller.vault, (title.strip(), text.replace("\r\n", "\n").strip())
    try:
        merged = review.apply(vault, review.group_of(vault, session), edited)
    except (HermariumError, OSError) as error:
        notice = _Notice("failed", error, title)
        return _page(caller, tidying, "digest", lambda: {"edited": edited, "keys": session, "refusal": notice})
    return tidying.tell("/tidy", _Notice("merged", merged))


@router.get("/titles")
def suggested_titles(caller: Caller, tidying: Tidying) -> Response:
    return _page(caller, tidying, "titles", lambda: {"suggested": review.suggested_titles(caller.vault)})


@router.post("/titles/suggest")
def suggest_titles(caller: Caller, tidying: Tidying) -> Response:
    return tidying.act("/tidy/titles", "", lambda: tidying.worker.start("titles", review.titling(caller.vault)))


@router.post("/titles")
def rename(caller: Caller, tidying: Tidying, session: Fields, title: Fields) -> Response:
    wanted = dict(zip(session, title, strict=False))
    return tidying.act("/tidy/titles", "renamed", lambda: titles.rename_as(caller.vault, wanted))


@router.get("/memory")
def memory(caller: Caller, tidying: Tidying) -> Response:
    def look() -> dict[str, Any]:
        memories = dream.memories(caller.vault) if has_model(caller.vault.settings) else []
        return {"dreams": [(each.profile.bot, each.dream()) for each in memories]}

    return _page(caller, tidying, "memory", look)


@router.post("/memory/read")
def read(caller: Caller, tidying: Tidying, bot: Field = "") -> Response:
    return tidying.act("/tidy/memory", "", lambda: tidying.worker.start("memory", review.dreaming(caller.vault, bot)))


@router.post("/memory")
def write_memory(caller: Caller, tidying: Tidying, bot: Field = "", key: Field = "") -> Response:
    return tidying.act("/tidy/memory", "written", lambda: review.write_memory(caller.vault, bot, key))


@router.post("/revive")
def put_back(caller: Caller, tidying: Tidying, bot: Field = "", session: Field = "") -> Response:
    return tidying.act("/tidy/changes", "revived", lambda: revive(caller.vault, session, bot, apply=True), session)


@router.get("/changes")
def changes(caller: Caller, tidying: Tidying) -> Response:
    return _page(caller, tidying, "changes", lambda: {"past": review.past_changes(caller.vault)})


@router.post("/changes/{change}/undo")
def undo(caller: Caller, tidying: Tidying, change: str) -> Response:
    return tidying.act("/tidy/changes", "undone", lambda: review.undo(caller.vault, change))
