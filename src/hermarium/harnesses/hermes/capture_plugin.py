"""Installs the capture plugin in a profile, takes it out again, and says how it stands."""

import shutil
from collections.abc import Sequence
from contextlib import closing
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from hermarium import disk, plugin
from hermarium.codec import dumps, json_object
from hermarium.errors import SourceError
from hermarium.harnesses.hermes import plugin_files
from hermarium.harnesses.hermes.spool import spools_in
from hermarium.harnesses.hermes.store import Store
from hermarium.plugin import spool
from hermarium.plugin.host import NAME, POINTER
from hermarium.settings.loading import read_yaml
lazy from hermarium.harnesses.hermes.config_edit import edit_config


def folder_in(home: Path) -> Path:
    """Outside Hermes' own code, so `hermes update` leaves it alone."""
    return home / "plugins" / NAME


def install(home: Path, data_folder: Path, allow_dirs: Sequence[Path]) -> None:
    enable = partial(plugin_files.enable, NAME)
    edit_config(home / "config.yaml", {"plugins": enable, "trace": lambda trace: trace.update(capture=True)})
    spool.prepare(spool.folder_for(spools_in(data_folder), home))
    pointer = dumps({"spools": str(spools_in(data_folder)), "allow_dirs": list(map(str, allow_dirs))})
    plugin_files.write(folder_in(home), _files() | {POINTER: pointer.encode()})


def uninstall(home: Path) -> None:
    disable = partial(plugin_files.unlist, NAME)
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
    return plugin_files.holds(folder_in(home), _files())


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
    except SourceError, OSError:
        return False  # Sync reports it.


def _files() -> dict[str, bytes]:
    return plugin_files.files_in(Path(plugin.__file__).parent)
