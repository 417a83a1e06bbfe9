"""How sessions relate to each other."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from msgspec import Struct

from hermarium.codec import json_object
from hermarium.harnesses.hermes.origins import Origin, origin_of
from hermarium.harnesses.times import epoch
from hermarium.model import Relation

_MARKERS: dict[str, Relation] = {"_delegate_from": "subagent", "_branched_from": "branch", "_reset_from": "reset"}
_RESETS = {"session_reset", "new_session", "idle", "daily", "suspended"}
_SAME_MOMENT = 2.0


class Place(NamedTuple):
    parent: str | None
    relation: Relation | None
    origin: Origin | None


UNRELATED = Place(None, None, None)


class Head(Struct, gc=False):
    """The little of a session's row that lineage needs."""

    id: str
    digest: int
    source: str
    user: str | None
    key: str | None
    parent: str | None
    marked: tuple[Relation, str] | None
    started_at: float
    ended_at: float | None
    end_reason: str
    origin: Origin | None

    @classmethod
    def of(cls, record: Mapping[str, Any], digest: int) -> Head:
        get = record.get
        parent, config = get("parent_session_id"), json_object(get("model_config"))
        # A continuation inherits markers, so one counts only if it names the parent. Pruning clears the parent.
        markers = [(relation, config[key]) for key, relation in _MARKERS.items() if isinstance(config.get(key), str)]
        marked = next((marker for marker in markers if parent in (marker[1], None)), None)
        times = epoch(get("started_at")) or 0.0, epoch(get("ended_at"))
        origin = origin_of(record, json_object(get("origin_json")))
        # A home may have 100,000 sessions, and these words recur.
        source, end_reason = sys.intern(str(get("source") or "unknown")), sys.intern(str(get("end_reason") or ""))
        return cls(
            str(record["id"]),
            digest,
            source,
            get("user_id"),
            get("session_key"),
            parent,
            marked,
            *times,
            end_reason,
            origin,
        )


class Lineage:
    def __init__(self, heads: Iterable[Head], routes: Iterable[Mapping[str, Any]]) -> None:
        self._heads = {head.id: head for head in sorted(heads, key=lambda head: head.started_at)}
        self._links = {head.id: link_of(head, self._heads.get(head.parent or "")) for head in self._heads.values()}
        self._link_resets()
        self._origins = {head.id: head.origin for head in self._heads.values() if head.origin}
        for route in routes:
            details = route.get("origin")
            origin = origin_of(route, details if isinstance(details, dict) else {})
            # Before 0.18 only a chat's current session is tied to it; the earlier ones follow from their links.
            session_id = str(route.get("session_id"))
            while origin and session_id in self._heads and session_id not in self._origins:
                self._origins[session_id] = origin
                session_id = self._same_chat(session_id) or ""
        for session_id in self._heads:
            if session_id not in self._origins and (origin := self._origins.get(self._same_chat(session_id) or "")):
                self._origins[session_id] = origin

    def places(self) -> dict[str, Place]:
        """Of the sessions that aren't UNRELATED."""
        related = ((each, link) for each, link in self._links.items() if any(link) or each in self._origins)
        return {each: Place(*link, self._origins.get(each)) for each, link in related}

    def _same_chat(self, session_id: str) -> str | None:
        parent, relation = self._links[session_id]
        same_source = parent in self._heads and self._heads[parent].source == self._heads[session_id].source
        return parent if same_source and relation != "subagent" else None

    def _link_resets(self) -> None:
        """Before 0.20 a reset leaves no link: only a chat's next session, or one that starts as another ends."""
        latest: dict[str, Head] = {}
        reset = defaultdict[tuple[str, str | None], dict[int, Head]](dict)
        for head in self._heads.values():
            if self._links[head.id][1] == "subagent":
                continue
            if head.key:
                before, latest[head.key] = latest.get(head.key), head
            else:
                same_user = reset[head.source, head.user]
                before = _ended_as_begun(same_user, head)
                if head.end_reason in _RESETS:
                    same_user[int(head.ended_at or 0)] = head
            if before and before.end_reason in _RESETS and self._links[head.id][1] is None:
                self._links[head.id] = before.id, "reset"


def _ended_as_begun(by_last_second: Mapping[int, Head], head: Head) -> Head | None:
    second = int(head.started_at)
    near = filter(None, map(by_last_second.get, range(second + 1, second - 3, -1)))
    return next((each for each in near if abs(head.started_at - (each.ended_at or 0)) < _SAME_MOMENT), None)


def link_of(head: Head, parent: Head | None) -> tuple[str | None, Relation | None]:
    if head.marked:
        return head.marked[1], head.marked[0]
    if head.source == "subagent":
        return head.parent, "subagent"
    if head.parent is None or head.parent == head.id:
        return None, None
    if parent is None:
        return head.parent, "continuation"
    # Old subagents have no marker. They start while their parent runs, and nobody ends them.
    after = parent.ended_at is None or head.started_at >= parent.ended_at
    # From 0.22 a rotation's child starts a moment before its parent ends.
    after = after or (parent.end_reason == "compression" and head.started_at > (parent.ended_at or 0) - _SAME_MOMENT)
    if parent.end_reason == "compression" and after:
        return parent.id, "continuation"
    if parent.end_reason == "branched" and after:
        return parent.id, "branch"
    if parent.end_reason in _RESETS and after:
        return parent.id, "reset"
    return parent.id, "subagent"
