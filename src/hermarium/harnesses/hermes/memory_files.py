"""The files that hold what a Hermes bot remembers: its notes, its user's profile, its character and its own skills."""

import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hermarium import disk
from hermarium.codec import json_object
from hermarium.harnesses import jsonl
from hermarium.harnesses.records import blocks_of, id_of, object_of
from hermarium.harnesses.times import epoch

MEMORY, USER, SOUL, SKILL = "MEMORY.md", "USER.md", "SOUL.md", "SKILL.md"
_SEPARATOR = "\n§\n"
_SEPARATOR_LINE = re.compile(r"^§[ \t]*$", re.MULTILINE)
_SUPPORTING = ("references", "templates", "scripts", "assets")
_LARGEST = 1 << 20
_NAME = re.compile(r"^name:\s*['\"]?(.+?)['\"]?\s*$", re.MULTILINE)
_SHA256 = re.compile("[0-9a-f]{64}")


class PastVersion(NamedTuple):
    file: str
    at: float
    path: Path


def has_entries(file: str) -> bool:
    return file in (MEMORY, USER)


def entries_in(text: str | None) -> list[str]:
    return list(dict.fromkeys(filter(None, map(str.strip, _SEPARATOR_LINE.split(text or "")))))


def text_of_entries(entries: list[str]) -> str:
    return _SEPARATOR.join(entries)


def skill_file(skill: str, path: str = SKILL) -> str:
    """A skill is known by its name, whichever category it is filed under."""
    return id_of(f"skills/{PurePosixPath(skill).name}/{path}")


def is_binary(file: str, text: str) -> bool:
    """A skill's assets may be pictures and the like."""
    return "\0" in text and not file.endswith(".md")


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="replace")


def stamp(home: Path) -> str:
    paths = paths_in(home)
    return f"{list(paths)} {disk.stamp(*paths.values())}"


def paths_in(home: Path) -> dict[str, Path]:
    """By the name that the vault gives each."""
    own = {MEMORY: home / "memories" / MEMORY, USER: home / "memories" / USER, SOUL: home / SOUL}
    foreign = _foreign_skills(home / "skills")
    for folder in _skill_folders(home / "skills", foreign):
        inside = folder.resolve()
        for path in [folder / SKILL, *(path for name in _SUPPORTING for path in folder.glob(f"{name}/**/*"))]:
            relative = path.relative_to(folder)
            if path.resolve() == inside / relative:  # A bot can write links into its skills, so none is followed.
                own[skill_file(folder.name, relative.as_posix())] = path
    return {file: path for file, path in own.items() if path.is_file() and path.stat().st_size <= _LARGEST}


def past_versions(home: Path) -> Iterator[PastVersion]:
    """From 0.22 on, Hermes logs what its skill tool writes, the background review's changes included."""
    ledger = home / "skills" / ".curator_ledger.jsonl"
    for _, _, record in jsonl.lines(ledger) if ledger.is_file() else ():
        if isinstance(record, dict) and (at := epoch(record.get("ts"))):
            skill = PurePosixPath(id_of(record.get("skill"))).name
            for written in blocks_of(record.get("after")):
                _, found, path = id_of(written.get("path")).replace("\\", "/").rpartition(f"/{skill}/")
                if found and _SHA256.fullmatch(sha256 := id_of(written.get("sha256"))):
                    yield PastVersion(skill_file(skill, path), at, home / ".curator_backups" / "blobs" / sha256)


def _foreign_skills(skills: Path) -> set[str]:
    """Those that came with Hermes, or from its hub."""
    manifest, lock = skills / ".bundled_manifest", skills / ".hub" / "lock.json"
    bundled = {line.partition(":")[0].strip() for line in read(manifest).splitlines()} if manifest.is_file() else set()
    return bundled | object_of(json_object(read(lock)).get("installed") if lock.is_file() else None).keys()


def _skill_folders(folder: Path, foreign: set[str]) -> Iterator[Path]:
    try:
        with os.scandir(folder) as found:
            inner = sorted(each.name for each in found if each.is_dir(follow_symlinks=False) and each.name[0] != ".")
    except FileNotFoundError, NotADirectoryError:
        return
    for name in inner:
        if not os.path.isfile(f"{folder}/{name}/{SKILL}"):  # noqa: PTH113
            yield from _skill_folders(folder / name, foreign)
        elif name not in foreign and _declared_name(folder / name / SKILL) not in foreign:
            yield folder / name


def _declared_name(skill: Path) -> str | None:
    """A bundled skill is listed under it, and its folder may have another."""
    return named[1] if (named := _NAME.search(read(skill))) else None
