"""The stores that Hermarium reads. A harness is a module with `places`, `discover` and `PARSER`, and a line here."""

import os
from importlib import import_module
from pathlib import Path
from typing import Protocol, cast

from msgspec.structs import asdict

from hermarium.harnesses.parsing import Parser
from hermarium.harnesses.source import Source
from hermarium.model import Problem
from hermarium.settings import Settings

# By its key under `sources`. Modules load on demand, so a harness that is off costs nothing.
REGISTRY = {
    "hermes": "hermarium.harnesses.hermes.homes",
    "opencode": "hermarium.harnesses.opencode",
    "claude_code": "hermarium.harnesses.claude_code",
    "codex": "hermarium.harnesses.codex",
    "goose": "hermarium.harnesses.goose",
    "aider": "hermarium.harnesses.aider",
    "generic": "hermarium.harnesses.generic",
}


class Harness(Protocol):
    PARSER: type[Parser]

    def places(self, settings: Settings) -> list[Path]:
        """Where its stores would be."""

    def discover(self, settings: Settings) -> list[Source]:
        """The stores that exist."""


def harness(name: str) -> Harness:
    return cast(Harness, import_module(REGISTRY[name]))


def parser_of(name: str) -> type[Parser] | None:
    """None for a gateway, or for a harness that only a later release knows."""
    return harness(name).PARSER if name in REGISTRY else None


def is_enabled(settings: Settings, name: str) -> bool:
    section = getattr(settings.sources, name)
    return any(each.enabled for each in (section if isinstance(section, list) else [section]))


def discover(settings: Settings) -> list[Source]:
    return [source for name in REGISTRY if is_enabled(settings, name) for source in harness(name).discover(settings)]


def places_tried(settings: Settings) -> list[Path]:
    return [place for name in REGISTRY if is_enabled(settings, name) for place in harness(name).places(settings)]


def missing_places(settings: Settings) -> list[Problem]:
    """The paths that enabled sources are given in the settings, and that lead nowhere."""
    problems = []
    for name in REGISTRY:
        section = getattr(settings.sources, name)
        for source in (each for each in (section if isinstance(section, list) else [section]) if each.enabled):
            for key, value in asdict(source).items():
                paths = (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, Path))
                problems += [
                    Problem(f"sources.{name}.{key}", f"{path} doesn't exist. Mend the path in config.yaml.")
                    for path in paths
                    if not os.path.lexists(path)
                ]
    return problems
