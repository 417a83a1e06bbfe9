"""Installs the capture plugin in a profile, takes it out again, and says how it stands."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from hermarium import disk, plugin
from hermarium.codec import dumps, json_object
from hermarium.errors import HermariumError, SourceError
from hermarium.harnesses.hermes.spool import spools_in
from hermarium.harnesses.hermes.store import Store
from hermarium.plugin import spool
from hermarium.plugin.host import NAME, POINTER
from hermarium.settings import read_yaml


def folder_in(home: Path) -> Path:
    """Outside Hermes' own code, so `hermes update` leaves it alone."""
    return home / "plugins" / NAME


def install(home: Path, data_folder: Path, allow_dirs: Sequence[Path]) -> None:
    from hermarium.harnesses.hermes.config_edit import edit_config

    def enable(plugins: Any) -> None:
        if NAME not in _names(plugins, "enabled"):
            plugins["enabled"] = _names(plugins, "enabled")
            plugins["enabled"].append(NAME)
        _unlist(plugins, "disabled")

    edit_config(home / "config.yaml", {"plugins": enable, "trace": lambda trace: trace.update(capture=True)})
    spool.prepare(spool.folder_for(spools_in(data_folder), home))
    pointer = dumps({"spools": str(spools_in(data_folder)), "allow_dirs": list(map(str, allow_dirs))})
    folder = folder_in(home)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in (_files() | {POINTER: pointer.encode()}).items():
        if not _holds(folder / name, content):
            draft = disk.write_draft(folder, content)
            draft.chmod(0o644)  # Hermes may run as another user, and none of this is secret.
            disk.publish(draft, folder / name)


def uninstall(home: Path) -> None:
    from hermarium.harnesses.hermes.config_edit import edit_config

    def disable(plugins: Any) -> None:
        _unlist(plugins, "enabled")
        _unlist(plugins, "disabled")

    edit_config(home / "config.yaml", {"plugins": disable, "trace": lambda trace: trace.pop("capture", None)})
    if folder_in(home).exists():
        shutil.rmtree(folder_in(home))


def installed_for(home: Path) -> Path | None:
    """The folder of spools that the profile's plugin writes to, if it has one."""
    pointer = folder_in(home) / POINTER
    return Path(json_object(pointer.read_bytes()).get("spools", "")) if pointer.exists() else None


def installed_at(home: Path) -> float:
    return (folder_in(home) / POINTER).stat().st_mtime


def is_current(home: Path) -> bool:
    return all(_holds(folder_in(home) / name, content) for name, content in _files().items())


def config_of(home: Path) -> dict[str, Any]:
    return _config(home / "config.yaml", disk.stamp(home / "config.yaml"))


def has_gateway(home: Path) -> bool:
    if any((home / name).exists() for name in ("gateway_state.json", "gateway.pid", "sessions/sessions.json")):
        return True
    return _has_routes(home, disk.stamp(home / "state.db", home / "state.db-wal"))


@lru_cache(maxsize=256)
def _config(path: Path, _stamp: str) -> dict[str, Any]:
    return read_yaml(path) if path.exists() else {}


@lru_cache(maxsize=256)
def _has_routes(home: Path, _stamp: str) -> bool:
    try:
        with closing(Store(home / "state.db")) as store:
            return any(store.routes(home / "sessions" / "sessions.json"))
    except (SourceError, OSError):
        return False  # Sync reports it.


@cache
def _files() -> dict[str, bytes]:
    source = Path(plugin.__file__).parent
    return {path.name: path.read_bytes() for path in source.iterdir() if path.suffix in (".py", ".yaml")}


def _holds(path: Path, content: bytes) -> bool:
    return path.exists() and path.read_bytes() == content


def _names(plugins: Any, key: str) -> Any:
    names = plugins.get(key)
    if not isinstance(names, list | None):
        raise HermariumError(f"`plugins.{key}` in Hermes' config.yaml must be a list.")
    return [] if names is None else names


def _unlist(plugins: Any, key: str) -> None:
    """An emptied list stays: where there is none, Hermes' next migration enables every plugin that it finds."""
    if NAME in _names(plugins, key):
        plugins[key].remove(NAME)
