"""Streams a session from a JSON Lines file, and goes on from where it stopped when the file has only grown."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct, field

from hermarium.codec import dumps, loads, plain
from hermarium.harnesses import jsonl
from hermarium.harnesses.file_source import Found
from hermarium.harnesses.jsonl import Position, Record
from hermarium.harnesses.records import unreadable
from hermarium.harnesses.source import SourceRow, Transcript


class Progress(Struct):
    """All that a reader carries from line to line. It is the cursor."""

    position: Position = field(default_factory=Position)
    records: int = 0
    at: float = 0
    title: str | None = None
    cwd: str | None = None


class LogReader[State: Progress](ABC):
    def __init__(self, path: Path, found: Found, fresh: State) -> None:
        self.path, self.found, self.state = path, found, fresh
        fresh.at = found.started_at
        self.result = Transcript(session=found.session(), rows=())

    @abstractmethod
    def row(self, record: Record, key: str) -> SourceRow | None:
        """None for a record of another session in the same file. `key` is for a record with no id of its own."""

    def can_resume(self, earlier: State) -> bool:
        return True

    def transcript(self, cursor: str | None) -> Transcript:
        earlier = msgspec.convert(loads(cursor), type(self.state)) if cursor else None
        if earlier and jsonl.has_grown(self.path, earlier.position) and self.can_resume(earlier):
            self.state, self.result.appended = earlier, True
        self.result.rows = self._rows()
        return self.result

    def describe(self) -> None:
        session, state = self.result.session, self.state
        session.title, session.cwd = state.title, state.cwd

    def _rows(self) -> Iterator[SourceRow]:
        state = self.state
        for number, line, record in jsonl.lines(self.path, state.position):
            state.records += 1
            if not isinstance(record, str):
                if row := self.row(record, str(state.records)):
                    yield row
            elif not self.found.part:
                yield unreadable(str(state.records), state.at, line, plain(f"{self.path}, line {number} {record}"))
        self.describe()
        state.position.check = jsonl.check_of(self.path, state.position.offset)
        self.result.cursor = dumps(state)
