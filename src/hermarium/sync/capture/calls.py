"""Turns the spool's call events into calls and their parts."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from hermarium.codec import dumps, loads, plain, to_text
from hermarium.derive.alignment.matching import signature
from hermarium.harnesses.hermes.spool import CallEvent, SpooledPart, SpoolReader
from hermarium.model import Batch, Call, Part, Session, Usage
from hermarium.plugin.parts import filled, texts_needed
from hermarium.redact import mask
from hermarium.vault import View
from hermarium.vault.queries import captured


class RequestParts(Struct, array_like=True):
    """The ids of the parts that make up a request's body. `messages` is the tip of their chain."""

    rest: str
    system: str | None = None
    tools: str | None = None
    messages: str | None = None
    summaries: str | None = None  # Changes with the compaction summaries among the messages.
    marks: list[Any] = []


class Details(Struct, array_like=True):
    """`Call.details`. It is stored as a list, so a new field goes last and has a default."""

    request: RequestParts
    turn: int  # Attempts with the same `turn`, or `call`, belong together.
    call: int
    model: str
    exact: bool
    reply: int = 0  # The signature that the link from the reply's row has.
    error: dict[str, str] | None = None


def details_of(call: Call) -> Details:
    """A gateway may deliver a call with none of ours. It is then a call of its own, whose request is lacking."""
    try:
        return msgspec.json.decode(call.details, type=Details)
    except ValueError:
        own = signature(False, call.id)
        return Details(RequestParts("lacking"), own, own, call.usage.model if call.usage else "", exact=False)


def add_calls(view: View, bot_id: int, spool: SpoolReader, events: Sequence[CallEvent], batch: Batch) -> list[str]:
    """Returns the sessions that have lost a part of a request."""
    partial = []
    by_session = defaultdict[str, list[CallEvent]](list)
    for event in events:
        by_session[plain(event.session)].append(event)
    stored = captured.session_ids(view, bot_id, by_session)
    for session, own in by_session.items():
        if session not in stored and all(each.id != session for each in batch.sessions):
            first = own[0]
            batch.sessions.append(Session(id=session, channel=first.platform or "auxiliary", started_at=first.at))
        spooled = {part.id: part for event in own for part in event.parts}
        texts = {id: text for id, part in spooled.items() if (text := _text_of(view, spool, part)) is not None}
        batch.parts += [Part(session, id, spooled[id].parent, text) for id, text in texts.items()]
        batch.calls += [_call(session, event, texts) for event in {event.id: event for event in own}.values()]
        partial += [session] * (len(texts) < len(spooled))
        needed = _referred_to(own, spooled, texts) - texts.keys()
        if needed - (captured.stored_parts(view, stored[session], needed) if session in stored else set()):
            spool.ask_again(own[0].session)  # The vault was restored or replaced while Hermes ran.
    return partial


def _text_of(view: View, spool: SpoolReader, part: SpooledPart) -> str | None:
    if part.shared is None:
        return part.text
    path = spool.shared(part.shared)
    data = path.read_bytes() if path.exists() else b""
    # An earlier drain may have taken the file just as the plugin relied on it.
    return to_text(data) if hashlib.sha256(data).hexdigest() == part.shared else captured.long_text(view, part.shared)


def _referred_to(events: Sequence[CallEvent], spooled: dict[str, SpooledPart], texts: dict[str, str]) -> set[str]:
    tips = {event.request.get(key) for event in events for key in ("rest", "system", "tools", "messages")}
    parents = {part.parent for part in spooled.values()}
    shells = {event.request.get(key) for event in events for key in ("system", "messages")} | parents
    inner = {id for shell in shells if shell in texts for id in texts_needed(loads(texts[shell]))}
    return {id for id in tips | parents | inner | spooled.keys() if id}


def _call(session: str, event: CallEvent, texts: dict[str, str]) -> Call:
    turn, call = (signature(False, name or event.id) for name in (event.turn, event.call))
    details = Details(RequestParts(**event.request), turn, call, event.model, event.exact)
    if event.error:  # A provider's error may quote the key.
        details.error = {name: mask(value) for name, value in event.error.items()}
    if event.response in texts:
        reply = filled(loads(texts[event.response or ""]), lambda id: texts.get(id, ""))
        details.reply = signature(True, reply["text"].strip() or " ".join(id for id, *_ in reply["tool_calls"]))
    usage = Usage(model=event.model, provider=event.provider, calls=1)
    for name, count in (event.usage or {}).items():
        setattr(usage, name, count)
    return Call(
        id=event.id,
        session=session,
        at=event.at,
        ended_at=event.ended_at,
        purpose=event.purpose,
        usage=usage if event.usage else None,
        failed=event.error is not None,
        details=dumps(details),
        response=event.response,
    )
