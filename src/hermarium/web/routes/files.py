"""The file explorer, and files' bytes."""

import re
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from starlette.responses import Response, StreamingResponse

from hermarium.errors import NotFound
from hermarium.history import files
from hermarium.history.bots import bot_row_id
from hermarium.model import Direction
from hermarium.web.bot_pages import bot_page
from hermarium.web.context import Caller
from hermarium.web.downloads import INERT, disposition
from hermarium.web.parameters import PageNumber

router = APIRouter()

_DIRECTIONS: dict[str, Direction] = {"input": "inbound", "output": "outbound"}
_RANGE = re.compile(r"bytes=([0-9]{1,18})-([0-9]{0,18})|bytes=-([0-9]{1,18})")
# A sandbox would stop the browser's own viewers. These types hold no script that runs in our origin.
_VIEWABLE = (
    "default-src 'none'; img-src 'self'; media-src 'self'; object-src 'self'; style-src 'unsafe-inline'; "
    "frame-ancestors 'self'"
)


@router.get("/apps/bots/{bot}/history/files", include_in_schema=False)
def explorer(
    caller: Caller,
    bot: str,
    side: Literal["input", "output", ""] = "",
    q: str = "",
    file: str = "",
    page: PageNumber | None = None,
    from_chat: bool = False,
) -> Response:
    with bot_page(caller, bot) as shown:
        view, row_id = shown.view, shown.bot.row_id
        selected = files.find_file(view, file, row_id) if file else None
        return shown.render(
            "history/files.html",
            listing=files.file_page(view, row_id, _DIRECTIONS.get(side), q.strip(), page, selected),
            selected=selected,
            text=selected and files.text_preview(view, selected),
            side=side,
            q=q,
            from_chat=from_chat,
        )


@router.get("/api/bots/files/{file_id}", response_class=Response, responses={200: {"content": {"*/*": {}}}, 206: {}})
def file_bytes(
    caller: Caller, file_id: str, bot: Annotated[str | None, Query(alias="botId")] = None, download: bool = False
) -> Response:
    """Answers `Range`. HTML and SVG are sent as plain text."""
    with caller.read() as view:
        file = files.find_file(view, file_id, bot_row_id(view, bot))
    if not file.sha256:
        raise NotFound(f"The bytes of {file.name!r} were not kept: {file.missing}.")
    size, kind = file.size or 0, files.kind_of(file)
    headers = {
        "Accept-Ranges": "bytes",
        "ETag": f'"{file.sha256}"',
        "Content-Disposition": disposition(file.name, download=download or kind == "other"),
        "Content-Security-Policy": INERT if kind in ("text", "other") else _VIEWABLE,
    }
    asked = caller.request.headers
    span = _span(asked.get("range", ""), size) if asked.get("if-range") in (None, headers["ETag"]) else None
    start, end = span or (0, size)
    if span and start >= size:
        return Response(status_code=416, headers={"Content-Range": f"bytes */{size}"})
    headers["Content-Length"] = str(end - start)
    if span:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    content = caller.vault.blobs.read(file.sha256, start, end) if size else iter(())
    served = {"other": "application/octet-stream"}.get(kind, file.media_type)
    if kind == "text":
        served = f"text/plain; charset={files.charset_of(caller.vault, file)}"
    return StreamingResponse(content, 206 if span else 200, headers, served)


def _span(header: str, size: int) -> tuple[int, int] | None:
    """A header that isn't one sound range is ignored, as HTTP allows."""
    found = _RANGE.fullmatch(header)
    if not found or (found[2] and int(found[2]) < int(found[1])):
        return None
    if found[3]:
        return max(size - int(found[3]), 0), size
    return int(found[1]), min(int(found[2]) + 1, size) if found[2] else size
