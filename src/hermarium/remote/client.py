"""Talks to another Hermarium's capture API."""

from collections.abc import Iterable
from typing import TypeVar

import httpx2
import msgspec

from hermarium.addresses import server_address
from hermarium.codec import dumps, json_object
from hermarium.errors import HermariumError
from hermarium.remote.protocol import PATH, ServerState

T = TypeVar("T")


class Outage(HermariumError):
    """The server may well answer later."""


class Server:
    def __init__(self, url: str, token: str) -> None:
        self.url = server_address(url)
        if not (token.isascii() and token.isprintable()):
            raise HermariumError("That is not a token: it has characters that no token has.")
        self._client = httpx2.Client(
            headers={"Authorization": f"Bearer {token}"},
            timeout=httpx2.Timeout(300, connect=10),
            trust_env=self.url.startswith("https:"),  # Plain HTTP is loopback, and must not go through a proxy.
        )

    def server_state(self) -> ServerState:
        return self._ask("GET", "", None, ServerState)

    def lacking(self, hashes: Iterable[str]) -> list[str]:
        return self._ask("POST", "/blobs", dumps(sorted(hashes)).encode(), list[str])

    def upload(self, sha256: str, content: Iterable[bytes]) -> None:
        self._ask("PUT", f"/blobs/{sha256}", content, dict)

    def deliver(self, body: bytes) -> None:
        self._ask("POST", "", body, dict)

    def _ask(self, method: str, path: str, content: bytes | Iterable[bytes] | None, kind: type[T]) -> T:
        try:
            response = self._client.request(method, f"{self.url}{PATH}{path}", content=content)
        except httpx2.TransportError as error:
            raise Outage(f"{self.url} doesn't answer: {error}") from None
        if not response.is_success:
            cause = json_object(response.content).get("error") or response.reason_phrase
            failure = Outage if response.is_server_error or response.status_code == 429 else HermariumError
            raise failure(f"{self.url} answered {response.status_code}: {cause}")
        try:
            return msgspec.json.decode(response.content, type=kind)
        except ValueError:
            raise HermariumError(f"{self.url} is not a Hermarium server.") from None

    def close(self) -> None:
        self._client.close()
