"""Reads the lines of a Codex rollout as rows."""

from pathlib import Path

from hermarium.codec import dumps
from hermarium.harnesses.codex.parser import is_item, payload_of, places
from hermarium.harnesses.file_source import Found
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.logs import LogReader, Progress
from hermarium.harnesses.records import id_of, object_of, row_of, text_of
from hermarium.harnesses.source import SourceRow
from hermarium.harnesses.spending import count
from hermarium.harnesses.times import epoch


def turn_of(record: Record) -> str:
    payload = object_of(record.get("payload"))
    opens = record.get("type") == "turn_context" or payload.get("type") == "task_started"
    return id_of(payload.get("turn_id")) if opens else ""


class _Progress(Progress):
    meta: str = ""
    own_from: int | None = None  # The ordinal at which a subagent's copy of its parent ends.
    turn: str = ""
    turns: int = 0


class Reader(LogReader[_Progress]):
    def __init__(self, path: Path, found: Found, title: str | None) -> None:
        super().__init__(path, found, _Progress())
        self._title = title

    def describe(self) -> None:
        super().describe()
        self.result.session.title, self.result.session.fields = self._title, self.state.meta or "{}"

    def row(self, record: Record, key: str) -> SourceRow:
        state, kind, payload = self.state, record.get("type"), payload_of(record)
        if payload is not record:
            state.at = epoch(record.get("timestamp")) or state.at
        if (turn := turn_of(record)) and turn != state.turn:
            state.turn, state.turns = turn, state.turns + 1
        if state.own_from is not None:
            inherited = count(record.get("ordinal", state.records - 1)) < state.own_from
        else:
            inherited = self.found.copied >= max(state.turns, 1)
        if not state.meta and (kind == "session_meta" or (kind is None and "id" in record)):
            row = row_of(key, state.at, "session_meta", record, places)
            state.meta, state.cwd = dumps(payload), text_of(payload.get("cwd"))
            state.own_from = count(payload.get("subagent_history_start_ordinal")) or None
            self.result.system_prompt = row.content
            self.describe()
        else:
            row = row_of(key, state.at, _role_of(record), record, places)
        row.inherited = inherited
        return row


def _role_of(record: Record) -> str:
    item, kind = payload_of(record), id_of(record.get("type")) or "state"
    if not is_item(record):
        return "user" if kind == "compacted" else kind
    if str(item.get("type")).endswith("_output"):
        return "tool"
    return "user" if item.get("type") == "message" and item.get("role") != "assistant" else "assistant"
