"""A restore bundle: one JSON file with all that it takes to undo a change. Every later release must open it."""

import base64
import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from hermarium import disk
from hermarium.codec import dumps, json_object
from hermarium.errors import HermariumError
from hermarium.harnesses.hermes.writeback.merging import Merge
from hermarium.harnesses.hermes.writeback.reviving import Revival
from hermarium.harnesses.hermes.writeback.snapshot import Record
from hermarium.harnesses.hermes.writeback.titles import Rename

FORMAT, VERSION = "hermarium-restore-bundle", 2


class Original(Struct, frozen=True):
    bot: str  # The bot's key.
    harness: str
    session: str


class Bundle(Struct, kw_only=True):
    """Has a merge, a revival or renames."""

    id: str
    at: float
    bot: str  # The key of the profile that was changed.
    database: str
    sources: list[Original]
    merge: Merge | None = None
    revival: Revival | None = None
    renames: list[Rename] = []

    @property
    def version(self) -> int:
        """The lowest that can say it, so that an older release still restores what it understands."""
        return 2 if self.revival or (self.merge and self.merge.originals.withheld) else 1


def save(bundle: Bundle, path: Path) -> None:
    """Returns once the file is on disk and reads back as the very same bundle."""
    content = msgspec.to_builtins(bundle, builtin_types=[bytes])
    for row in _rows(content):
        row |= {
            name: {"base64": base64.b64encode(value).decode()} for name, value in row.items() if type(value) is bytes
        }
    document = {"format": FORMAT, "version": bundle.version, "sha256": _checksum(content), "content": content}
    disk.write_durably(path, dumps(document).encode())
    if load(path) != bundle:
        raise HermariumError(f"{path} does not read back as it was written, so Hermes was not changed.")


def load(path: Path) -> Bundle:
    document = json_object(path.read_bytes())
    damaged = HermariumError(f"{path} is damaged, or is not a restore bundle.")
    if document.get("format") != FORMAT or not isinstance(version := document.get("version"), int):
        raise damaged
    if version > VERSION:
        raise HermariumError(
            f"{path} is a version {version} bundle, and this release reads {VERSION}. Upgrade Hermarium."
        )
    content = document.get("content")
    if not isinstance(content, dict) or document.get("sha256") != _checksum(content):
        raise damaged
    for row in _rows(content):
        row |= {name: base64.b64decode(value["base64"]) for name, value in row.items() if isinstance(value, dict)}
    return msgspec.convert(content, Bundle)


def _rows(content: dict[str, Any]) -> list[Record]:
    tables = content["merge"]["originals"] if content["merge"] else {}
    return [row for table in tables.values() if isinstance(table, list) for row in table if isinstance(row, dict)]


def _checksum(content: dict[str, Any]) -> str:
    """Of a form that the standard library fixes, so that no other library's new release can change it."""
    return sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
