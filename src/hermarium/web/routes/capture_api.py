"""Where other machines and gateways send history."""

from collections.abc import Iterator

from anyio.from_thread import run as on_event_loop
from fastapi import APIRouter, Request
from starlette.requests import ClientDisconnect
from starlette.responses import Response, StreamingResponse

from hermarium.errors import BadRequest
from hermarium.remote import bodies, fetch, introduction, receive
from hermarium.remote.protocol import (
    LARGEST_BLOB,
    LARGEST_BODY,
    PATH,
    Delivery,
    Hashes,
    Introduced,
    Introduction,
    Receipt,
    ServerState,
)
from hermarium.vault.writing.intake import lost_blobs, not_uploaded
from hermarium.vault.writing.senders import senders_of
from hermarium.web.context import Caller
from hermarium.web.responses import Json, answers, json_content

router = APIRouter(prefix=PATH)
_BYTES = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.get("", responses=answers(ServerState))
def server_state(caller: Caller) -> Json:
    """The cursor that each of this machine's bots last delivered."""
    return Json(introduction.server_state(caller.vault, caller.scope))


@router.post("", responses=answers(Receipt), openapi_extra={"requestBody": json_content(Delivery)})
def deliver(caller: Caller) -> Json:
    """Write one bot's records or live events, all or not at all. At most 64 MiB and 100,000 records."""
    caller.scope.require_writer()
    delivery = bodies.parse(b"".join(_body(caller.request, LARGEST_BODY)), Delivery)
    return Json(receive.receive(caller.vault, caller.scope, delivery))


@router.post("/blobs", responses=answers(list[str]), openapi_extra={"requestBody": json_content(Hashes)})
def lacking(caller: Caller) -> Json:
    """Which of these SHA-256 hashes this token has yet to upload."""
    caller.scope.require_writer()
    hashes = bodies.parse(b"".join(_body(caller.request, LARGEST_BODY)), Hashes)
    return Json(not_uploaded(caller.vault, caller.scope, hashes))


@router.put("/blobs/{sha256}", openapi_extra={"requestBody": _BYTES})
def upload(caller: Caller, sha256: str) -> Json:
    """A file's bytes, refused unless they have this hash. At most 4 GiB."""
    return Json(receive.receive_blob(caller.vault, caller.scope, sha256, _body(caller.request, LARGEST_BLOB))._asdict())


@router.get("/blobs", responses=answers(list[str]))
def lost(caller: Caller) -> Json:
    """The hashes of this machine's files whose bytes the server has lost."""
    return Json(lost_blobs(caller.vault, {each.bot_id for each in senders_of(caller.vault, caller.scope)}))


@router.post("/bots", responses=answers(ServerState), openapi_extra={"requestBody": json_content(Introduction)})
def introduce(caller: Caller) -> Json:
    """Have a machine's bots recognised by their sessions, or else added."""
    caller.scope.require_writer()
    introduced = bodies.parse(b"".join(_body(caller.request, LARGEST_BODY)), Introduction)
    return Json(introduction.introduce(caller.vault, caller.scope, introduced))


@router.get("/bots", responses=answers(list[Introduced]))
def bots_to_fetch(caller: Caller) -> Json:
    """Every bot, for the owner's `fetch`."""
    with caller.read() as view:
        return Json(fetch.offered_bots(view))


@router.get("/records", responses=answers(list[Delivery]))
def records_to_fetch(caller: Caller, key: str, after: str = "") -> Json:
    """A bot's records after a cursor, for the owner's `fetch`. The last delivery has the next cursor."""
    with caller.read() as view:
        return Json(fetch.offered_records(view, key, after))


@router.get("/blobs/{sha256}", response_class=Response, responses={200: _BYTES})
def blob_to_fetch(caller: Caller, sha256: str) -> Response:
    """A file's bytes, for the owner's `fetch`."""
    caller.scope.require_owner()
    return StreamingResponse(caller.vault.blobs.read(sha256), media_type="application/octet-stream")


def _body(request: Request, limit: int) -> Iterator[bytes]:
    """As it arrives, for a route that runs in a thread. A stated length past the limit is refused unread."""
    bodies.check_size(int(request.headers.get("content-length") or 0), limit)
    stream, size = request.stream(), 0

    async def next_piece() -> bytes | None:
        return await anext(stream, None)

    try:
        while (piece := on_event_loop(next_piece)) is not None:
            bodies.check_size(size := size + len(piece), limit)
            yield piece
    except ClientDisconnect:
        raise BadRequest("The body ended early.") from None
