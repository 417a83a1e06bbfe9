"""Claude Code: a JSON Lines file for each session and each subagent."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path

from hermarium.codec import checksum, dumps, stable_id
from hermarium.harnesses import jsonl
from hermarium.harnesses.claude_code import outputs
from hermarium.harnesses.claude_code.parser import SIDE_QUESTION, ClaudeCodeParser
from hermarium.harnesses.claude_code.reader import Chains, Reader, is_bookkeeping, is_spoken
from hermarium.harnesses.file_source import NO_MESSAGE, FileSource, Found, Scanned
from hermarium.harnesses.folders import files_under, variable
from hermarium.harnesses.forks import Mark
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.records import id_of, object_of, text_of
from hermarium.harnesses.source import Source, Survey, Transcript
from hermarium.harnesses.times import epoch
from hermarium.settings import Settings

PARSER = ClaudeCodeParser

_SIDECHAIN = re.compile(rb'"isSidechain": ?true')
_CHUNK = 1 << 20
_REPLAYING = (SIDE_QUESTION, "agent-acompact")  # These begin with their parent's context.


def places(settings: Settings) -> list[Path]:
    home = variable("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
    return [settings.sources.claude_code.projects_dir or home / "projects"]


def discover(settings: Settings) -> list[Source]:
    return [ClaudeCode("claude-code", place) for place in places(settings) if place.exists()]


class ClaudeCode(FileSource):
    harness = "claude_code"
    revision = 1

    def files(self, faults: list[OSError]) -> Iterable[Path]:
        found = files_under(self.home, (".jsonl",), faults)
        return (path for path in found if path.name != "journal.jsonl" and path.parent.name != outputs.FOLDER)

    def survey(self, memo: str | None) -> Survey:
        survey = super().survey(memo)
        self._summaries = {leaf: title for file in self.scanned.values() for leaf, title in file.titles.items()}
        return survey

    def scan(self, path: Path, before: Scanned) -> Scanned:
        file, is_agent = Scanned(), path.name.startswith("agent-")
        had_inline = any(found.part for found in before.sessions)
        unseen = max(before.size - 64, 0) if before.size < path.stat().st_size else 0
        inline = not is_agent and (had_inline or _has_sidechains(path, unseen))
        chains, sessions, strange = Chains(), dict[str, Found](), False
        for record in jsonl.records(path, is_spoken):
            strange |= not is_bookkeeping(record)
            if record.get("type") == "summary" and (title := text_of(record.get("summary"))):
                file.titles[id_of(record.get("leafUuid"))] = title
            part = chains.part_of(record) if inline else ""
            if part not in sessions and is_spoken(record):
                sessions[part] = _found(path, record, part)
                if not inline:
                    break
        file.sessions = list(sessions.values())
        file.flaw = NO_MESSAGE if strange and not sessions else None
        return file

    def marks(self, path: Path, found: Found) -> Sequence[Mark]:
        distinct = {record.get("uuid") or index: _mark(record) for index, record in enumerate(_spoken(path, found))}
        return list(distinct.values())

    def transcript(self, path: Path, found: Found, cursor: str | None) -> Transcript:
        parts = {each.part for each in self.scanned[str(path)].sessions if each.part}
        return Reader(path, found, self._summaries, parts).transcript(cursor)


def _found(path: Path, first: Record, part: str) -> Found:
    name, owner = id_of(path.stem), id_of(first.get("sessionId")) or None
    found = Found(name, epoch(first.get("timestamp")) or path.stat().st_mtime, part)
    if part:
        found.name, found.parent, found.subagent = f"agent-{part}", name, True
        return found
    found.opening = stable_id(*_mark(first))
    if name.startswith("agent-"):
        folder = next((each.parent.name for each in path.parents if each.name == "subagents"), None)
        found.parent, found.subagent = owner or (folder and id_of(folder)), True
        found.copies_from = found.parent if name.startswith(_REPLAYING) else None
    else:
        replayed = owner if owner != name and path.with_name(f"{Path(owner or '').name}.jsonl").exists() else None
        found.copies_from = id_of(object_of(first.get("forkedFrom")).get("sessionId")) or replayed
    return found


def _spoken(path: Path, found: Found) -> Iterator[Record]:
    return (each for each in jsonl.records(path) if is_spoken(each) and (found.subagent or not each.get("isSidechain")))


def _mark(record: Record) -> Mark:
    message = object_of(record.get("message"))
    return epoch(record.get("timestamp")) or 0, checksum(dumps([message.get("id"), message.get("content")]))


def _has_sidechains(path: Path, offset: int) -> bool:
    with path.open("rb") as file:
        file.seek(offset)
        return any(_SIDECHAIN.search(chunk + file.readline()) for chunk in iter(partial(file.read, _CHUNK), b""))
