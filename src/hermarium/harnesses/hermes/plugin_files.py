"""Puts a plugin of ours into a profile, and lists it in Hermes' settings."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from hermarium import disk
from hermarium.errors import HermariumError


@cache
def files_in(source: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in source.iterdir() if path.suffix in (".py", ".yaml")}


def holds(folder: Path, files: Mapping[str, bytes]) -> bool:
    return all((folder / name).exists() and (folder / name).read_bytes() == content for name, content in files.items())


def write(folder: Path, files: Mapping[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        if not holds(folder, {name: content}):
            draft = disk.write_draft(folder, content)
            draft.chmod(0o644)  # Hermes may run as another user, and none of this is secret.
            disk.publish(draft, folder / name)


def enable(name: str, plugins: Any) -> None:
    """`plugins` is that section of Hermes' settings."""
    if name not in _names(plugins, "enabled"):
        plugins["enabled"] = _names(plugins, "enabled")
        plugins["enabled"].append(name)
    _unlist(name, plugins, "disabled")


def unlist(name: str, plugins: Any) -> None:
    _unlist(name, plugins, "enabled")
    _unlist(name, plugins, "disabled")


def _names(plugins: Any, key: str) -> Any:
    names = plugins.get(key)
    if not isinstance(names, list | None):
        raise HermariumError(f"`plugins.{key}` in Hermes' config.yaml must be a list.")
    return [] if names is None else names


def _unlist(name: str, plugins: Any, key: str) -> None:
    """An emptied list stays: where there is none, Hermes' next migration enables every plugin that it finds."""
    if name in _names(plugins, key):
        plugins[key].remove(name)
