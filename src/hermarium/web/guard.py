"""Stands before every route: checks Host and Origin, signs the caller in, and sets the content policy."""

import ipaddress
import platform
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hermarium.vault import Vault, VaultError
from hermarium.web.errors import error_response
from hermarium.web.sign_in import SignIn

_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; form-action 'self'; "
    "frame-ancestors 'self'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    def __init__(self, app: ASGIApp, vault: Vault, sign_in: SignIn) -> None:
        self._app, self._signing_in = app, sign_in
        settings = vault.settings
        self._public = urlsplit(settings.public_url or "")
        self._listens_widely = settings.host not in ("127.0.0.1", "localhost", "::1")
        names = [platform.node(), f"{platform.node()}.local"] if self._listens_widely else []
        self._hosts = {name.lower() for name in ("localhost", "127.0.0.1", "::1", settings.host, *names)}
        self._hosts |= {self._public.hostname} if self._public.hostname else set()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)

        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        request = Request(scope)
        try:
            refusal = self._check_origin(request) or await self._sign_in(request)
        except VaultError as error:
            refusal = error_response(request, 503, str(error))
        return await (refusal or self._app)(scope, receive, send_with_policy)

    def _check_origin(self, request: Request) -> Response | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not self._is_ours(host):
            return error_response(request, 403, "This is not the server's address. Behind a proxy, set `public_url`.")
        ours = (f"http://{host}", f"https://{host}", f"{self._public.scheme}://{self._public.netloc}", None)
        writes = request.method not in ("GET", "HEAD")
        if origin not in ours or (writes and request.headers.get("sec-fetch-site") in ("cross-site", "same-site")):
            return error_response(request, 403, "Requests from other sites are refused.")
        return None

    def _is_ours(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            # Rebinding needs a name, so any address that reaches a wide listener is safe.
            return "@" not in host and (
                name in self._hosts or (self._listens_widely and bool(ipaddress.ip_address(name)))
            )
        except ValueError:
            return False

    async def _sign_in(self, request: Request) -> Response | None:
        path = request.scope["path"]
        if path == "/health" or path.startswith("/static/"):
            return None
        return await run_in_threadpool(self._signing_in.admit, request)
