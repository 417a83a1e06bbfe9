"""Codex CLI: a JSON Lines rollout for each thread, with the threads' names kept elsewhere."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from datetime import UTC, datetime, tzinfo
from itertools import islice
from pathlib import Path

from hermarium.codec import checksum
from hermarium.errors import SourceError
from hermarium.harnesses import jsonl
from hermarium.harnesses.codex.parser import CodexParser, is_item
from hermarium.harnesses.codex.reader import Reader, turn_of
from hermarium.harnesses.file_source import NO_MESSAGE, FileSource, Found, Scanned
from hermarium.harnesses.folders import files_under, variable
from hermarium.harnesses.forks import Mark
from hermarium.harnesses.readonly import ReadOnlyDatabase, log_of
from hermarium.harnesses.records import id_of, object_of, text_of
from hermarium.harnesses.source import Source, Survey, Transcript
from hermarium.harnesses.times import epoch
from hermarium.model import Problem
from hermarium.settings import Settings

PARSER = CodexParser

_ARCHIVE = "archived_sessions"
_UUID_LENGTH = 36
_OPENING_RECORDS = 8
_KINDS = ("session_meta", "turn_context", "event_msg", "compacted")


def places(settings: Settings) -> list[Path]:
    return [settings.sources.codex.home or variable("CODEX_HOME") or Path.home() / ".codex"]


def discover(settings: Settings) -> list[Source]:
    return [Codex(place, settings.zone) for place in places(settings) if place.exists()]


class Codex(FileSource):
    harness = "codex"
    revision = 1

    def __init__(self, home: Path, zone: tzinfo) -> None:
        super().__init__("codex", home)
        self._zone, self._index = zone, home / "session_index.jsonl"
        self._titles: dict[str, str | None] = {}

    def files(self, faults: list[OSError]) -> Iterable[Path]:
        folders = (self.home / "sessions", self.home / _ARCHIVE)
        found = dict.fromkeys(path for each in folders for path in files_under(each, (".jsonl", ".jsonl.zst"), faults))
        return [path for path in found if path.with_suffix("") not in found]  # Both exist while one is compressed.

    def side_files(self) -> Iterable[Path]:
        return [self._index, *self._databases(), *map(log_of, self._databases())]

    def side_stamp(self, path: Path, found: Found) -> str:
        return f"{self._titles.get(found.name)} {path.parent.name}"

    def survey(self, memo: str | None) -> Survey:
        problems, self._titles = [], {}
        for path in [self._index, *self._databases()]:
            try:
                self._titles |= _titles_in(path)
            except (SourceError, OSError) as error:
                problems.append(Problem(str(path), str(error)))
        survey = super().survey(memo)
        survey.problems += problems
        return survey

    def scan(self, path: Path, before: Scanned) -> Scanned:
        opening = list(islice(jsonl.records(path), _OPENING_RECORDS))
        if not opening:
            return Scanned()
        metas = [object_of(each.get("payload")) for each in opening if each.get("type") == "session_meta"]
        bare = {} if metas else next((each for each in opening if "type" not in each and "id" in each), {})
        meta = metas[0] if metas else bare
        started_at = epoch(meta.get("timestamp")) or epoch(opening[0].get("timestamp")) or path.stat().st_mtime
        if bare:  # This header's time is local, though it ends in Z.
            started_at = datetime.fromtimestamp(started_at, UTC).replace(tzinfo=self._zone).timestamp()
        found = Found(id_of(meta.get("id") or path.name.partition(".")[0][-_UUID_LENGTH:]), started_at)
        subagent, base = object_of(meta.get("source")).get("subagent"), object_of(meta.get("history_base"))
        spawner = object_of(object_of(subagent).get("thread_spawn")).get("parent_thread_id")
        parent = spawner or meta.get("parent_thread_id") or meta.get("forked_from_id") or base.get("thread_id")
        found.parent, found.subagent = id_of(parent) or None, bool(subagent)
        if len(metas) > 1:
            found.copies_from = id_of(metas[1].get("id")) or found.parent
        elif meta.get("subagent_history_start_ordinal") or ((spawner or meta.get("forked_from_id")) and not base):
            found.copies_from = found.parent
        strange = not any(each.get("type") in _KINDS or is_item(each) for each in opening[1:])
        return Scanned([found], flaw=NO_MESSAGE if opening[1:] and strange and not bare else None)

    def marks(self, path: Path, found: Found) -> Sequence[Mark]:
        """A copy has new times, but the same turns."""
        return [(0, checksum(turn)) for turn in dict.fromkeys(map(turn_of, jsonl.records(path))) if turn]

    def transcript(self, path: Path, found: Found, cursor: str | None) -> Transcript:
        reader = Reader(path, found, self._titles.get(found.name))
        reader.result.session.archived = path.is_relative_to(self.home / _ARCHIVE)
        return reader.transcript(cursor)

    def _databases(self) -> list[Path]:
        found = (variable("CODEX_SQLITE_HOME") or self.home).glob("state_*.sqlite")
        return sorted(found, key=lambda path: (len(path.name), path.name))[-1:]


def _titles_in(path: Path) -> dict[str, str | None]:
    if path.suffix == ".jsonl":
        renames = jsonl.records(path) if path.exists() else ()
        return {id_of(each.get("id")): text_of(each.get("thread_name")) for each in renames}
    with closing(ReadOnlyDatabase(path)) as database:
        named = "name" in database.columns("threads")
        return dict(database.all("SELECT id, name FROM threads WHERE name <> ''")) if named else {}
