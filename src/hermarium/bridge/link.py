"""One agent's way to one connection, and what the bridge remembers of the two."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from hermarium.bridge import connections
from hermarium.bridge.access import Agent
from hermarium.bridge.connections import Connection
from hermarium.bridge.json_store import JsonStore
from hermarium.harnesses.hermes.serve.rest import Credential, Server

_REQUESTS_KEPT = 50


class Request(Struct, kw_only=True, omit_defaults=True):
    """A message that was sent. Its text and its reply are kept by Hermes alone."""

    id: str
    digest: str  # Of the text.
    named: str | None = None  # The conversation, as the agent named it.
    goal: str = ""
    conversation: str
    at: float
    rows_before: int = 0
    on_gateway: bool = False
    queued: bool = False
    collected: bool = False
    asked: tuple[int, str] | None = (
        None  # An open approval, which 0.19 tells only once: after how many tools, and what.
    )


class Notes(Struct, omit_defaults=True):
    conversation: str | None = None  # The agent's own, where it gives no goal.
    by_goal: dict[str, str] = {}
    requests: list[Request] = []


class Link:
    def __init__(self, folder: Path, connection: Connection, agent: Agent, goal: str = "") -> None:
        self.folder, self.connection, self.agent, self.goal = folder, connection, agent, goal
        self.key = f"{agent.identity} -> {connection.name} {connection.profile or ''}".strip()
        self._store = JsonStore(folder, "agents", Notes)

    def server(self, *, start: bool = False) -> Server:
        url, credential = connections.address_of(self.folder, self.connection, start=start)
        server = _kept_open(url, credential.token, credential.username, credential.password, self.connection.profile)
        server.credential.cookies = credential.cookies
        server.keep_cookies = self._keep_cookies
        return server

    def notes(self) -> Notes:
        return self._store.whatever_is_readable().get(self.key, Notes())

    def own_conversation(self) -> str | None:
        notes = self.notes()
        return notes.by_goal.get(self.goal) if self.goal else notes.conversation

    def adopt(self, notes: Notes, session: str) -> None:
        if self.goal:
            notes.by_goal[self.goal] = session
        else:
            notes.conversation = session

    @contextmanager
    def noting(self) -> Iterator[Notes]:
        with self._store.changing() as agents:
            notes = agents.setdefault(self.key, Notes())
            yield notes
            del notes.requests[:-_REQUESTS_KEPT]

    def amend(self, request_id: str, **changes: object) -> None:
        with self.noting() as notes:
            for request in notes.requests:
                if request.id == request_id:
                    for name, value in changes.items():
                        setattr(request, name, value)

    def _keep_cookies(self, cookies: dict[str, str]) -> None:
        self.connection.credential.cookies = cookies
        with connections.amending(self.folder, self.connection) as stored:
            stored.credential.cookies = cookies


@lru_cache(maxsize=4)
def _kept_open(url: str, token: str, username: str, password: str, profile: str | None) -> Server:
    """Calls share a client, and so its open connections."""
    return Server(url, Credential(token=token, username=username, password=password), profile)
