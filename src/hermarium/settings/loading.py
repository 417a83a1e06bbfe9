"""Reads `config.yaml` and the variables that override it, and says in plain words what is wrong with them."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_type_hints

import msgspec
from msgspec import inspect
lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import YAMLError

from hermarium.errors import HermariumError
from hermarium.settings import Section, Settings

_YAML_DATE = "tag:yaml.org,2002:timestamp"


def load_settings(folder: Path) -> Settings:
    path = folder / "config.yaml"
    document = read_yaml(path) if path.exists() else {}
    overrides = {key: value for key in ("host", "port") if (value := os.environ.get(key.upper()))}
    try:
        settings = msgspec.convert(
            _filled(document, Settings) | overrides, Settings, strict=False, dec_hook=_paths_in(folder)
        )
    except msgspec.ValidationError as error:
        raise HermariumError(f"{path}: {_in_plain_words(str(error))}") from None
    try:
        settings.zone  # noqa: B018
    except KeyError, ValueError, OSError:
        raise HermariumError(f"{path}: `timezone` must be a name such as Europe/Lisbon") from None
    return settings


def read_yaml(path: Path, *, repeated_keys: bool = False) -> dict[str, Any]:
    parser = YAML(typ="safe")
    parser.version, parser.allow_duplicate_keys = (1, 1), repeated_keys  # In YAML 1.1, yes and no are booleans.
    parser.constructor.add_constructor(_YAML_DATE, lambda _, node: node.value)  # No setting is a date.
    try:
        document = parser.load(path.read_bytes())
    except YAMLError as error:
        # The parser's own text quotes the line, which may hold a key.
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "not UTF-8 text"
        cause = cause.partition(" with value")[0]
        raise HermariumError(f"{path}{f', line {mark.line + 1}' if mark else ''}: {cause}") from None
    if not isinstance(document, dict | None):
        raise HermariumError(f"{path}: expected `key: value` lines")
    return document or {}


def _filled(value: Any, kind: Any = None) -> Any:
    """A key with nothing after it keeps its default, and a section's key may be a path, as in `llm.model: x`."""
    if isinstance(value, list):
        return [_filled(item) for item in value]
    if not isinstance(value, dict):
        return value
    kinds = get_type_hints(kind) if isinstance(kind, type) and issubclass(kind, Section) else {}
    nested: dict[str, Any] = {}
    for key, item in value.items():
        name, _, rest = str(key).partition(".") if kinds else (str(key), "", "")
        _merge(nested, name, {rest: item} if rest else item)
    return {name: _filled(item, kinds.get(name)) for name, item in nested.items() if item is not None}


def _merge(into: dict[str, Any], name: str, item: Any) -> None:
    if isinstance(into.get(name), dict) and isinstance(item, dict):
        for key, each in item.items():
            _merge(into[name], key, each)
    elif item is not None:
        into[name] = item


def _paths_in(folder: Path) -> Callable[[type, Any], Path]:
    def to_path(_kind: type, value: Any) -> Path:
        if not isinstance(value, str):
            raise TypeError("Expected a path")
        try:
            return folder / Path(os.path.expandvars(value)).expanduser()
        except RuntimeError:
            raise ValueError(
                f"{value} names the home of a user who doesn't exist. Did you mean ~/{value[1:]}?"
            ) from None

    return to_path


def _in_plain_words(error: str) -> str:
    cause, _, place = error.partition(" - at `$.")
    place = place.rstrip("`")
    if unknown := re.fullmatch("Object contains unknown field `(.*)`", cause):
        return f"unknown key `{place}{'.' * bool(place)}{unknown[1]}`"
    if expected := _expected_at(place):
        return f"`{place}` must be {expected}"
    return f"`{place}`: {cause}" if place else cause


def _expected_at(place: str) -> str | None:
    """The choices that a key has, or its form in words."""
    kind: Any = inspect.type_info(Settings)
    for step in re.findall(r"\w+|\[.*?\]", place):
        fields = {each.name: each.type for each in getattr(kind, "fields", ())}
        kind = fields.get(step) or getattr(kind, "item_type", None) or getattr(kind, "value_type", None)
    for each in getattr(kind, "types", [kind]):
        if isinstance(each, inspect.LiteralType):
            return f"one of {', '.join(map(str, each.values))}"
        if isinstance(each, inspect.Metadata) and each.extra_json_schema:
            return str(each.extra_json_schema["description"])
    return None
