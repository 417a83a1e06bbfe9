"""Records each attempt at a model call: once as it is sent, and again with its outcome."""

import threading
import time
import uuid
from collections import OrderedDict, deque
from collections.abc import Callable
from dataclasses import asdict
from importlib import import_module
from typing import Any

from .host import contained, spool_of
from .parts import Cutter
from .spool import Spool, encoded

_SHARED_FROM = 2000  # A shorter text costs less in its event than in a file.
_OPEN_ATTEMPTS = 256
_TOKENS = ("input", "output", "cache_read", "cache_write", "reasoning")

Context = dict[str, Any]  # The keywords that Hermes gives a callback.


class CallRecorder:
    def __init__(self) -> None:
        self._attempts: OrderedDict[tuple[Any, ...], tuple[Spool, dict[str, Any]]] = OrderedDict()
        self.replies: deque[str] = deque(maxlen=32)  # What models said lately, to tell it from the gateway's notices.

    def execute(self, request: dict[str, Any], next_call: Callable[[Any], Any], **context: Any) -> Any:
        self._asked(request, context, "review" if threading.current_thread().name == "bg-review" else "main")
        try:
            response = next_call(request)
        except BaseException as error:
            self._raised(context, getattr(error, "original", error))
            raise
        self._returned(context, response)
        return response

    @contained
    def answered(self, assistant_message: Any = None, **context: Any) -> None:
        self._finish(context, _reply(assistant_message, context.get("finish_reason")), context.get("usage"))

    @contained
    def failed(self, error: Any = None, **context: Any) -> None:
        self._finish(context, error={"status": context.get("status_code"), **error})

    @contained
    def auxiliary_asked(self, **context: Any) -> None:
        """Hermes gives these calls' messages whole, but cuts the rest of the request."""
        request = {"model": context.get("model"), "messages": context.get("request_messages") or []}
        self._asked(request, context, str(context.get("aux_task") or "auxiliary"), whole=False)

    @contained
    def auxiliary_answered(self, error: Any = None, response: Any = None, **context: Any) -> None:
        if error:
            self._finish(context, error={"type": context.get("error_type"), "message": str(error)})
        else:
            reply = _reply(_field(response, "assistant_message"), context.get("finish_reason"))
            self._finish(context, reply, context.get("usage"))

    @contained
    def _asked(self, request: dict[str, Any], context: Context, purpose: str, *, whole: bool = True) -> None:
        self._attempts.pop(_key(context), None)
        if not (spool := spool_of()):
            return
        told = {name: str(context.get(name) or "") for name in ("platform", "model", "provider", "api_mode")}
        session = str(context.get("session_id") or time.strftime("auxiliary_%Y%m%d", time.gmtime()))
        attempt = {"id": uuid.uuid4().hex[:16], "session": session, "at": time.time(), "purpose": purpose, **told}
        attempt |= {"turn": str(context.get("turn_id") or ""), "call": str(context.get("api_request_id") or "")}
        with spool.recording():
            cutter = Cutter(spool.seen(session))
            attempt |= {"request": cutter.request(request, told["api_mode"]), "exact": whole and cutter.exact}
            _write(spool, attempt, cutter)
            self._attempts[_key(context)] = spool, attempt
        if len(self._attempts) > _OPEN_ATTEMPTS:
            self._attempts.popitem(last=False)

    @contained
    def _raised(self, context: Context, error: BaseException) -> None:
        """No hook follows an interruption."""
        if isinstance(error, InterruptedError) or not isinstance(error, Exception):
            self._finish(context, error={"type": type(error).__name__, "message": "Interrupted"})

    @contained
    def _returned(self, context: Context, response: Any) -> None:
        """No hook follows a reply that ran into the output limit."""
        [choice, *_] = _field(response, "choices") or [None]
        ending = _field(choice, "finish_reason") or _field(response, "stop_reason") or _field(response, "status")
        if ending not in ("length", "max_tokens", "incomplete") or _key(context) not in self._attempts:
            return
        items = [response, *(_field(response, "output") or [])]
        text = "".join(_field(block, "text") or "" for item in items for block in _field(item, "content") or [])
        normalize = import_module("agent.usage_pricing").normalize_usage
        raw = _field(response, "usage")
        usage = raw and asdict(normalize(raw, provider=context.get("provider"), api_mode=context.get("api_mode")))
        self._finish(context, _reply(_field(choice, "message") or {"content": text}, "length"), usage)

    def _finish(self, context: Context, reply: Any = None, usage: Any = None, error: Any = None) -> None:
        if not (begun := self._attempts.get(_key(context))):
            return
        spool, attempt = begun
        cutter = Cutter(set())
        attempt.setdefault("ended_at", time.time())
        if error:
            attempt["error"] = {name: str(error[name]) for name in ("status", "type", "message") if error.get(name)}
        if usage:
            attempt["usage"] = {name: int(usage.get(f"{name}_tokens") or 0) for name in _TOKENS}
        if reply:
            attempt["response"] = cutter.value(reply)
            self.replies.append(reply["text"])
        with spool.recording():
            _write(spool, attempt, cutter)


def _key(context: Context) -> tuple[Any, ...]:
    """A retry has its forerunner's key, and takes its place."""
    return context.get("session_id"), context.get("api_request_id"), context.get("aux_task")


def _write(spool: Spool, attempt: dict[str, Any], cutter: Cutter) -> None:
    parts = [
        {"id": part, "parent": parent}
        | ({"text": text} if len(text) < _SHARED_FROM else {"shared": spool.share_text(encoded(text))})
        for part, (parent, text) in cutter.parts.items()
    ]
    spool.add("call", attempt | {"parts": parts})
    spool.note_seen(attempt["session"], cutter.parts)


def _reply(message: Any, finish_reason: Any) -> dict[str, Any]:
    calls = [(call, _field(call, "function") or call) for call in _field(message, "tool_calls") or []]
    return {
        "text": str(_field(message, "content") or ""),
        "reasoning": str(_field(message, "reasoning") or _field(message, "reasoning_content") or ""),
        "finish_reason": str(finish_reason or ""),
        "tool_calls": [
            [
                str(value or "")
                for value in (_field(call, "id"), _field(function, "name"), _field(function, "arguments"))
            ]
            for call, function in calls
        ],
    }


def _field(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, dict) else getattr(holder, name, None)
