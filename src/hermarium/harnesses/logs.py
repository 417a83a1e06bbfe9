"""Streams a session from a JSON Lines file, and goes on from where it stopped when the file has only grown."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct, field

from hermarium.codec import dumps, loads, plain
from hermarium.harnesses import jsonl
from hermarium.harnesses.entries import MISSHAPEN, misshapen, unreadable
from hermarium.harnesses.file_source import Found
from hermarium.harnesses.jsonl import Position, Record
from hermarium.harnesses.source import ParsedRow, Transcript
from hermarium.model import Usage


class Progress(Struct):
    """All that a reader carries from line to line. It is the cursor."""

    position: Position = field(default_factory=Position)
    records: int = 0
    at: float = 0
    title: str | None = None
    cwd: str | None = None
    model: str | None = None
    totals: list[Usage] = []


State = TypeVar("State", bound=Progress)


class LogReader(ABC, Generic[State]):
    def __init__(self, path: Path, found: Found, fresh: State) -> None:
        self.path, self.found, self.state = path, found, fresh
        fresh.at = found.started_at
        self.result = Transcript(session=found.session(), entries=())

    @abstractmethod
    def entry(self, record: Record, key: str) -> ParsedRow | None:
        """None for a record of another session in the same file. `key` is for a record with no id of its own."""

    def can_resume(self, earlier: State) -> bool:
        return True

    def transcript(self, cursor: str | None) -> Transcript:
        earlier = msgspec.convert(loads(cursor), type(self.state)) if cursor else None
        if earlier and jsonl.has_grown(self.path, earlier.position) and self.can_resume(earlier):
            self.state, self.result.appended = earlier, True
        self.result.entries = self._entries()
        return self.result

    def describe(self) -> None:
        session, state = self.result.session, self.state
        session.title, session.cwd, session.model, session.usage = state.title, state.cwd, state.model, state.totals

    def _entries(self) -> Iterator[ParsedRow]:
        state = self.state
        for number, line, record in jsonl.lines(self.path, state.position):
            state.records += 1
            key, fault = str(state.records), record
            if not isinstance(record, str):
                try:
                    entry = self.entry(record, key)
                except MISSHAPEN as error:
                    fault = misshapen(error)
                else:
                    if entry:
                        yield entry
                    continue
            if not self.found.part:
                yield unreadable(key, state.at, line, plain(f"{self.path}, line {number} {fault}"))
        self.describe()
        state.position.check = jsonl.check_of(self.path, state.position.offset)
        self.result.cursor = dumps(state)
