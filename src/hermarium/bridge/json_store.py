"""The bridge's small private files, which many processes share."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from hermarium import disk
from hermarium.codec import dumps
from hermarium.errors import HermariumError


class Damaged(HermariumError):
    """The next change keeps the file aside and begins a new one."""


class JsonStore[T]:
    """Records by name, in one JSON file."""

    def __init__(self, folder: Path, name: str, kind: type[T]) -> None:
        self._folder, self._name, self._kind = folder, name, kind
        self.path = folder / "bridge" / f"{name}.json"

    def read(self) -> dict[str, T]:
        try:
            records = msgspec.json.decode(self.path.read_text(encoding="utf-8-sig"), type=dict[str, msgspec.Raw])
            return {name: msgspec.json.decode(record, type=self._kind) for name, record in records.items()}
        except FileNotFoundError:
            return {}
        except ValueError:
            raise Damaged(f"{self.path} is damaged. Run `hermarium connect` again: it keeps that file aside.") from None

    def whatever_is_readable(self) -> dict[str, T]:
        try:
            return self.read()
        except Damaged:
            return {}

    @contextmanager
    def changing(self) -> Iterator[dict[str, T]]:
        with lock(self._folder, self._name):
            try:
                records = self.read()
            except Damaged:
                self.path.rename(self.path.with_suffix(f".damaged-{time.time_ns()}"))
                records = {}
            before = dumps(records)
            yield records
            if (after := dumps(records)) != before:
                disk.write_durably(self.path, after.encode())


def lock(folder: Path, name: str) -> FileLock:
    return FileLock(disk.private_folder(disk.private_folder(folder) / "bridge") / f"{name}.lock", poll_interval=0.01)
