"""Finds Hermes' root profile and its named ones."""

import os
import re
from pathlib import Path

from hermarium.harnesses.folders import variable
from hermarium.harnesses.hermes.parser import HermesParser
from hermarium.harnesses.hermes.reader import HermesSource
from hermarium.harnesses.source import Source
from hermarium.plugin.file_rules import root_of
from hermarium.settings import Settings

PARSER = HermesParser
ROOT_PROFILE = "default"
_PROFILE_NAME = re.compile("[a-z0-9][a-z0-9_-]{0,63}")


def places(settings: Settings) -> list[Path]:
    if database := _chosen_database(settings):
        return [database]
    if home := variable("HERMES_HOME") or settings.sources.hermes.home:
        return [root_of(home)]
    # Hermes on Windows kept its home in the user's folder until 0.16, so both may exist.
    app_data = variable("LOCALAPPDATA")
    return [*([app_data / "hermes"] if app_data else []), Path.home() / ".hermes"]


def discover(settings: Settings) -> list[Source]:
    return list(profiles(settings))


def profiles(settings: Settings) -> list[HermesSource]:
    if database := _chosen_database(settings):
        return [_source(settings, database.parent, database)] if os.path.lexists(database) else []
    homes = [home for root in places(settings) for home in (root, *sorted(root.glob("profiles/*")))]
    distinct = {home.resolve(): home for home in reversed(homes) if _is_home(home)}
    return [_source(settings, home, home / "state.db") for home in reversed(distinct.values())]


def _source(settings: Settings, home: Path, database: Path) -> HermesSource:
    return HermesSource(ROOT_PROFILE if home == root_of(home) else home.name, home, database, settings.files.allow_dirs)


def _is_home(home: Path) -> bool:
    if home != root_of(home) and not _PROFILE_NAME.fullmatch(home.name):
        return False
    # One that we may not look into counts, so that the failure is reported.
    closed = os.path.isdir(home) and not os.access(home, os.X_OK)  # noqa: PTH112
    return closed or any(os.path.lexists(home / name) for name in ("state.db", "config.yaml"))


def _chosen_database(settings: Settings) -> Path | None:
    return variable("STATE_DB") or settings.sources.hermes.state_db
