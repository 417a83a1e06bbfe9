"""OpenCode's three generations of storage, each read into the same shape."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from msgspec import Struct

from hermarium import disk
from hermarium.codec import loads, stable_id
from hermarium.errors import SourceError
from hermarium.harnesses import jsonl
from hermarium.harnesses.folders import files_under
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.readonly import ReadOnlyDatabase
from hermarium.harnesses.records import id_of, object_of
from hermarium.harnesses.times import epoch
from hermarium.model import Problem

FORK_TITLE = re.compile(r" \(fork #\d+\)$")


class RawMessage(Struct):
    """A message with its parts under `content`, or the reason that it can't be read."""

    id: str
    at: float | None
    record: Record
    flaw: str | None = None


class Head(Struct):
    record: Record  # With the database's column names.
    fingerprint: str
    size: int
    first_at: float | None  # Of its messages, where that is cheap to know.


class Store(ABC):
    def described(self, head: Head) -> Record:
        return head.record

    @abstractmethod
    def messages(self, session: str) -> Iterator[RawMessage]: ...

    def times(self, session: str) -> list[float]:
        return [message.at or 0 for message in self.messages(session)]


class Tables(Store):
    """Only these tables are read. Others in the same database hold credentials."""

    GENERATIONS = (("session_v2", "session_message", "session_part"), ("session", "message", "part"))

    def __init__(self, database: ReadOnlyDatabase, sessions: str, messages: str, parts: str) -> None:
        self._database, self._sessions, self._messages, self._parts = database, sessions, messages, parts
        self._numbered = "seq" in database.columns(messages)

    def heads(self) -> dict[str, Head]:
        messages, parts, heads = self._tallies(self._messages), self._tallies(self._parts), {}
        for record in self._database.records(self._sessions):
            session = id_of(record["id"])
            size, first, *_ = tally = messages.get(session, (0, None))
            heads[session] = Head(record, stable_id(record, tally, parts.get(session)), size, epoch(first))
        return heads

    def messages(self, session: str) -> Iterator[RawMessage]:
        parts: defaultdict[str, list[str]] = defaultdict(list)
        for part in self._rows(self._parts, session, "ordinal" if self._numbered else "time_created, id"):
            parts[part["message_id"]].append(part["data"])
        for row in self._rows(self._messages, session, "seq" if self._numbered else "time_created, id"):
            message, own = RawMessage(id_of(row["id"]), epoch(row["time_created"]), {}), parts.pop(row["id"], [])
            try:
                message.record = {"role": row.get("type"), **loads(row["data"])}
                if own:
                    message.record["content"] = [loads(part) for part in own]
            except (ValueError, TypeError) as error:
                message.record = {"data": row["data"], "content": own}
                message.flaw = f"{self._database.path}, message {message.id} is not valid JSON: {error}"
            yield message

    def times(self, session: str) -> list[float]:
        query = f"SELECT time_created FROM {self._messages} WHERE session_id = ? ORDER BY 1"
        return [epoch(at) or 0 for (at,) in self._database.all(query, (session,))]

    def _rows(self, table: str, session: str, order: str) -> list[Record]:
        columns = self._database.columns(table)
        known = ", ".join(name for name in order.split(", ") if name in columns) or "rowid"
        return self._database.records(table, f"session_id = ? ORDER BY {known}", (session,))

    def _tallies(self, table: str) -> dict[str, Any]:
        """Parts change in place, and their session's row may not."""
        columns = self._database.columns(table)
        if not columns:
            return {}
        created, updated = (name if name in columns else "NULL" for name in ("time_created", "time_updated"))
        measures = f"count(*), min({created}), total({updated} % 1000000007), total(octet_length(data))"
        return {row[0]: row[1:] for row in self._database.all(f"SELECT session_id, {measures} FROM {table} GROUP BY 1")}


class Tree(Store):
    """A JSON file for each session, message and part."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def session_files(self) -> list[Path]:
        return self._files("session")

    def stamp(self, session: Path) -> tuple[str, int]:
        messages = self._files("message", session.stem)
        parts = [part for message in messages for part in self._files("part", message.stem)]
        return stable_id(disk.stamp(session, *messages, *parts)), len(messages)

    def heads(self, superseded: set[str], known: dict[str, Head], problems: list[Problem]) -> dict[str, Head]:
        heads = {}
        for path in self.session_files():
            if (session := id_of(path.stem)) not in superseded:
                try:
                    heads[session] = self._head(path, known.get(session))
                except (SourceError, OSError) as error:
                    problems.append(Problem(str(path), str(error)))
        return heads

    def described(self, head: Head) -> Record:
        record = object_of(jsonl.document(self._folder / head.record["file"]))
        times = {f"time_{name}": at for name, at in object_of(record.get("time")).items()}
        return record | times | {"parent_id": record.get("parentID")}

    def _head(self, path: Path, known: Head | None) -> Head:
        head = Head({"file": str(path.relative_to(self._folder))}, *self.stamp(path), None)
        if known and (known.fingerprint, known.record["file"]) == (head.fingerprint, head.record["file"]):
            return known
        record = self.described(head)
        head.record |= {name: record.get(name) for name in ("title", "time_created", "time_updated")}
        if FORK_TITLE.search(str(record.get("title"))):
            head.first_at = min(self.times(path.stem), default=None)
        return head

    def messages(self, session: str) -> Iterator[RawMessage]:
        found = [self._message(path) for path in self._files("message", session)]
        return iter(sorted(found, key=lambda message: (message.at or 0, message.id)))

    def _message(self, path: Path) -> RawMessage:
        message, parts = RawMessage(id_of(path.stem), None, {}), []
        for file in [path, *self._files("part", path.stem)]:
            try:
                parts.append(object_of(jsonl.document(file)))
            except SourceError as error:
                parts.append({"unreadable": file.read_text(encoding="utf-8", errors="backslashreplace")})
                message.flaw = f"{file.parent}/{error}"
        message.record = {**parts[0], "content": parts[1:]}
        message.at = epoch(object_of(message.record.get("time")).get("created"))
        return message

    def _files(self, *names: str) -> list[Path]:
        faults: list[OSError] = []
        found = list(files_under(self._folder.joinpath(*names), (".json",), faults))
        if faults:
            raise faults[0]
        return found
