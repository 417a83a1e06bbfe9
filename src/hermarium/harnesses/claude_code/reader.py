"""Reads the lines of a Claude Code transcript as rows."""

from collections.abc import Collection, Mapping
from copy import copy
from pathlib import Path

from hermarium.harnesses import jsonl
from hermarium.harnesses.claude_code.outputs import full_outputs
from hermarium.harnesses.claude_code.parser import FULL_OUTPUTS, places, queued_command
from hermarium.harnesses.file_source import Found
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.logs import LogReader, Progress
from hermarium.harnesses.records import blocks_of, id_of, object_of, row_of, text_in, text_of
from hermarium.harnesses.source import SourceRow
from hermarium.harnesses.times import epoch

_TITLES = {"summary": (1, "summary"), "ai-title": (2, "aiTitle"), "custom-title": (3, "customTitle")}


def is_spoken(record: Record) -> bool:
    return record.get("type") in ("user", "assistant")


def is_bookkeeping(record: Record) -> bool:
    """Claude Code writes such records even for a session in which nothing is said."""
    return bool(record.get("type")) and (record["type"] == "system" or not record.keys() & {"message", "role", "text"})


class Chains:
    """Version 1 writes subagents into their parent's file, each as a chain of records."""

    def __init__(self) -> None:
        self._parts: dict[str, str] = {}

    def part_of(self, record: Record) -> str:
        if not record.get("isSidechain"):
            return ""
        uuid = id_of(record.get("uuid"))
        part = self._parts.get(id_of(record.get("parentUuid"))) or id_of(record.get("agentId")) or uuid or "inline"
        self._parts[uuid] = part
        return part


class _Progress(Progress):
    spoken: int = 0
    latest: float = 0
    title_rank: int = 0


class Reader(LogReader[_Progress]):
    def __init__(self, path: Path, found: Found, summaries: Mapping[str, str], parts: Collection[str]) -> None:
        super().__init__(path, found, _Progress())
        self._summaries, self._parts, self._chains = summaries, parts, Chains()
        self._uuids: set[int] = set()

    def can_resume(self, earlier: _Progress) -> bool:
        """Only a whole read can tell a replayed record, or a subagent's, from a new one."""
        added = (record for _, _, record in jsonl.lines(self.path, copy(earlier.position)))
        times = (epoch(each.get("timestamp")) for each in added if isinstance(each, dict) and is_spoken(each))
        return not self._parts and all(at is None or at > earlier.latest for at in times)

    def row(self, record: Record, key: str) -> SourceRow | None:
        if self._parts:
            part = self._chains.part_of(record)
            if (part if part in self._parts else "") != self.found.part:
                return None
        state, kind, uuid = self.state, id_of(record.get("type")), id_of(record.get("uuid"))
        at = state.at = epoch(record.get("timestamp")) or state.at
        if uuid:
            if hash(uuid) in self._uuids:
                return row_of(key, at, "replay", record)
            self._uuids.add(hash(uuid))
            self._entitle(1, self._summaries.get(key := uuid))
        if is_spoken(record):
            state.spoken += 1
            state.latest, state.cwd = max(state.latest, at), state.cwd or text_of(record.get("cwd"))
            if kind == "user" and (outputs := full_outputs(record, self.path)):
                record[FULL_OUTPUTS] = outputs
            row = row_of(key, at, "tool" if _holds_only_results(record) else kind, record, places)
            row.inherited = state.spoken <= self.found.copied
            return row
        if queued_command(record):
            row = row_of(key, at, "user", record, places)
            row.inherited = state.spoken < self.found.copied
            return row
        if kind in _TITLES and (kind != "summary" or hash(id_of(record.get("leafUuid"))) in self._uuids):
            self._entitle(_TITLES[kind][0], text_of(record.get(_TITLES[kind][1])))
        return row_of(key, at, kind or "unknown", record)

    def _entitle(self, rank: int, title: str | None) -> None:
        if title and rank >= self.state.title_rank:
            self.state.title_rank, self.state.title = rank, title


def _holds_only_results(record: Record) -> bool:
    """It also drops the second copy that such a record has of a command's output."""
    blocks = blocks_of(object_of(record.get("message")).get("content"))
    if not blocks or any(block.get("type") != "tool_result" for block in blocks):
        return False
    repeated = object_of(record.get("toolUseResult"))
    if repeated.get("stdout") and repeated["stdout"] == text_in(blocks[0].get("content")):
        del repeated["stdout"]
    return True
