"""Says which sources there are and what they hold, without a vault and without storing anything."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any, Literal

import msgspec
from msgspec import Struct

from hermarium import harnesses
from hermarium.codec import json_object, plain
from hermarium.derive.observed import first_seen
from hermarium.derive.readings import readings_of
from hermarium.errors import BadRequest, NotFound, SourceError
from hermarium.harnesses.parsing import ParsedRow
from hermarium.harnesses.source import Listing, Source, SourceRow, source_errors
from hermarium.model import Problem
from hermarium.redact import mask_data
from hermarium.settings import Settings


class Discovered(Struct, kw_only=True):
    source: str
    path: str | None
    enabled: bool
    exists: bool
    state: Literal["ok", "failing", "missing", "off"]
    profile: str | None = None
    sessions: int | None = None
    records: int | None = None  # Estimated from their size, for files.
    problems: list[Problem] = []
    hint: str | None = None


class Inspected(Struct):
    id: str
    session: dict[str, Any]
    records: list[dict[str, Any]]  # Each has `raw`, as the harness stored it, and `read`.
    problem: str | None = None


class Inspection(Struct):
    source: str
    sessions: list[Inspected] = []
    problems: list[Problem] = []


def discover(settings: Settings) -> list[Discovered]:
    return [each for name, alone in _each_source(settings).items() for each in _discovered(name, alone)]


def inspect(settings: Settings, name: str, *, limit: int, records: int) -> Inspection:
    """The newest sessions of a source. One that is off is read too, since the user named it."""
    known = _each_source(settings)
    key = name if name in known else name.lower().replace("-", "_")
    if key not in known:
        raise BadRequest(f"There is no source called {name}. There are: {', '.join(known)}.")
    harness = harnesses.harness(_harness_of(key))
    sources, inspection = harness.discover(_switched_on(known[key])), Inspection(key)
    if not sources:
        places = ", ".join(map(str, harness.places(known[key]))) or "no folder is set"
        raise NotFound(f"Nothing of {key} was found ({places}).")
    found = []
    try:
        for source in sources:
            listings, problems = _surveyed(source)
            inspection.problems += problems
            found += [(source, listing) for listing in listings]
        found.sort(key=lambda each: each[1].active_at, reverse=True)
        inspection.sessions = [_inspected(settings, source, listing, records) for source, listing in found[:limit]]
    finally:
        for source in sources:
            source.close()
    return inspection


def _each_source(settings: Settings) -> dict[str, Settings]:
    """By name, with settings in which a generic source is the only one."""
    built_in = {name: settings for name in harnesses.REGISTRY if name != "generic"}
    replace = msgspec.structs.replace
    return built_in | {
        each.name if each.name not in built_in else f"generic:{each.name}": replace(
            settings, sources=replace(settings.sources, generic=[each])
        )
        for each in settings.sources.generic
    }


def _harness_of(name: str) -> str:
    return name if name in harnesses.REGISTRY else "generic"


def _switched_on(settings: Settings) -> Settings:
    replace = msgspec.structs.replace
    generic = [replace(each, enabled=True) for each in settings.sources.generic]
    return replace(settings, sources=replace(settings.sources, generic=generic))


def _discovered(name: str, settings: Settings) -> Iterator[Discovered]:
    key = _harness_of(name)
    harness, enabled = harnesses.harness(key), harnesses.is_enabled(settings, key)
    sources = harness.discover(settings) if enabled else []
    places = harness.places(settings)
    for source in sources:
        with closing(source):
            listings, problems = _surveyed(source)
        # Aider's home stands for all of its projects.
        path = ", ".join(map(str, places)) if key == "aider" else str(source.home)
        found = Discovered(source=name, path=plain(path), enabled=True, exists=True, state="ok", problems=problems)
        found.profile, found.sessions, found.state = source.profile, len(listings), "failing" if problems else "ok"
        found.records = sum(listing.size for listing in listings)
        yield found
    if not sources:
        there = [place for place in places if os.path.exists(place)]  # noqa: PTH110
        place = next(iter(there or places), None)
        steps = [] if enabled else [f"set `sources.{key}.enabled: true`"]
        steps += [] if places else [f"list its folders under `sources.{key}.project_dirs`"]
        yield Discovered(
            source=name,
            path=plain(str(place)) if place else None,
            enabled=enabled,
            exists=bool(there),
            state="missing" if enabled else "off",
            hint=f"In config.yaml, {' and '.join(steps)}." if steps else None,
        )


def _surveyed(source: Source) -> tuple[list[Listing], list[Problem]]:
    try:
        with source_errors():
            survey = source.survey(None)
    except SourceError as error:
        return [], [Problem(plain(str(source.home)), str(error))]
    return survey.listings, survey.problems


def _inspected(settings: Settings, source: Source, listing: Listing, records: int) -> Inspected:
    kind = harnesses.harness(source.harness).PARSER
    try:
        with source_errors():
            transcript = source.read(listing, None)
            rows = list(transcript.rows)  # The title and totals are known at the end.
    except SourceError as error:
        return Inspected(listing.id, {}, [], str(error))
    parser = kind(transcript.session, kind.options_in(settings, source.profile), lambda path: None)
    readings = readings_of(map(first_seen, rows), parser)
    shown = [_side_by_side(row, reading.parsed) for row, reading in zip(rows, readings, strict=True)][:records]
    session = msgspec.to_builtins(parser.describe()) | {"fields": json_object(transcript.session.fields)}
    return Inspected(listing.id, mask_data(session), mask_data(shown))


def _side_by_side(row: SourceRow, parsed: ParsedRow) -> dict[str, Any]:
    read = [msgspec.to_builtins(said.message) for said in parsed.says]
    read += [{"result_of": each.call_id, "text": each.text, "failed": each.failed} for each in parsed.results]
    raw = {"key": row.key, "role": row.role, "content": row.content, "fields": json_object(row.fields)}
    return {"raw": raw, "read": read, "inherited": row.inherited, "flaw": row.flaw or parsed.flaw}
