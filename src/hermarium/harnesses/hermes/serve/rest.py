"""Signing in to `hermes serve`, and reading from it. Nothing here changes a conversation."""

import re
import threading
from collections.abc import Callable
from typing import Any
from urllib.parse import quote, urlencode

import httpx2
import msgspec
from msgspec import Struct

from hermarium.addresses import is_loopback, server_address
from hermarium.codec import json_object
from hermarium.errors import HermariumError, NotFound
from hermarium.harnesses.hermes.serve import SignedOut, Unreachable
from hermarium.harnesses.times import epoch

TELEGRAM = "telegram"
_PAGE = 500  # The most rows that one request gives.
_UNKNOWN = "Hermes has no such conversation. hermes_conversations lists the ids."
_SESSION_ID = re.compile(r"\w[\w.:@+-]{0,499}")


class Credential(Struct, kw_only=True, omit_defaults=True):
    """A token, or a password with the cookies that it last earned."""

    token: str = ""
    username: str = ""
    password: str = ""
    cookies: dict[str, str] = {}

    def secrets(self) -> list[str]:
        signed = [value.strip('"') for name, value in self.cookies.items() if not name.endswith("provider")]
        return [self.token, self.password, *signed]


class Status(Struct):
    auth_required: bool
    auth_providers: list[str] = []
    version: str = "unknown"
    gateway_busy: bool = False


class RemoteConversation(Struct, kw_only=True):
    id: str
    title: str | None
    channel: str
    chat: str | None  # Set where a gateway carries it to somebody's phone.
    last_at: float
    archived: bool = False
    size: int = 0  # About how many rows it has.

    @property
    def on_gateway(self) -> bool:
        return self.chat is not None or self.channel == TELEGRAM


class Server:
    """One profile of one server; with no `profile`, the one that it was started for. Safe to share between threads."""

    def __init__(self, url: str, credential: Credential, profile: str | None = None) -> None:
        self.url, self.credential, self.profile = server_address(url), credential, profile
        self.keep_cookies: Callable[[dict[str, str]], None] = lambda cookies: None
        self._signing_in = threading.Lock()
        self._client = httpx2.Client(
            timeout=httpx2.Timeout(15, connect=5),
            trust_env=not is_loopback(url),
            verify=self.url.startswith("https:"),  # Plain HTTP has no certificate, and loading the roots is slow.
        )

    def status(self) -> Status:
        try:
            return msgspec.json.decode(self._request("GET", "/api/status").content, type=Status)
        except ValueError:
            raise self._not_hermes() from None

    def gateway_busy(self) -> bool:
        """A profile has a gateway of its own, or shares the root's."""
        return self.status().gateway_busy or bool(self.profile and self._get("/api/status").get("gateway_busy"))

    def recent(self, limit: int, channel: str | None = None) -> list[RemoteConversation]:
        """Also proves that the profile exists, which the socket of 0.19 never checks."""
        wanted = {"source": channel} if channel else {"exclude_sources": "cron,subagent"}
        try:
            listed = self._get("/api/sessions", order="recent", limit=limit, **wanted)
        except NotFound:
            raise HermariumError(
                f"Hermes has no profile {self.profile!r}. Run `hermarium connect` with a --profile that it has."
            ) from None
        return [_conversation(record) for record in listed.get("sessions", [])]

    def conversation(self, session: str) -> RemoteConversation:
        """Under the id that it has now: a compression may have moved it to a new session."""
        record = self._get(_path_of(session))
        if "started_at" not in record:  # A name such as `stats` leads to another of the server's routes.
            raise NotFound(_UNKNOWN)
        if record.get("end_reason") == "compression":
            # `latest-descendant` would lead into subagents.
            record = self._get(_path_of(self._get(f"{_path_of(session)}/messages", limit=1)["session_id"]))
        return _conversation(record)

    def rows(self, session: str, skip: int = 0) -> tuple[str, list[dict[str, Any]]]:
        """The conversation's present id, and the rows in the model's context."""
        rows: list[dict[str, Any]] = []
        while True:
            page = self._get(f"{_path_of(session)}/messages", limit=_PAGE, offset=skip + len(rows))
            rows += page["messages"]
            if len(page["messages"]) < _PAGE:
                return page["session_id"], rows

    def socket_address(self) -> str:
        if self.credential.token:
            proof = {"token": self.credential.token}
        else:
            proof = {"ticket": self._signed("POST", "/api/auth/ws-ticket")["ticket"]}
        return f"ws{self.url.removeprefix('http')}/api/ws?{urlencode(proof)}"

    def close(self) -> None:
        self._client.close()

    def _get(self, path: str, **query: object) -> dict[str, Any]:
        return self._signed("GET", path, params=query | ({"profile": self.profile} if self.profile else {}))

    def _signed(self, method: str, path: str, **options: Any) -> dict[str, Any]:
        sent = self._headers()
        response = self._request(method, path, headers=sent, **options)
        if response.status_code == 401 and self.credential.password:
            with self._signing_in:
                if self._headers() == sent:  # Otherwise another thread has signed in meanwhile.
                    self._sign_in()
            response = self._request(method, path, headers=self._headers(), **options)
        if self.credential.password and response.cookies:
            self._renew(self.credential.cookies | dict(response.cookies))
        if response.status_code in (404, 405):
            raise NotFound(_UNKNOWN)
        return self._body(response)

    def _headers(self) -> dict[str, str]:
        if self.credential.token:
            return {"Authorization": f"Bearer {self.credential.token}"}
        return {"Cookie": "; ".join(f"{name}={value}" for name, value in self.credential.cookies.items())}

    def _sign_in(self) -> None:
        form = {"provider": "basic", "username": self.credential.username, "password": self.credential.password}
        response = self._request("POST", "/auth/password-login", json=form)
        self._body(response)
        self._renew(dict(response.cookies))

    def _renew(self, cookies: dict[str, str]) -> None:
        self.credential.cookies = cookies
        self.keep_cookies(cookies)

    def _request(self, method: str, path: str, **options: Any) -> httpx2.Response:
        try:
            return self._client.request(method, self.url + path, **options)
        except httpx2.RequestError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise HermariumError(f"The certificate of {self.url} is not trusted on this machine.") from None
            raise Unreachable(f"{self.url} doesn't answer. Check that `hermes serve` and any tunnel are up.") from None

    def _body(self, response: httpx2.Response) -> dict[str, Any]:
        if response.status_code in (401, 403):
            what = "token" if self.credential.token else "user name or password"
            raise SignedOut(f"{self.url} refuses the {what}. Run `hermarium connect` again with the right one.")
        if response.status_code == 429:
            raise Unreachable(f"{self.url} has had too many sign-ins. Try again in a minute.")
        if not response.is_success:
            failure = Unreachable if response.is_server_error else HermariumError
            raise failure(f"{self.url} answered with status {response.status_code}. `hermes logs` there tells why.")
        if not (body := json_object(response.content)):
            raise self._not_hermes()
        return body

    def _not_hermes(self) -> HermariumError:
        return HermariumError(f"{self.url} doesn't answer as `hermes serve` does. Check the address and the port.")


def _path_of(session: str) -> str:
    if not _SESSION_ID.fullmatch(session):
        raise NotFound(_UNKNOWN)
    return f"/api/sessions/{quote(session, safe='')}"


def _conversation(record: dict[str, Any]) -> RemoteConversation:
    return RemoteConversation(
        id=record["id"],
        title=record.get("title"),
        channel=record.get("source") or "unknown",
        chat=f"{record['chat_id']}/{record.get('thread_id') or ''}" if record.get("chat_id") else None,
        last_at=epoch(record.get("last_active") or record.get("started_at")) or 0.0,
        archived=bool(record.get("archived")),
        size=record.get("message_count") or 0,
    )
