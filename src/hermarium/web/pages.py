"""Renders templates for the caller: in their language, and with transcripts escaped."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse

from hermarium.codec import plain
from hermarium.history import links
from hermarium.history.files import kind_of
from hermarium.history.overview import is_picture
from hermarium.redact import mask
from hermarium.web.formats import FILTERS
from hermarium.web.language import Reader, reader, reader_of, translate, translate_counted
from hermarium.web.markup import as_typed, gist, markdown, marked, unfolded
from hermarium.web.missing_files import why_missing

templates = Environment(
    loader=PackageLoader("hermarium.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    extensions=["jinja2.ext.i18n"],
)
templates.install_gettext_callables(translate, translate_counted, newstyle=True)  # type: ignore[attr-defined]
templates.policies["ext.i18n.trimmed"] = True
templates.filters.update(FILTERS, markdown=markdown, marked=marked, kind=kind_of)
templates.filters.update(as_typed=as_typed, gist=gist, unfolded=unfolded, masked=mask, why_missing=why_missing)
templates.tests["picture"] = is_picture
templates.globals["links"] = links


def warm_up() -> None:
    """Load what each of history's pages needs on its first visit, so that nobody waits for it."""
    for name in templates.list_templates(filter_func=lambda name: name.startswith("history/")):
        templates.get_template(name)
    markdown("```python\npass\n```")


@contextmanager
def speaking_to(who: Reader) -> Iterator[None]:
    token = reader.set(who)
    try:
        yield
    finally:
        reader.reset(token)


def render_for(who: Reader, template: str, /, **context: Any) -> str:
    with speaking_to(who):
        return plain(templates.get_template(template).render(context, language=who.language))


def reader_in(request: Request) -> Reader:
    zone = request.app.state.vault.settings.zone if getattr(request.state, "scope", None) else UTC
    return reader_of(request.headers.get("accept-language", ""), zone)


def render(request: Request, template: str, /, *, status: int = 200, **context: Any) -> HTMLResponse:
    """Besides `context`, a template has `request`, `links`, `signed_in` and `owner`."""
    scope = getattr(request.state, "scope", None)
    caller = {"request": request, "signed_in": bool(scope and not scope.pusher), "owner": bool(scope and scope.owner)}
    return HTMLResponse(render_for(reader_in(request), template, **caller, **context), status)
