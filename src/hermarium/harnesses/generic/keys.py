"""Finds a described harness's values in its records, by the keys in the settings or else the usual ones."""

from typing import Any

from msgspec import Struct

from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.markers import respelt
from hermarium.harnesses.records import Place, id_of, object_of
from hermarium.settings import GenericSource

_USUAL_KEYS = {
    "id": "id session_id sessionId uuid",
    "title": "title name summary description",
    "cwd": "cwd directory working_dir workingDirectory project_dir",
    "model": "model model_name modelId",
    "started": "started_at created_at createdAt startTime start_time created time.created timestamp",
    "messages": "messages history turns conversation chat",
    "role": "role message.role author.role author sender speaker from type",
    "text": "content text message.content parts body value message",
    "time": "timestamp created_at createdAt time.created time created ts date",
}


class RecordKeys(Struct):
    dotted: dict[str, list[str]]  # For each value, the paths to try.
    roles: dict[str, str]  # From the harness's names to `user` and `assistant`.

    @classmethod
    def of(cls, described: GenericSource) -> RecordKeys:
        chosen = {what: getattr(described, f"{what}_key") for what in _USUAL_KEYS}
        roles = {role.casefold(): "assistant" for role in described.bot_roles}
        roles |= {role.casefold(): "user" for role in described.human_roles}
        return cls({what: [key] if key else _USUAL_KEYS[what].split() for what, key in chosen.items()}, roles)

    def candidates(self, record: Record, what: str) -> list[Place]:
        found = []
        for dotted in self.dotted[what]:
            *steps, key = dotted.split(".")
            holder = record
            for step in steps:
                holder = object_of(holder.get(step))
            found.append((holder, key))
        return found

    def place(self, record: Record, what: str) -> Place | None:
        for holder, key in self.candidates(record, what):
            if holder.get(key) is not None and (what == "text" or not isinstance(holder[key], dict)):
                return holder, key
        return None

    def value(self, record: Record, what: str) -> Any:
        place = self.place(record, what)
        return place[0][place[1]] if place else None

    def speaker(self, record: Record) -> str:
        """A `type` may be a role, or any other sort of record."""
        place = self.place(record, "role")
        named: str = respelt(id_of(place[0][place[1]]).strip().casefold(), self.roles) if place else ""
        return named if place and (place[1] != "type" or named in self.roles) else ""
