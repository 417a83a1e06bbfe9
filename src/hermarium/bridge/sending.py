"""Asks Hermes something, or collects the reply to an earlier message, within the time that MCP clients allow."""

import secrets
import threading
import time
from collections import deque

from msgspec import Struct

from hermarium.bridge.delivery import OutgoingMessage
from hermarium.bridge.link import Link
from hermarium.bridge.masking import MOST_TOOLS, Masker, ToolRun
from hermarium.bridge.pending_send import LONGEST_REQUEST, PendingSend, SendState
from hermarium.codec import plain
from hermarium.errors import BadRequest, HermariumError, NotFound, TooLarge

LONGEST_WAIT = 50.0  # Several clients give up at 60 s, whatever their settings say.
_WAIT_FOR_IDLE = 10.0
_LONGEST_TEXT, _LONGEST_REPLY = 100_000, 20_000

_COLLECT = "Call hermes_send with this request_id to collect the reply. Don't send the message again."
_NOTES = {
    None: f"Hermes is slow to answer, and may not have the message yet. {_COLLECT}",
    "still_running": f"Hermes is still working. {_COLLECT}",
    "awaiting_approval": "Hermes is waiting for its owner, and you can't answer for them. Tell the user what it "
    f"asks. Left unanswered, an approval is refused after a while and the turn goes on. {_COLLECT}",
    "held": "Nothing was sent: Hermes is answering the phone in this thread. Try later, or use your own conversation.",
    "busy": "Nothing was sent: another turn is running in this conversation. Try again later.",
}
_CAUSES = {
    "error": "Hermes' model failed, so there is no reply. Send again later; `hermes logs` shows its owner the cause.",
    "interrupted": "The turn was interrupted before Hermes replied. Ask the user before you send it again.",
    "complete": "The turn ended without a reply. hermes_read shows how far it got.",
    "deleted": "The conversation has been deleted. A new message begins a new one.",
    "missing": "Hermes doesn't hold this message: it never arrived, or was summarised away. Look with hermes_search "
    "before you send it again.",
}
_RACE = "Another turn began at the same moment as this one. Tell the user that it may have been interrupted."
_PHONE = "The phone won't show this message or its reply: Hermes only stores them in the thread."


class Outcome(Struct, kw_only=True):
    status: str
    conversation: str | None
    request_id: str | None  # None when nothing was sent.
    reply: str | None
    tools: list[ToolRun]
    asking: str | None
    note: str | None


class Sender:
    def __init__(self) -> None:
        self._sends, self._lock = deque[PendingSend](maxlen=50), threading.Lock()

    def send(
        self,
        link: Link,
        text: str,
        conversation: str | None,
        wait: float,
        request_id: str | None,
        cancelled: threading.Event,
    ) -> Outcome:
        began, wait = time.monotonic(), min(max(wait, 0), LONGEST_WAIT)
        outgoing = OutgoingMessage(secrets.token_hex(6), plain(text).strip(), conversation, link.goal)
        with self._lock:
            send = self._collecting(link, request_id) if request_id else self._sending(link, outgoing, wait, cancelled)
        send.wait_until(lambda now: now.status or now.over, began + LONGEST_WAIT)
        state = send.wait_until(lambda now: now.over or now.asking not in (None, send.reported), began + wait)
        send.reported = state.asking
        if isinstance(state.failure, HermariumError) and send.request:
            raise HermariumError(f"{state.failure} The message may be running as request_id {send.id}. {_COLLECT}")
        if state.failure:
            raise state.failure
        unsent = bool(request_id and outgoing.text) and outgoing.digest != send.subject.digest
        return _outcome(send, state, unsent)

    def confirm(self, link: Link, outcome: Outcome) -> None:
        """The agent has its answer, so from now on the same words are a new message."""
        if outcome.request_id and outcome.status in ("replied", "ended"):
            link.amend(outcome.request_id, collected=True)

    def _sending(self, link: Link, outgoing: OutgoingMessage, wait: float, cancelled: threading.Event) -> PendingSend:
        if not outgoing.text:
            raise BadRequest("Give the message as `text`, or a `request_id` to collect an earlier reply.")
        if len(outgoing.text) > _LONGEST_TEXT:
            raise TooLarge(f"Nothing was sent: a message may have {_LONGEST_TEXT:,} characters. Shorten it.")
        for send in self._of(link):
            if outgoing.repeats(send.request or send.subject) and not send.state.over:
                send.cancelled = cancelled
                return send
        return self._keep(PendingSend(link, outgoing, cancelled, min(max(wait, 1), _WAIT_FOR_IDLE)))

    def _collecting(self, link: Link, request_id: str) -> PendingSend:
        for send in self._of(link):
            if request_id in (send.id, send.subject.id) and not (send.state.failure and send.request):
                return send
        for request in link.notes().requests:
            if request.id == request_id:
                return self._keep(PendingSend(link, request, threading.Event()))
        raise NotFound(
            "Nothing was sent: this agent has no such request_id. Leave it out to send a new message, "
            "or use hermes_read to see an old reply."
        )

    def _of(self, link: Link) -> list[PendingSend]:
        return [send for send in reversed(self._sends) if send.link.key == link.key]

    def _keep(self, send: PendingSend) -> PendingSend:
        self._sends.append(send)
        return send


def _outcome(send: PendingSend, state: SendState, unsent: bool) -> Outcome:
    masker, turn = Masker(send.link.folder), state.turn
    calls = turn.tools if turn else []
    notes = [
        "With a request_id nothing is sent, so this is about the earlier message." if unsent else None,
        _CAUSES.get(state.cause, _CAUSES["complete"]) if state.cause else _NOTES.get(state.status),
        f"These are the last {MOST_TOOLS} of {len(calls)} tools." if len(calls) > MOST_TOOLS else None,
        _RACE if send.request and send.request.queued else None,
        _PHONE if send.request and send.request.on_gateway else None,
    ]
    return Outcome(
        status=state.status or "still_running",
        conversation=state.conversation,
        request_id=None if state.status in ("busy", "held") else send.id,
        reply=masker.text(turn.reply or "", _LONGEST_REPLY) if turn and state.status == "replied" else None,
        tools=masker.tools(calls),
        asking=state.asking and masker.text(state.asking, LONGEST_REQUEST),
        note=" ".join(filter(None, notes)) or None,
    )
