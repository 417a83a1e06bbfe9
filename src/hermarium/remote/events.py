"""Turns a gateway's live events into sessions, messages and files."""

from collections.abc import Sequence

from msgspec.structs import replace

from hermarium.codec import stable_id
from hermarium.media_types import media_type_of
from hermarium.model import Batch, Derived, File, Message, Role, Session
from hermarium.remote.protocol import Event
from hermarium.vault import View
from hermarium.vault.queries.records import files_where, sessions_where
from hermarium.vault.sql import in_groups


def add_events(view: View, bot_id: int, events: Sequence[Event], batch: Batch, derived: Derived) -> None:
    """An event that is sent again replaces its message and all of that message's files."""
    latest = {stable_id(event.session, event.id): event for event in events}
    batch.messages += [_message(uid, event) for uid, event in latest.items()]
    attached = [file for uid, event in latest.items() for file in _files(uid, event)]
    batch.files += attached
    for uids in in_groups(latest):
        before = files_where(view, view.files.c.bot_id == bot_id, view.files.c.message.in_(uids))
        derived.removed += {file.id for file in before} - {file.id for file in attached}
    _add_sessions(view, bot_id, list(latest.values()), batch)


def _message(uid: str, event: Event) -> Message:
    role: Role = "human" if event.direction == "inbound" else "bot"
    return Message(
        id=uid, session=event.session, role=role, text=event.text, at=event.at, sender=event.sender, captured=True
    )


def _files(uid: str, event: Event) -> list[File]:
    return [
        File(
            id=stable_id(uid, index),
            name=file.name,
            direction=event.direction,
            at=event.at,
            media_type=media_type_of(file.name, file.media_type),
            session=event.session,
            message=uid,
            sha256=file.sha256,
        )
        for index, file in enumerate(event.files)
    ]


def _add_sessions(view: View, bot_id: int, events: Sequence[Event], batch: Batch) -> None:
    """A session starts with its earliest event, whenever that one arrives."""
    firsts = {event.session: event for event in sorted(events, key=lambda event: event.at, reverse=True)}
    own = view.sessions.c.bot_id == bot_id
    stored = (each for uids in in_groups(firsts) for each in sessions_where(view, own, view.sessions.c.uid.in_(uids)))
    known = {session.id: session for session in (*stored, *batch.sessions)}
    for uid, event in firsts.items():
        if uid not in known:
            batch.sessions.append(Session(id=uid, channel=event.channel, started_at=event.at, chat=event.chat))
        elif event.at < known[uid].started_at:
            batch.sessions.append(replace(known[uid], started_at=event.at))
