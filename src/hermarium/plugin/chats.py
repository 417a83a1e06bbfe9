"""Records what the gateway receives and delivers.

Hermes has no hook for deliveries, nor for a message that arrives during a turn, so the adapters' methods are wrapped.
A wrapper always calls the method as it was called; if Hermes has changed under it, it merely records nothing.
"""

import asyncio
import functools
import inspect
import sys
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from .files import copied
from .host import contained, spool_of
from .spool import Spool

_TEXT_DELIVERIES = (
    *("send", "edit_message", "send_or_update_status", "send_private_notice", "send_clarify", "send_slash_confirm"),
    *("send_exec_approval", "send_update_prompt"),
)
_FILE_DELIVERIES = (
    *("send_document", "send_image", "send_image_file", "send_animation", "send_multiple_images"),
    *("send_voice", "send_video"),
)
_TEXTS = ("title", "content", "caption", "message", "question", "prompt", "description", "command")
_PATHS = ("file_path", "image_path", "audio_path", "video_path", "image_url", "animation_url")
_OPENING = 30  # This much of a delivery's text tells whether a model wrote it.

_delivering = ContextVar("delivering", default=False)


class ChatRecorder:
    def __init__(self, replies: deque[str]) -> None:
        self._replies = replies
        self._recorded: deque[tuple[str, str, str, str]] = deque(maxlen=256)
        self._senders: dict[tuple[int, str], Any] = {}  # By adapter and chat: the last accepted sender, or None.

    @contained
    def watch_new_adapters(self) -> None:
        """So that a delivery is seen even before anybody has written to the bot."""
        if not any(name.startswith("gateway.run") for name in sys.modules) and "gateway" not in sys.argv:
            return  # A terminal has no adapters, and importing them is slow.
        base = import_module("gateway.platforms.base").BasePlatformAdapter
        set_handler = base.set_message_handler

        @functools.wraps(set_handler)
        def set_and_watch(adapter: Any, *arguments: Any, **keywords: Any) -> Any:
            self._watch(adapter)
            return set_handler(adapter, *arguments, **keywords)

        base.set_message_handler = set_and_watch

    @contained
    def dispatching(self, event: Any, gateway: Any, **_: Any) -> None:
        adapter_for = getattr(gateway, "_delivery_adapter_for", None) or gateway._adapter_for_source  # Until 0.19.
        self._watch(adapter := adapter_for(event.source))
        self._received(adapter, gateway, event)

    @contained
    def _watch(self, adapter: Any) -> None:
        if vars(adapter).get("_hermarium_watched"):
            return
        gateway = import_module("gateway.run")._gateway_runner_ref()
        adapter._hermarium_watched = True
        for name in ("handle_message", *_TEXT_DELIVERIES, *_FILE_DELIVERIES):
            if inspect.iscoroutinefunction(method := getattr(adapter, name, None)):
                if name == "handle_message":
                    wrapper = self._receiving(adapter, gateway, method)
                else:
                    wrapper = self._delivering(adapter, gateway, method, sends_files=name in _FILE_DELIVERIES)
                setattr(adapter, name, functools.wraps(method)(wrapper))

    def _receiving(self, adapter: Any, gateway: Any, method: Any) -> Callable[..., Any]:
        async def receive(*arguments: Any, **keywords: Any) -> Any:
            event = next(iter([*arguments, *keywords.values()]), None)
            record = functools.partial(self._received, adapter, gateway, event)
            await _run(record, copies_files=bool(getattr(event, "media_urls", None)))
            return await method(*arguments, **keywords)

        return receive

    def _delivering(self, adapter: Any, gateway: Any, method: Any, *, sends_files: bool) -> Callable[..., Any]:
        async def deliver(*arguments: Any, **keywords: Any) -> Any:
            nested, token = _delivering.get(), _delivering.set(True)  # One method may fall back on another.
            try:
                result = await method(*arguments, **keywords)
            finally:
                _delivering.reset(token)
            if not nested and getattr(result, "success", True):
                record = functools.partial(self._delivered, adapter, gateway, method, arguments, keywords, result)
                await _run(record, copies_files=sends_files)
            return result

        return deliver

    @contained
    def _received(self, adapter: Any, gateway: Any, event: Any) -> None:
        source = event.source
        if getattr(event, "internal", False):
            return
        chat = id(adapter), str(source.chat_id)
        self._senders.setdefault(chat, None)
        if not gateway._is_user_authorized(source):
            return
        self._senders[chat] = source
        message = str(event.message_id or uuid.uuid4().hex)
        identity = (str(chat[0]), chat[1], message if event.message_id else str(id(event)), str(event.timestamp))
        if identity in self._recorded or not (spool := _spool_for(gateway, source)):
            return
        self._recorded.append(identity)
        with spool.recording():
            said = {"id": message, "role": "human", "text": str(event.text or ""), "sender": source.user_name}
            said |= {"stamped_at": event.timestamp.timestamp(), "at": time.time()}
            said["files"] = [copied(spool, path) for path in event.media_urls if "://" not in path]
            spool.add("chat", _place(adapter, gateway, source.chat_id, source) | said, durable=True)

    @contained
    def _delivered(self, adapter: Any, gateway: Any, method: Any, arguments: Any, keywords: Any, result: Any) -> None:
        given = inspect.signature(method).bind(*arguments, **keywords).arguments
        chat = id(adapter), str(given["chat_id"])
        source = self._senders.get(chat)
        if (source is None and chat in self._senders) or not (spool := _spool_for(gateway, source)):
            return  # What a stranger is told, a pairing code for one, is not the bot's history.
        places = [str(given[name]) for name in _PATHS if given.get(name)] + [url for url, _ in given.get("images", ())]
        links = [place for place in places if place.startswith(("http://", "https://"))]
        paths = [unquote(each[7:]) if each.startswith("file://") else each for each in places if each not in links]
        text = "\n\n".join([*(str(given[name]) for name in _TEXTS if given.get(name)), *links])
        from_model = places or any(text.lstrip()[:_OPENING].rstrip(" ▉") in reply for reply in list(self._replies))
        message = given.get("message_id") or getattr(result, "message_id", None) or uuid.uuid4().hex
        thread = (given.get("metadata") or {}).get("thread_id")
        if source and thread and str(source.thread_id) != str(thread):
            source = None  # The chat's last sender wrote in another thread.
        with spool.recording():
            said: dict[str, Any] = {
                "id": str(message),
                "role": "bot" if from_model else "notice",
                "text": text,
                "at": time.time(),
            }
            said |= {"files": [copied(spool, path) for path in paths]} | ({"thread": str(thread)} if thread else {})
            spool.add("chat", _place(adapter, gateway, given["chat_id"], source) | said, durable=True)


async def _run(record: Callable[[], None], *, copies_files: bool) -> None:
    """Files are copied off the event loop. Text is not, because each wait is a new place for Hermes to be cancelled."""
    if copies_files:
        with suppress(RuntimeError):  # Python starts no thread while it shuts down.
            return await asyncio.shield(asyncio.to_thread(record))
    return record()


def _spool_for(gateway: Any, source: Any) -> Spool | None:
    """One gateway may serve several profiles."""
    shared = source is not None and getattr(gateway.config, "multiplex_profiles", False)
    return spool_of(Path(gateway._resolve_profile_home_for_source(source)) if shared else None)


def _place(adapter: Any, gateway: Any, chat: Any, source: Any) -> dict[str, Any]:
    place = {"platform": str(adapter.platform.value), "chat": str(chat)}
    if source is None:
        return place
    told = {"chat_name": source.chat_name, "chat_kind": source.chat_type, "thread": source.thread_id}
    told["session"] = _session_of(gateway, source)
    return place | {name: str(value) for name, value in told.items() if value}


@contained
def _session_of(gateway: Any, source: Any) -> Any:
    return gateway.session_store.peek_session_id(gateway._session_key_for_source(source))
