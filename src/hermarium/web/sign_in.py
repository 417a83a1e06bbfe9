"""Signs a caller in: a program by its bearer token, and a browser by a link, a code or its cookie."""

import hashlib
from urllib.parse import quote, unquote, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from hermarium.ops.sign_in import Codes, Identity, authenticate, sign_in_device, token_in
from hermarium.vault import Vault
from hermarium.web.errors import error_response, wants_page
from hermarium.web.pages import render

_COOKIE_LIFE = 400 * 86_400  # The longest that browsers allow.
_REFUSED = "hermarium-refused"  # A cookie that carries a failure over the redirect which clears the address.
_ADVICE = "Open the link that `hermarium serve` printed, or send a token as `Authorization: Bearer`."
_UNKNOWN_TOKEN = "This token is wrong, or has been revoked. `hermarium token create` on the server makes a new one."


class SignIn:
    def __init__(self, vault: Vault) -> None:
        self._vault, self._public, self.codes = vault, urlsplit(vault.settings.public_url or ""), Codes()
        # Browsers share cookies between ports, so two vaults on one machine need two names.
        self._cookie = f"hermarium-{hashlib.sha256(vault.machine.encode()).hexdigest()[:8]}"

    def admit(self, request: Request) -> Response | None:
        """Sets `request.state.identity` and `scope`. A response is given in place of the route's."""
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        by_header = scheme.lower() == "bearer"
        secret = bearer.strip() if by_header else unquote(request.cookies.get(self._cookie, ""))
        identity = authenticate(self._vault, secret) if secret else None
        request.state.identity, request.state.scope = identity, identity and identity.scope
        if request.method == "GET" and request.query_params.keys() & {"token", "code"}:
            return self._follow_link(request, None if by_header else identity)
        if identity is None:
            return self._refuse(request, _UNKNOWN_TOKEN if by_header else _ADVICE)
        if identity.scope.pusher and not request.scope["path"].startswith("/api/bots/history"):
            return error_response(request, 403, "This token may push, but not read.")
        if (
            not (by_header or identity.device) and request.method == "GET"
        ):  # The cookie of 0.1.0 holds the token itself.
            return self.remember(request, identity.token_hash, _without_credentials(request))
        return None

    def remember(self, request: Request, token_hash: str, response: Response) -> Response:
        secret = sign_in_device(self._vault, token_hash, request.headers.get("user-agent", ""))
        behind_tls = self._public.scheme == "https" and self._public.hostname == request.url.hostname
        response.set_cookie(self._cookie, secret, _COOKIE_LIFE, secure=behind_tls, httponly=True, samesite="lax")
        return response

    def forget(self, response: Response) -> Response:
        response.delete_cookie(self._cookie)
        return response

    def _follow_link(self, request: Request, current: Identity | None) -> Response:
        """The credential leaves the address either way, since history and logs would keep it."""
        token, code = (request.query_params.get(name) for name in ("token", "code"))
        linked = authenticate(self._vault, token_in(token)) if token else self.codes.redeem(self._vault, code or "")
        onward = _without_credentials(request)
        if linked is None:
            if not wants_page(request):
                return self._refuse(request, _UNKNOWN_TOKEN)
            onward.set_cookie(_REFUSED, "token" if token is not None else "code", 10, httponly=True, samesite="lax")
            return onward
        if linked.scope.pusher:
            return error_response(request, 403, "This token may push, but not read.")
        if current and current.device and current.token_hash == linked.token_hash:
            return onward
        if current and not linked.scope.owner and current.token_hash != linked.token_hash:
            asked = {"code": self.codes.issue(linked), "onward": onward.headers["location"]}
            return render(request, "sign_in/switch.html", linked=linked, asked=asked)
        return self.remember(request, linked.token_hash, onward)

    @staticmethod
    def _refuse(request: Request, message: str) -> Response:
        if wants_page(request):
            query = [(name, value) for name, value in request.query_params.multi_items() if name != "token"]
            response: Response = render(
                request, "sign_in/form.html", status=401, query=query, refused=request.cookies.get(_REFUSED)
            )
            response.delete_cookie(_REFUSED)
        else:
            response = error_response(request, 401, message)
        response.headers["WWW-Authenticate"] = "Bearer"
        return response


def _without_credentials(request: Request) -> Response:
    rest = request.url.remove_query_params(["token", "code"]).query
    return RedirectResponse(f"/{quote(request.scope['path'].lstrip('/'))}{'?' * bool(rest)}{rest}", 303)
