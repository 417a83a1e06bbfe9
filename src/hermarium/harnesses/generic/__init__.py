"""Harnesses that are described in the settings: a JSON or JSON Lines file for each session, or a folder of messages."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hermarium import disk
from hermarium.codec import dumps, plain, stable_id
from hermarium.errors import SourceError
from hermarium.harnesses import jsonl
from hermarium.harnesses.file_source import FileSource, Found, Scanned
from hermarium.harnesses.folders import files_under
from hermarium.harnesses.generic.keys import RecordKeys
from hermarium.harnesses.generic.parser import GenericParser
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.records import Keys, id_of, object_of, row_of, text_of, unreadable
from hermarium.harnesses.source import Source, SourceRow, Transcript
from hermarium.harnesses.times import epoch
from hermarium.settings import GenericSource, Settings

PARSER = GenericParser

_LINES = (".jsonl", ".ndjson")


def places(settings: Settings) -> list[Path]:
    return [described.path for described in settings.sources.generic]


def discover(settings: Settings) -> list[Source]:
    return [Generic(each) for each in settings.sources.generic if each.enabled and each.path.exists()]


class _Damage(dict[str, Any]):
    """Stands among a session's records for one that can't be read."""


class Generic(FileSource):
    harness = "generic"
    bytes_a_row = 400

    def __init__(self, described: GenericSource) -> None:
        super().__init__(described.name, described.path)
        self._described = described
        self._keys = RecordKeys.of(described)

    def files(self, faults: list[OSError]) -> Iterable[Path]:
        if self._described.glob and not os.access(self.home, os.R_OK):
            faults.append(PermissionError(0, "Permission denied", str(self.home)))
        return sorted(set(self._candidates(faults)) - set(self.side_files()))

    def side_files(self) -> Iterable[Path]:
        folders = {path.parent for path in self._candidates([])} if self._described.messages_glob else ()
        return sorted({path for folder in folders for path in self._message_files(folder, "*", "*")})

    def side_stamp(self, path: Path, found: Found) -> str:
        return f"{self._described} {disk.stamp(*self._own_files(path, found.name))}"

    def stamp(self) -> str:
        return stable_id(super().stamp(), self._described)

    def scan(self, path: Path, before: Scanned) -> Scanned:
        head, records = self._contents(path)
        if not (records or (head and self._described.messages_glob)):
            return Scanned()
        spoken_expected = len(records) > 1 or (
            records and path.suffix.lower() not in _LINES
        )  # One line may be a header.
        spoken = [record for record in records if self._keys.place(record, "role")]
        if spoken_expected and not any(self._keys.place(record, "text") for record in spoken):
            raise SourceError("has no message with both a role and a text. Set `role_key` and `text_key`.")
        times = (epoch(self._keys.value(record, "time")) for record in records)
        started_at = epoch(self._keys.value(head, "started")) or next(filter(None, times), None) or path.stat().st_mtime
        return Scanned([Found(id_of(self._keys.value(head, "id") or path.stem), started_at)])

    def transcript(self, path: Path, found: Found, cursor: str | None) -> Transcript:
        (head, records), session = self._contents(path), found.session()
        filed = [record for file in self._own_files(path, found.name) for record in self._records_in(file)]
        if all(epoch(self._keys.value(record, "time")) for record in filed if not isinstance(record, _Damage)):
            filed.sort(key=lambda record: epoch(self._keys.value(record, "time")) or 0)
        session.title, session.cwd, session.model = (
            text_of(self._keys.value(head, key)) for key in ("title", "cwd", "model")
        )
        session.fields = dumps(head)
        return Transcript(session=session, rows=self._rows(path, records + filed, found.started_at))

    def _rows(self, path: Path, records: list[Record], at: float) -> Iterator[SourceRow]:
        keys = Keys()
        for record in records:
            if isinstance(record, _Damage):
                yield unreadable(record["key"], at, record["stored"], plain(record["flaw"]))
                continue
            written, speaker = self._keys.value(record, "time"), self._keys.speaker(record)
            at = epoch(written) or at
            row = row_of(keys.next(at), at, self._keys.roles.get(speaker) or speaker or "unknown", record)
            if written and epoch(written) is None:
                row.flaw = plain(
                    f"{path}: the time {written!r} is neither ISO 8601 nor epoch, so an earlier one stands"
                )
            yield row

    def _contents(self, path: Path) -> tuple[Record, list[Record]]:
        """What describes the session, and its messages."""
        if path.suffix.lower() in _LINES:
            next(jsonl.records(path), None)  # Raises if no line can be read.
            records = self._records_in(path)
            return self._head_of([record for record in records if not isinstance(record, _Damage)]), records
        if not path.stat().st_size:
            return {}, []
        document = jsonl.document(path)
        if isinstance(document, list):
            return {}, [object_of(each) for each in document]
        head = object_of(document)
        place = None if self._described.messages_glob else self._keys.place(head, "messages")
        if place and isinstance(place[0][place[1]], list):
            return head, [each if isinstance(each, dict) else {"text": each} for each in place[0].pop(place[1])]
        if not self._described.messages_glob:
            raise SourceError("has no list of messages. Set `messages_key`, or leave the file out of `glob`.")
        return head, []

    def _head_of(self, lines: list[Record]) -> Record:
        """The lines before the first message, and what that one says of its session."""
        head: Record = {}
        for record in lines:
            if self._keys.speaker(record) and self._keys.place(record, "text"):
                # A message's own `id` or `name` is not its session's, unless the settings say so.
                own = {"id", "uuid", "name"} - {self._described.id_key, self._described.title_key}
                return {key: value for key, value in record.items() if key not in own} | head
            head = record | head
        return head

    def _records_in(self, path: Path) -> list[Record]:
        if path.suffix.lower() in _LINES:
            return [
                _Damage(key=f"{path.name}:{number}", stored=line, flaw=f"{path}, line {number} {record}")
                if isinstance(record, str)
                else record
                for number, line, record in jsonl.lines(path)
            ]
        try:
            document = jsonl.document(path)
        except SourceError as error:
            return [_Damage(key=id_of(path.name), stored=path.read_bytes(), flaw=f"{path.parent}/{error}")]
        return [object_of(each) for each in (document if isinstance(document, list) else [document])]

    def _candidates(self, faults: list[OSError]) -> list[Path]:
        found: Iterable[Path] = [self.home]
        if self.home.is_dir():
            pattern = self._described.glob
            found = self.home.glob(pattern) if pattern else files_under(self.home, (".json", *_LINES), faults)
        return [Path(os.path.normpath(path)) for path in found if path.is_file() and not path.name.startswith("._")]

    def _own_files(self, path: Path, name: str) -> list[Path]:
        return self._message_files(path.parent, glob.escape(Path(name).name), glob.escape(path.stem))

    def _message_files(self, folder: Path, name: str, stem: str) -> list[Path]:
        """By name, with 2 before 10."""
        pattern = (self._described.messages_glob or "").replace("{id}", name).replace("{stem}", stem)
        found = (Path(os.path.normpath(path)) for path in (folder.glob(pattern) if pattern else ()) if path.is_file())
        return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)))
