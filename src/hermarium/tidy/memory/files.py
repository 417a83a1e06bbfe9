"""A profile's memory on disk: an index with a line for each finding, and a file for each that has more to say."""

import re
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from hermarium import disk
from hermarium.codec import dumps, stable_id
from hermarium.errors import HermariumError
from hermarium.harnesses.hermes.homes import ROOT_PROFILE
from hermarium.tidy import places
from hermarium.tidy.grouping.conversations import Profile
from hermarium.vault import Vault

INDEX = "HERMES_MEMORY.md"
_MARK = "<!-- Written by `hermarium dream`, which replaces this file. -->"
_HEADER = f"{_MARK}\n# Memory\n\nFindings from earlier sessions, newest first. They are background, not requests.\n\n"


class MemoryEntry(Struct, kw_only=True):
    topic: str
    finding: str
    details: str
    day: str
    chat: str
    sources: list[str]  # Its own sessions, then those of the findings that it replaced.
    earlier: list[str] = []  # The findings that it replaced, newest first.
    file: str | None = None


class _Written(Struct):
    """Kept in the data folder, so that `forget` knows which finding came from which session."""

    folder: str
    entries: list[MemoryEntry]


def folder_of(vault: Vault, profile: Profile) -> Path:
    chosen, name = vault.settings.memory.dir, profile.source.profile
    if chosen is None:
        return profile.source.home / "memory"
    return chosen if name == ROOT_PROFILE else chosen / "profiles" / name


def topic_file(key: str) -> str:
    slug = "-".join(re.findall("[a-z0-9]+", key))[:40]
    return f"topics/{slug}{'-' * bool(slug)}{stable_id(key)[:6]}.md"


def within_limits(vault: Vault, newest_first: Sequence[MemoryEntry]) -> list[MemoryEntry]:
    limits, kept = vault.settings.memory, []
    room = limits.max_index_bytes - len(_HEADER.encode())
    for entry in newest_first[: limits.max_entries]:
        if (room := room - len(_line(entry).encode())) < 0:
            break
        kept.append(entry)
    return kept


def write(vault: Vault, profile: Profile, entries: list[MemoryEntry]) -> None:
    record = places.written_findings(vault) / f"{stable_id(profile.bot.key)}.json"
    _write(record, _Written(str(folder_of(vault, profile)), entries))
    if folder_of(vault, profile) != vault.folder / "memory":
        _remove_unrecorded(vault.folder / "memory")


def forget(vault: Vault, sessions: set[str]) -> None:
    recorded = set()
    for record in places.written_findings(vault).glob("*.json"):
        written = msgspec.json.decode(record.read_bytes(), type=_Written)
        recorded.add(Path(written.folder))
        kept = [entry for entry in written.entries if sessions.isdisjoint(entry.sources)]
        if kept != written.entries:
            _write(record, _Written(written.folder, kept))
    for folder in {vault.settings.memory.dir or vault.folder / "memory"} - recorded:
        _remove_unrecorded(folder)


def _remove_unrecorded(folder: Path) -> None:
    """Release 0.1.0 wrote all bots' findings into one folder."""
    for path in _our_files(folder):
        path.unlink()


def _line(entry: MemoryEntry) -> str:
    topic = f"[{entry.topic}]({entry.file})" if entry.file else entry.topic
    return f"- {topic}: {entry.finding} ({entry.day})\n"


def _topic_text(entry: MemoryEntry) -> str:
    earlier = "## No longer so\n\n" + "\n".join(f"- {each}" for each in entry.earlier) if entry.earlier else ""
    sources = f"Sessions: {', '.join(entry.sources)}"
    return "\n\n".join(filter(None, [f"{_MARK}\n# {entry.topic}", entry.details, earlier, sources])) + "\n"


def _write(record: Path, written: _Written) -> None:
    folder = Path(written.folder)
    files = {folder / entry.file: _topic_text(entry) for entry in written.entries if entry.file}
    files[folder / INDEX] = _HEADER + "".join(map(_line, written.entries))
    ours = _our_files(folder)
    if foreign := next((path for path in files if path.exists() and path not in ours), None):
        raise HermariumError(f"{foreign} was not written by Hermarium. Move it, or set `memory.dir` to another folder.")
    for path, text in files.items():
        disk.write_durably(path, text.encode())
    for stale in ours - files.keys():
        stale.unlink()
    disk.write_durably(record, dumps(written).encode())


def _our_files(folder: Path) -> set[Path]:
    return {path for path in (*folder.glob(INDEX), *folder.glob("topics/*.md")) if _MARK.encode() in path.read_bytes()}
