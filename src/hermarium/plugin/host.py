"""The boundary with Hermes: which profile a callback is for, whether it opted in, and that no failure gets out."""

import functools
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from .spool import DEFAULT_CAP_MB, Spool, folder_for

NAME = "hermarium-capture"
POINTER = "hermarium.json"  # Beside the installed plugin: where the spools are, and which files may be copied.
FAULT = "A part of the plugin fails on this Hermes"

P = ParamSpec("P")
T = TypeVar("T")

_log = logging.getLogger(__name__)
_logged: set[str] = set()
_spools: dict[Path, tuple[object, Spool | None]] = {}


def contained(callback: Callable[P, T]) -> Callable[P, T | None]:
    """A failure is logged once and left for `capture status`. It never reaches the bot."""

    @functools.wraps(callback)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T | None:
        try:
            return callback(*arguments, **keywords)
        except Exception as error:
            # The text of an error may quote a transcript, so only its kind is told.
            cause = f"{FAULT} ({type(error).__name__} in {callback.__name__})"
            if cause not in _logged:
                _logged.add(cause)
                _log.warning("Hermarium could not capture: %s", cause)
            with suppress(Exception):
                if spool := spool_of():
                    spool.note_trouble(cause)
            return None

    return call


def known_hooks() -> set[str]:
    return set(import_module("hermes_cli.plugins").VALID_HOOKS)


def section(config: Any, name: str) -> dict[str, Any]:
    found = config.get(name)
    return found if isinstance(found, dict) else {}


def is_listed(config: Any) -> bool:
    enabled, disabled = (section(config, "plugins").get(key) for key in ("enabled", "disabled"))
    return isinstance(enabled, list) and NAME in enabled and not (isinstance(disabled, list) and NAME in disabled)


def is_switched_on(config: Any) -> bool:
    return str(section(config, "trace").get("capture")).lower() in ("true", "yes", "on", "1")


def cap_of(config: Any) -> int:
    return int(float(section(config, "trace").get("spool_max_mb") or DEFAULT_CAP_MB) * 1_000_000)


def spool_of(home: Path | None = None) -> Spool | None:
    """None unless this very profile opted in: one process fires its plugins for every profile that it serves."""
    home = home or Path(import_module("hermes_constants").get_hermes_home())
    pointer = home / "plugins" / NAME / POINTER
    try:
        stamp = [(status.st_mtime_ns, status.st_size) for status in (pointer.stat(), (home / "config.yaml").stat())]
    except FileNotFoundError:
        return None
    if home not in _spools or _spools[home][0] != stamp:
        config, spool = _config_of(home), None
        if is_listed(config) and is_switched_on(config):
            told = json.loads(pointer.read_bytes())
            folder = Path(section(config, "trace").get("spool") or folder_for(Path(told["spools"]), home))
            spool = Spool(folder, cap_of(config), home, [Path(each) for each in told["allow_dirs"]])
        _spools[home] = stamp, spool
    return _spools[home][1]


def _config_of(home: Path) -> Any:
    constants = import_module("hermes_constants")
    token = constants.set_hermes_home_override(home)
    try:
        return import_module("hermes_cli.config").read_raw_config()
    finally:
        constants.reset_hermes_home_override(token)
