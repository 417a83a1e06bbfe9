"""Puts a message into a conversation, and only into one that is idle."""

import time
from collections.abc import Callable

from msgspec import Struct

from hermarium.bridge.json_store import lock
from hermarium.bridge.link import Link, Request
from hermarium.codec import stable_id
from hermarium.errors import BadRequest, NotFound
from hermarium.harnesses.hermes.serve.channel import Channel, Occupied, Refused
from hermarium.harnesses.hermes.serve.rest import TELEGRAM, RemoteConversation, Server
from hermarium.harnesses.hermes.serve.turns import is_mid_turn, said_in

_RETRY_WINDOW = 600  # For so long, the same words fetch a reply that nobody has collected.
_FOREIGN_TURN = 600  # For so long, a turn that stands unfinished may be running in another Hermes process.


class OutgoingMessage(Struct, frozen=True):
    id: str
    text: str
    conversation: str | None  # As the agent named it. None is its own.
    goal: str = ""

    @property
    def digest(self) -> str:
        return stable_id(self.text)

    def repeats(self, earlier: OutgoingMessage | Request) -> bool:
        """A retry may name the conversation that the first try's result gave."""
        places = [earlier.conversation, *([earlier.named] if isinstance(earlier, Request) else [])]
        return self.digest == earlier.digest and self.conversation in places and self.goal == earlier.goal


class NotNow(Exception):
    """Nothing was sent."""

    def __init__(self, status: str, conversation: str | None) -> None:
        self.status, self.conversation = status, conversation


def marker(request_id: str) -> str:
    return f"request {request_id}]"


class Submitter:
    def __init__(self, link: Link, server: Server, channel: Channel, is_cancelled: Callable[[], bool]) -> None:
        self._link, self._server, self._channel, self._is_cancelled = link, server, channel, is_cancelled
        self.request: Request | None = None  # Set from the moment at which Hermes may have the message.

    def deliver(self, outgoing: OutgoingMessage) -> Request:
        """The new request, or the earlier one that this message repeats."""
        # Between the look and the submit, no other bridge on this machine may send.
        with lock(self._link.folder, f"sending-{stable_id(self._server.url)}"):
            self.request = self._repeated(outgoing)
            if self.request:
                return self.request
            target = self._named(outgoing.conversation) if outgoing.conversation else self._own()
            try:
                return self._submit(outgoing, target)
            except Occupied:
                raise NotNow("busy", target.id if target else None) from None

    def _repeated(self, outgoing: OutgoingMessage) -> Request | None:
        requests = self._link.notes().requests
        for request in reversed(requests):
            if outgoing.repeats(request) and not request.collected:
                latest = [each for each in requests if each.conversation == request.conversation][-1]
                recent = time.time() - request.at < _RETRY_WINDOW
                return request if recent or (request is latest and self._is_running(request.conversation)) else None
        return None

    def _is_running(self, session: str) -> bool:
        try:
            return bool(self._channel.running(self._server.conversation(session).id))
        except NotFound:
            return False

    def _own(self) -> RemoteConversation | None:
        """None where it has to be made: there was none, or the owner has deleted or archived it."""
        session = self._link.own_conversation()
        try:
            own = self._server.conversation(session) if session else None
        except NotFound:
            return None
        return None if own and own.archived else own

    def _named(self, name: str) -> RemoteConversation:
        if name.lower() != TELEGRAM:
            return self._server.conversation(name)
        threads = {each.chat: each for each in reversed(self._server.recent(50, TELEGRAM))}
        if not threads:
            raise NotFound("This bot has no Telegram thread. Leave `conversation` out to use your own.")
        if len(threads) > 1:
            ids = ", ".join(each.id for each in list(threads.values())[-10:])
            raise BadRequest(f"This bot has {len(threads)} Telegram chats. Name one by its id: {ids}.")
        return self._server.conversation(threads.popitem()[1].id)

    def _submit(self, outgoing: OutgoingMessage, target: RemoteConversation | None) -> Request:
        label = self._link.agent.label
        self._require_wanted()
        if target:
            self._require_idle(target, own=not outgoing.conversation)
            self._channel.resume(session := target.id)
        else:
            self._server.recent(1)  # 0.19 would put the conversation of an unknown profile into another.
            # Hermes drops a title that is repeated, or has over 100 characters.
            session = self._channel.create(f"Agent · {outgoing.goal or label} · {outgoing.id[:4]}")
        self._require_wanted()
        request = Request(
            id=outgoing.id,
            digest=outgoing.digest,
            named=outgoing.conversation,
            goal=outgoing.goal,
            conversation=session,
            at=time.time(),
            rows_before=target.size if target else 0,
            on_gateway=bool(target and target.on_gateway),
        )
        with self._link.noting() as notes:  # First, so that a retry after a crash can't send it twice.
            if not outgoing.conversation:
                self._link.adopt(notes, session)
            notes.requests.append(request)
        self.request = request
        try:
            request.queued = self._channel.submit(
                f"[Sent by a coding agent, {label}; {marker(outgoing.id)}\n\n{outgoing.text}"
            )
        except Refused:
            self.request = None
            with self._link.noting() as notes:
                notes.requests = [each for each in notes.requests if each.id != request.id]
            raise
        if request.queued:
            self._link.amend(request.id, queued=True)
        return request

    def _require_wanted(self) -> None:
        if self._is_cancelled():
            raise NotNow("busy", None)

    def _require_idle(self, target: RemoteConversation, *, own: bool) -> None:
        """The server sees only its own turns. Those of a gateway or a terminal show in the rows."""
        if not own and is_mid_turn(says := said_in(self._server.rows(target.id)[1])):
            last = says[-1].message
            ours = any(marker(request.id) in last.text for request in self._link.notes().requests)
            if target.on_gateway:
                if self._server.gateway_busy():
                    raise NotNow("held", target.id)
            elif time.time() - last.at < _FOREIGN_TURN and not ours:
                raise NotNow("busy", target.id)
        if self._channel.running(target.id):
            raise NotNow("busy", target.id)
