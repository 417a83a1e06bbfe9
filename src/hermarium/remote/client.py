"""Talks to another Hermarium's capture API."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from urllib.parse import urlencode

import httpx2
import msgspec

from hermarium.addresses import server_address
from hermarium.codec import dumps, json_object, loads
from hermarium.errors import HermariumError
from hermarium.remote.protocol import PATH, Delivery, Introduced, Introduction, ServerState

_NOT_A_TOKEN = (
    "The token is wrong or was revoked. Make another there with `hermarium token create NAME --push`, "
    "and give it with --token-stdin."
)


class Outage(HermariumError):
    """The server may well answer later."""


class Refusal(HermariumError):
    """The server won't take what this request holds."""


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

    def deliver(self, delivery: Delivery) -> None:
        self._ask("POST", "", dumps(delivery).encode(), dict)

    def introduce(self, introduction: Introduction) -> ServerState:
        return self._ask("POST", "/bots", dumps(introduction).encode(), ServerState)

    def lost_blobs(self) -> list[str]:
        return self._ask("GET", "/blobs", None, list[str])

    def bots(self) -> list[Introduced]:
        return self._ask("GET", "/bots", None, list[Introduced])

    def deliveries(self, key: str, after: str) -> list[Delivery]:
        return self._ask("GET", f"/records?{urlencode({'key': key, 'after': after})}", None, list[Delivery])

    def download(self, sha256: str) -> Iterator[bytes]:
        with self._request("GET", f"/blobs/{sha256}", None) as response:
            yield from response.iter_bytes()

    def _ask[T](self, method: str, path: str, content: bytes | Iterable[bytes] | None, kind: type[T]) -> T:
        with self._request(method, path, content) as response:
            try:
                return msgspec.convert(loads(response.read()), kind)
            except ValueError:
                raise HermariumError(f"{self.url} is not a Hermarium server.") from None

    @contextmanager
    def _request(self, method: str, path: str, content: bytes | Iterable[bytes] | None) -> Iterator[httpx2.Response]:
        try:
            with self._client.stream(method, f"{self.url}{PATH}{path}", content=content) as response:
                if not response.is_success:
                    raise self._failure(response)
                yield response
        except httpx2.TransportError as error:
            raise Outage(f"{self.url} doesn't answer: {error}") from None

    def _failure(self, response: httpx2.Response) -> HermariumError:
        status = response.status_code
        cause = _NOT_A_TOKEN if status == 401 else json_object(response.read()).get("error") or response.reason_phrase
        kind = Outage if status >= 500 or status == 429 else Refusal if status in (400, 404, 413) else HermariumError
        return kind(f"{self.url} answered {status}: {cause}")

    def close(self) -> None:
        self._client.close()
