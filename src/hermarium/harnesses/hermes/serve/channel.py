"""The socket of `hermes serve`. It can start a turn and watch it, and has no way to answer, interrupt or close one."""

import itertools
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from hermarium.addresses import is_loopback
from hermarium.codec import dumps, json_object
from hermarium.errors import HermariumError
from hermarium.harnesses.hermes.serve import SignedOut, Unreachable
from hermarium.harnesses.hermes.serve.rest import Server

SOURCE = "mcp"  # The channel that Hermes files an agent's own conversation under.
_PATIENCE = 30.0
_OCCUPIED = (4009, 4090)  # A subagent is running in it; another runtime owns it, or no slot is free.


class Refused(HermariumError):
    """Hermes turned a request down, and did nothing."""


class Occupied(Refused):
    """It may take the same request later."""


class Channel:
    """After `create` or `resume`, the attributes tell what has been heard of that conversation."""

    def __init__(self, socket: ClientConnection, profile: str | None) -> None:
        self._socket, self._numbers = socket, itertools.count(1)
        self._profile = {"profile": profile} if profile else {}
        self._runtime: str | None = None
        self.asking: str | None = None  # The words of an approval or a question that waits for the owner.
        self.ending: str | None = None  # How the turn ended: complete, interrupted or error.
        self.failed = False  # An agent that can't start reports an error, and no ending.
        self.subagents = 0

    def announce(self) -> None:
        """0.22 withdraws an approval at once unless the client says that it could show one. 0.19 refuses the call."""
        self._ask("client.capabilities", server_requests=True)

    def running(self, session: str) -> dict[str, Any] | None:
        """The conversation's runtime, if this server is busy with it."""
        live = self._call("session.active_list").get("sessions", [])
        return next((each for each in live if each.get("session_key") == session and each["status"] != "idle"), None)

    def open_request(self, runtime: dict[str, Any]) -> str | None:
        """What a turn that another client began is waiting for. Only 0.22 tells."""
        with suppress(Refused):
            missed = self._call("session.events.since", session_id=runtime["id"], last_seen=0)
            for request in missed.get("open_requests", []):
                return words_of(request.get("params", {}))
        return None

    def create(self, title: str) -> str:
        created = self._call("session.create", title=title, source=SOURCE, **self._profile)
        self._runtime = created["session_id"]
        # Left to itself, 0.19 saves the title only after a turn that went well, and in the wrong profile.
        self._ask("session.title", session_id=self._runtime, title=title)
        return str(created["stored_session_id"])

    def resume(self, session: str) -> None:
        """On 0.19 this takes the events from any other client, so ask `running` first."""
        resumed = self._call("session.resume", session_id=session, **self._profile)
        if resumed.get("running"):
            raise Occupied("A turn has just begun in this conversation.")
        self._runtime = resumed["session_id"]

    def submit(self, text: str) -> bool:
        """Whether it had to queue. 0.19 ignores `queued`, and ends a running turn instead."""
        self.asking = self.ending = None
        return self._call("prompt.submit", session_id=self._runtime, text=text, queued=True).get("status") == "queued"

    def listen(self, seconds: float) -> None:
        """Take in events for so long, or until a turn ends or its request changes."""
        before, deadline = (self.asking, self.ending), time.monotonic() + seconds
        with suppress(TimeoutError):
            while (self.asking, self.ending) == before:
                self._receive(deadline)

    def _ask(self, method: str, **parameters: object) -> int:
        number = next(self._numbers)
        with _reporting_loss():
            self._socket.send(dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": parameters}))
        return number

    def _call(self, method: str, **parameters: object) -> dict[str, Any]:
        number, deadline = self._ask(method, **parameters), time.monotonic() + _PATIENCE
        try:
            while (frame := self._receive(deadline)).get("id") != number or "method" in frame:
                pass
        except TimeoutError:
            raise Unreachable("Hermes has stopped answering. Check `hermes serve`.") from None
        if error := frame.get("error"):
            failure = Occupied if error.get("code") in _OCCUPIED else Refused
            raise failure(f"Hermes refused {method} with code {error.get('code')}. `hermes logs` there tells why.")
        return dict(frame.get("result") or {})

    def _receive(self, deadline: float) -> dict[str, Any]:
        with _reporting_loss():
            frame = json_object(self._socket.recv(max(deadline - time.monotonic(), 0)))
        parameters = frame.get("params") or {}
        if self._runtime and parameters.get("session_id") == self._runtime:
            if frame.get("method") == "event":
                self._note(parameters.get("type"), parameters.get("payload") or {})
            elif frame.get("method") in ("approval", "clarify"):
                self.asking = words_of(parameters)  # Any reply, even an error, would settle it.
        return frame

    def _note(self, event: str | None, payload: dict[str, Any]) -> None:
        match event:
            case "approval.request" | "clarify.request":
                self.asking = words_of(payload)
            case "tool.complete" | "request.cancel":
                self.asking = None
            case "message.complete":
                self.asking, self.ending = None, payload.get("status") or "complete"
                self.subagents = (payload.get("usage") or {}).get("active_subagents") or 0
            case "error":
                self.failed = True


@contextmanager
def open_channel(server: Server) -> Iterator[Channel]:
    """Closing it stops no turn."""
    address, direct = server.socket_address(), is_loopback(server.url)
    try:
        # A resumed conversation arrives whole, in one frame.
        socket = connect(address, proxy=None if direct else True, max_size=None, max_queue=None, close_timeout=1)
    except (OSError, WebSocketException) as error:
        if isinstance(error, InvalidStatus) and error.response.status_code in (401, 403):
            raise SignedOut(f"{server.url} refuses the socket. Run `hermarium connect` again.") from None
        raise Unreachable(
            f"{server.url} opens no socket. Check that `hermes serve` is up, and that any proxy passes WebSockets."
        ) from None
    with socket:
        channel = Channel(socket, server.profile)
        channel.announce()
        yield channel


def words_of(request: dict[str, Any]) -> str:
    if "command" in request:
        return ": ".join(str(part) for part in (request.get("description"), request["command"]) if part)
    if isinstance(questions := request.get("questions"), list) and questions:
        return " ".join(words_of(each) if isinstance(each, dict) else str(each) for each in questions)
    choices = " / ".join(map(str, request.get("choices") or []))
    return f"{request.get('question') or 'A question'}{f' ({choices})' if choices else ''}"


@contextmanager
def _reporting_loss() -> Iterator[None]:
    try:
        yield
    except WebSocketException:
        raise Unreachable("The connection to Hermes was lost. Check that `hermes serve` is up.") from None
