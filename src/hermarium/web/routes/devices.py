"""Signing out, ending another browser's access, and changing the owner's token."""

from fastapi import APIRouter
from starlette.responses import RedirectResponse, Response

from hermarium.errors import Forbidden
from hermarium.ops.sign_in import devices_seen_by, end_device
from hermarium.ops.tokens import change_owner_token
from hermarium.vault.owner.tokens import hashed
from hermarium.web.context import Caller
from hermarium.web.pages import render
from hermarium.web.sign_in import SignIn

router = APIRouter(include_in_schema=False)


def _sign_in(caller: Caller) -> SignIn:
    sign_in: SignIn = caller.request.app.state.sign_in
    return sign_in


@router.get("/devices")
def devices(caller: Caller) -> Response:
    listed = devices_seen_by(caller.vault, caller.request.state.identity)
    return render(caller.request, "sign_in/devices.html", devices=listed)


@router.post("/devices/end")
def end(caller: Caller, name: str = "") -> Response:
    identity, response = caller.request.state.identity, RedirectResponse("/devices", 303)
    end_device(caller.vault, identity, name)
    return _sign_in(caller).forget(response) if name == identity.device else response


@router.post("/devices/switch")
def switch(caller: Caller, code: str = "", onward: str = "/") -> Response:
    """Become the reader whose link was opened, now that this browser's user has agreed."""
    current, sign_in = caller.request.state.identity, _sign_in(caller)
    if (linked := sign_in.codes.redeem(caller.vault, code)) is None:
        raise Forbidden("That took too long. Open the link again.")
    if current.device:
        end_device(caller.vault, current, current.device)
    own_page = "/" + onward.lstrip("/\\")
    return sign_in.remember(caller.request, linked.token_hash, RedirectResponse(own_page, 303))


@router.post("/devices/new-token")
def new_token(caller: Caller) -> Response:
    caller.scope.require_owner()
    token = change_owner_token(caller.vault)
    return _sign_in(caller).remember(
        caller.request, hashed(token), render(caller.request, "sign_in/new_token.html", token=token)
    )
