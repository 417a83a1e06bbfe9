"""One message, from before it is sent until its turn is over. It goes on between calls, in a thread of its own."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec import Struct

from hermarium.bridge.delivery import NotNow, OutgoingMessage, Submitter, marker
from hermarium.bridge.link import Link, Request
from hermarium.bridge.masking import Masker
from hermarium.errors import NotFound
from hermarium.harnesses.hermes.serve import Unreachable
from hermarium.harnesses.hermes.serve.channel import Channel, open_channel
from hermarium.harnesses.hermes.serve.rest import Server
from hermarium.harnesses.hermes.serve.turns import LiveTurn, stored_turn

LONGEST_REQUEST = 1000
_LONGEST_STAY = 3600


class SendState(Struct, frozen=True, kw_only=True):
    """`status` is None until it is known whether the message went out."""

    status: str | None = None
    conversation: str | None = None
    turn: LiveTurn | None = None
    asking: str | None = None
    cause: str | None = None  # Why it ended without a reply: error, interrupted, deleted, missing or complete.
    failure: Exception | None = None

    @property
    def over(self) -> bool:
        return bool(self.failure) or self.status not in (None, "still_running", "awaiting_approval")


class PendingSend:
    """Staying on the socket is what lets it hear a late approval, which 0.19 never repeats."""

    def __init__(
        self, link: Link, subject: OutgoingMessage | Request, cancelled: threading.Event, patience: float = 0
    ) -> None:
        """A message waits `patience` seconds for its conversation to be idle. A request is only followed."""
        self.link, self.subject = link, subject
        self.request = subject if isinstance(subject, Request) else None
        self.cancelled = cancelled  # Of the latest call that waits for it.
        self.state = SendState()
        self.reported: str | None = None  # The approval or question that the agent has been told of.
        self._patience, self._changed = patience, threading.Condition()
        threading.Thread(target=self._run, daemon=True).start()

    @property
    def id(self) -> str:
        return (self.request or self.subject).id

    def wait_until(self, done: Callable[[SendState], object], deadline: float) -> SendState:
        with self._changed:
            self._changed.wait_for(lambda: done(self.state), deadline - time.monotonic())
            return self.state

    def _tell(self, state: SendState) -> None:
        with self._changed:
            self.state = state
            self._changed.notify_all()

    def _run(self) -> None:
        try:
            try:
                self._attend()
            except Unreachable:
                if not self.request:
                    raise
                self._attend()  # A dropped socket stops no turn.
        except NotNow as refusal:
            self._tell(SendState(status=refusal.status, conversation=refusal.conversation))
        except Exception as error:
            self._tell(SendState(failure=error))

    def _attend(self) -> None:
        server = self.link.server(start=True)
        with open_channel(server) as channel:
            sent_here = False
            if self.request is None and isinstance(self.subject, OutgoingMessage):
                submitter = Submitter(self.link, server, channel, lambda: self.cancelled.is_set())
                sent_here = self._deliver(submitter, self.subject).id == self.subject.id
            assert self.request
            self._watch(self.request, server, channel, sent_here)
            _stay_for_subagents(channel)

    def _deliver(self, submitter: Submitter, outgoing: OutgoingMessage) -> Request:
        deadline, pause = time.monotonic() + self._patience, 0.01
        while True:
            try:
                return submitter.deliver(outgoing)
            except NotNow:
                if time.monotonic() + pause > deadline or self.cancelled.is_set():
                    raise
            finally:
                self.request = submitter.request
            time.sleep(pause)
            pause = min(pause * 2, 1)

    def _watch(self, request: Request, server: Server, channel: Channel, sent_here: bool) -> None:
        """Events say when to look, and only the stored rows say what was answered."""
        session, pause = request.conversation, 1 if sent_here else 0.25
        if sent_here:
            self._tell(SendState(status="still_running", conversation=session))
            channel.listen(0 if channel.asking or channel.ending else pause)
        while True:
            try:
                state = self._look(request, session, server, channel, sent_here)
            except NotFound:
                state = SendState(status="ended", conversation=session, cause="deleted")
            self._remember_request(request, state)
            self._tell(state)
            if state.over:
                return
            session, pause = state.conversation or session, min(pause * 1.2, 5 if sent_here else 2)
            channel.listen(pause)

    def _look(self, request: Request, session: str, server: Server, channel: Channel, sent_here: bool) -> SendState:
        def stored() -> tuple[str, LiveTurn | None]:
            return stored_turn(server, session, marker(request.id), request.rows_before)

        ending = channel.ending
        session, turn = stored()
        # On 0.22 a queued row stands ahead of the running turn's reply, until its own turn begins.
        over = not request.queued and (ending or (turn and turn.reply and turn.followed))
        runtime = None if over else channel.running(session)
        if runtime is None:
            if not over:
                before, (session, turn) = session, stored()  # It may have ended, or moved, since the first look.
                if session != before:
                    return SendState(status="still_running", conversation=session, turn=turn)
            if turn and turn.reply:
                return SendState(status="replied", conversation=session, turn=turn)
            cause = channel.ending or ("error" if channel.failed else "complete" if turn else "missing")
            return SendState(status="ended", conversation=session, turn=turn, cause=cause)
        if request.queued:
            turn = None
        asking = channel.asking if sent_here else _asked(request, turn, channel.open_request(runtime))
        status = "awaiting_approval" if asking else "still_running"
        return SendState(status=status, conversation=session, turn=turn, asking=asking)

    def _remember_request(self, request: Request, state: SendState) -> None:
        asked = None
        if state.asking:
            asked = _finished(state.turn), Masker(self.link.folder).text(state.asking, LONGEST_REQUEST)
        if asked != request.asked:
            request.asked = asked
            self.link.amend(request.id, asked=asked)


def _asked(request: Request, turn: LiveTurn | None, open_request: str | None) -> str | None:
    """What a turn is waiting for, where its events go to another client or to none."""
    if turn is None or turn.followed:
        return open_request
    remembered = request.asked[1] if request.asked and request.asked[0] == _finished(turn) else None
    return open_request or turn.question or remembered


def _finished(turn: LiveTurn | None) -> int:
    return sum(call.result is not None for call in turn.tools) if turn else 0


def _stay_for_subagents(channel: Channel) -> None:
    """Hermes closes an idle conversation soon after its client leaves, and with it the work that it delegated."""
    deadline = time.monotonic() + _LONGEST_STAY
    with suppress(Unreachable):
        while channel.subagents and time.monotonic() < deadline:
            channel.listen(1)
