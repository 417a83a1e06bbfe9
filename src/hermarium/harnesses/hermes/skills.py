"""Puts a skill where a Hermes profile looks for it."""

from pathlib import Path

from hermarium import disk


def install(home: Path, category: str, name: str, text: str) -> Path:
    path = home / "skills" / category / name / "SKILL.md"
    disk.write_durably(path, text.encode())
    return path
