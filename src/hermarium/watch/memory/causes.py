"""Finds the message that led to a tool call."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct

from hermarium.history import links
from hermarium.vault import View
from hermarium.vault.queries.memory import requests_in
from hermarium.vault.queries.sessions import StoredSession, parent_of, sessions_with_ids
from hermarium.vault.queries.spending import sender_in
from hermarium.vault.sql import in_groups
from hermarium.watch.memory.replay import Origin

_EXCERPT = 300


class Cause(Struct, kw_only=True):
    """For the background review, the message is the last one before it."""

    kind: Literal["message", "review", "cron"]
    session: str
    url: str
    message: str | None = None
    text: str | None = None
    sender: str | None = None
    group: str | None = None  # The chat's name, if several people write in it.


def causes_of(view: View, origins: Iterable[Origin]) -> dict[Origin, Cause]:
    origins = set(origins)
    finder = _Finder(view, {origin.session_id for origin in origins})
    found = {origin: finder.request_before(origin) for origin in origins}
    texts = view.unpacker(packed for _, row in found.values() if row for packed in (row.text, row.details))
    causes = {}
    for origin, (session, row) in found.items():
        cause = causes[origin] = Cause(
            kind="review" if origin.message is None else "cron" if session.lane == "cron" else "message",
            session=session.id,
            url=links.session_page(session.bot, session.id, row.uid if row else origin.message),
        )
        if row and row.role == "human":
            cause.message, cause.text = row.uid, texts.text(row.text)[:_EXCERPT]
            cause.sender = sender_in(texts.text(row.details))
        if session.chat and session.chat.kind not in (None, "dm"):
            cause.group = session.chat.name or session.chat.id
    return causes


class _Finder:
    def __init__(self, view: View, session_ids: set[int]) -> None:
        self._view, self._requests = view, defaultdict[int, list[Any]](list)
        self._sessions = {each.row_id: each for ids in in_groups(session_ids) for each in sessions_with_ids(view, ids)}
        self._load(session_ids)

    def request_before(self, origin: Origin) -> tuple[StoredSession, Any]:
        """A subagent, or a session that a compression began in mid-turn, acts on what its parent was asked."""
        session = own = self._sessions[origin.session_id]
        position, seen = origin.position, set()
        while session.row_id not in seen:
            seen.add(session.row_id)
            requests = self._requests[session.row_id]
            if index := bisect_right(requests, position, key=lambda row: row.position):
                return session, requests[index - 1]
            parent = parent_of(self._view, session) if session.relation in ("subagent", "continuation") else None
            if parent:
                position, session = int(session.started_at * 1_000_000), parent
                self._load({parent.row_id} - self._requests.keys())
        return own, None

    def _load(self, session_ids: Iterable[int]) -> None:
        for row in requests_in(self._view, session_ids):
            self._requests[row.session_id].append(row)
