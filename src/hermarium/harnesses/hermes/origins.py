"""The chat that a session belongs to, and who writes in it."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from hermarium.codec import dumps, json_object
from hermarium.harnesses.hermes.surfaces import channel_of, surface_of
from hermarium.model import Chat, Session


class Origin(NamedTuple):
    chat: Chat
    user_name: str | None
    shared: bool  # Several people write to the session, so Hermes puts "[Name] " before each message.


def origin_of(record: Mapping[str, Any], details: Mapping[str, Any]) -> Origin | None:
    """`record` is a session's or a route's, and `details` its description of the chat."""

    def text(*values: object) -> str | None:
        return next((str(value) for value in values if value not in (None, "")), None)

    chat_id = text(record.get("chat_id"), details.get("chat_id"))
    if chat_id is None or surface_of(text(details.get("platform")) or channel_of(record)) == "local":
        return None
    kind = text(record.get("chat_type"), details.get("chat_type"))
    name = text(record.get("display_name"), details.get("chat_name"))
    chat = Chat(chat_id, name, kind, text(record.get("thread_id"), details.get("thread_id")))
    users = text(record.get("user_id"), details.get("user_id")), text(details.get("user_id_alt"))
    shared = kind not in ("dm", None) and not _names_a_participant(str(record.get("session_key")), chat, *users)
    return Origin(chat, text(details.get("user_name"), name if kind == "dm" else None), shared)


def hints_for(origin: Origin | None, record: Mapping[str, Any]) -> str:
    """Before 0.18 a session's record doesn't say who writes in it, so the reader passes on what the routes said."""
    if origin is None or record.get("chat_id"):
        return "{}"
    return dumps({"user_name": origin.user_name, "shared": origin.shared})


def origin_of_session(session: Session, record: Mapping[str, Any]) -> Origin | None:
    if record.get("chat_id") or session.chat is None:
        return origin_of(record, json_object(record.get("origin_json")))
    hints, direct = json_object(session.hints), session.chat.kind in ("dm", None)
    user_name = hints.get("user_name", session.chat.name if direct else None)
    return Origin(session.chat, user_name, hints.get("shared", not direct))


def _names_a_participant(key: str, chat: Chat, *users: str | None) -> bool:
    """A group's key goes on after its chat and thread only if each member has a session of their own."""
    if any(key.endswith(f":{user}") for user in filter(None, users)):
        return True
    place = re.escape(chat.id) + (f":{re.escape(chat.thread)}" if chat.thread else "")
    return re.search(f":{place}:.", key) is not None
