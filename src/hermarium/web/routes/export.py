"""Exports as downloads."""

import tempfile
from collections.abc import Iterator
from typing import IO, Annotated

from fastapi import APIRouter, Query
from starlette.responses import Response, StreamingResponse

from hermarium.errors import HermariumError
from hermarium.history.datasets import write_jsonl
from hermarium.history.export import Format, filter_of, select_history, write_bundle
from hermarium.history.transcripts import file_name, markdown_tree, write_zip
from hermarium.model import Lane
from hermarium.vault.storage.blobs import PIECE
from hermarium.web.context import Caller
from hermarium.web.downloads import INERT, disposition
from hermarium.web.pages import reader_in
from hermarium.web.parameters import OptionalDay
from hermarium.web.sharing import write_page

router = APIRouter()

_TYPES = {
    "bundle": "application/json",
    "markdown": "application/zip",
    "html": "text/html",
    "jsonl": "application/jsonl",
}


@router.get(
    "/api/bots/{bot}/export",
    response_class=Response,
    responses={200: {"content": {kind: {} for kind in _TYPES.values()}}},
)
def export(
    caller: Caller,
    bot: str,
    form: Annotated[Format, Query(alias="format")] = "bundle",
    day: OptionalDay = None,
    session: str | None = None,
    lane: Lane | None = None,
    channel: str | None = None,
    chat: str | None = None,
) -> Response:
    """As the `export` command. Markdown comes as a zip."""
    with caller.read() as view:
        selection = select_history(view, bot, day, session, filter_of(lane, channel, chat))
        headers = {"Content-Disposition": disposition(file_name(selection, form)), "Content-Security-Policy": INERT}
        # Made whole first, so that a slow download holds no transaction and a failure is no truncated file.
        draft = tempfile.TemporaryFile(dir=caller.vault.folder)  # noqa: SIM115
        if form == "bundle":
            write_bundle(view, selection, draft)
        elif form == "jsonl":
            write_jsonl(view, selection, draft)
        elif form == "html":
            write_page(view, selection, reader_in(caller.request), draft)
        else:
            write_zip(markdown_tree(view, selection, _refuse), draft)
    return StreamingResponse(_drained(draft), 200, headers | {"Content-Length": str(draft.tell())}, _TYPES[form])


def _refuse(problem: str) -> None:
    raise HermariumError(f"{problem} The `export` command writes all the rest.")


def _drained(draft: IO[bytes]) -> Iterator[bytes]:
    with draft:
        draft.seek(0)
        yield from iter(lambda: draft.read(PIECE), b"")
