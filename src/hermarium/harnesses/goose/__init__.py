"""Goose: one database, beside the JSON Lines files that older versions wrote and newer ones leave behind."""

import re
from collections.abc import Iterator
from pathlib import Path

from hermarium import disk
from hermarium.codec import checksum, dumps, json_object, loads, plain, stable_id
from hermarium.errors import SourceError
from hermarium.harnesses import forks, jsonl
from hermarium.harnesses.folders import data_home, files_under, variable
from hermarium.harnesses.goose import parser
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.readonly import ReadOnlyDatabase, database_stamp
from hermarium.harnesses.records import Keys, blocks_of, id_of, row_of, terminal_session, text_of, unreadable
from hermarium.harnesses.source import Listing, Source, SourceRow, Survey, Transcript
from hermarium.harnesses.spending import count, dollars, top_up, totalled, without_cached
from hermarium.harnesses.times import epoch
from hermarium.model import Problem, Session, Usage
from hermarium.settings import Settings

PARSER = parser.GooseParser

_DELEGATION = re.compile(r'"subagent_session_id": ?"([^"]+)"')
_PRIVATE = ("extension_data", "user_recipe_values_json", "recipe_json")  # Extensions' settings may hold keys.
_PLACEHOLDERS = ("CLI Session", "New Chat", "New session")


def places(settings: Settings) -> list[Path]:
    if chosen := settings.sources.goose.sessions_dir:
        return [chosen]
    if root := variable("GOOSE_PATH_ROOT"):
        return [root / "data" / "sessions"]
    app_data = variable("APPDATA")
    return [*([app_data / "Block/goose/data/sessions"] if app_data else []), data_home() / "goose" / "sessions"]


def discover(settings: Settings) -> list[Source]:
    return [Goose(place) for place in places(settings) if place.exists()]


class Goose(Source):
    harness = "goose"
    edits_unseen = False

    def __init__(self, home: Path) -> None:
        super().__init__("goose", home)
        self._path = home / "sessions.db"
        self._database: ReadOnlyDatabase | None = None
        self._heads: dict[str, Record] = {}
        self._files: dict[str, Path] = {}
        self._origins: dict[str, forks.Origin] = {}

    def stamp(self) -> str:
        return stable_id(database_stamp(self._path), disk.stamp(*files_under(self.home, (".jsonl",), [], 0)))

    def survey(self, memo: str | None) -> Survey:
        survey, births, faults = Survey(listings=[]), json_object(memo), list[OSError]()
        self._heads = {}
        if self._path.exists():
            try:
                self._database = ReadOnlyDatabase(self._path)
                survey.listings = self._listings(self._database, births)
            except SourceError as error:
                survey.problems.append(Problem(str(self._path), str(error)))
        legacy = files_under(self.home, (".jsonl",), faults, 0)
        self._files = {id_of(path.stem): path for path in legacy if path.stem not in births and path.stat().st_size}
        for name, path in self._files.items():
            status = path.stat()
            survey.listings.append(Listing(name, disk.stamp(path), status.st_mtime, status.st_size // 1000))
        survey.problems += [Problem(str(self.home), str(fault)) for fault in faults]
        survey.memo = dumps(births)
        return survey

    def _listings(self, database: ReadOnlyDatabase, births: Record) -> list[Listing]:
        """Goose gives a deleted session's id to the next one, so `births` notes when each id's first holder began."""
        sessions = sorted(database.records("sessions"), key=lambda each: (_started_at(each), len(each["id"])))
        for head in sessions:
            name, born = id_of(head["id"]), _started_at(head)
            self._heads[name if births.setdefault(name, born) == born else f"{name}~{int(born)}"] = head
        measures = "count(*), max(id), total(octet_length(content_json)), min(created_timestamp)"
        query = f"SELECT session_id, {measures} FROM messages GROUP BY 1"
        tallies = {row[0]: row[1:] for row in database.all(query)} if sessions else {}
        openings = {key: tallies[head["id"]][-1] for key, head in self._heads.items() if head["id"] in tallies}
        self._origins = forks.origins(openings, self._marks)
        return [
            Listing(
                key,
                stable_id(head, tallies.get(head["id"])),
                epoch(head.get("updated_at")) or _started_at(head),
                tallies.get(head["id"], [0])[0],
                self._origins[key].session if key in self._origins else None,
            )
            for key, head in self._heads.items()
        ]

    def read(self, listing: Listing, cursor: str | None) -> Transcript:
        if listing.id in self._files:
            return _legacy(listing.id, self._files[listing.id])
        head, origin = self._heads[listing.id], self._origins.get(listing.id)
        subagent = head.get("session_type") == "sub_agent"
        parent = self._spawner(head) if subagent else listing.copies_from
        session = terminal_session(listing.id, _started_at(head), parent, subagent=subagent)
        _describe(session, head, self._records("usage_ledger", head))
        records = [self._decoded(row) for row in self._records("messages", head)]
        return Transcript(session=session, rows=_rows(records, session.started_at, origin.copied if origin else 0))

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database, self._heads = None, {}

    def _records(self, table: str, head: Record) -> list[Record]:
        assert self._database is not None, "read follows survey"
        return self._database.records(table, "session_id = ? ORDER BY id", (head["id"],))

    def _marks(self, session: str) -> list[forks.Mark]:
        rows = self._records("messages", self._heads[session])
        return [(row["created_timestamp"], checksum(f"{row.get('message_id')}{row['content_json']}")) for row in rows]

    def _spawner(self, head: Record) -> str | None:
        assert self._database is not None, "read follows survey"
        parent = head.get("parent_session_id")
        if not parent:  # Older schemas name the subagent only in its parent's tool result.
            query = (
                "SELECT session_id, content_json FROM messages WHERE created_timestamp >= ? AND instr(content_json, ?)"
            )
            results = self._database.all(query, (_started_at(head) - 86_400, f'"{head["id"]}"'))
            parent = next((session for session, text in results if head["id"] in _DELEGATION.findall(text)), None)
        return next((key for key, other in self._heads.items() if other["id"] == parent), id_of(parent) or None)

    def _decoded(self, row: Record) -> Record:
        record = {"id": row.get("message_id"), "role": row["role"], "created": row["created_timestamp"]}
        try:
            return record | {"content": loads(row["content_json"]), "metadata": json_object(row.get("metadata_json"))}
        except (ValueError, TypeError) as error:
            flaw = f"{self._path}, message {row['id']} is not valid JSON: {error}"
            return record | {"stored": str(row["content_json"]), "flaw": flaw}


def _legacy(name: str, path: Path) -> Transcript:
    head: Record = {}
    records = []
    for number, line, record in jsonl.lines(path):
        if isinstance(record, str):
            records.append({"stored": line, "flaw": plain(f"{path}, line {number} {record}")})
        elif not head and ("working_dir" in record or "description" in record):
            head = record
        else:
            records.append(record)
    if not head and records and all("flaw" in record for record in records):
        raise SourceError(records[0]["flaw"])
    times = (epoch(record.get("created")) for record in records)
    session = terminal_session(name, next(filter(None, times), None) or path.stat().st_mtime)
    _describe(session, head, [])
    return Transcript(session=session, rows=_rows(records, session.started_at, 0))


def _rows(records: list[Record], at: float, copied: int) -> Iterator[SourceRow]:
    """Compaction gives every row a new id, so a row is known by its time."""
    keys = Keys()
    for index, record in enumerate(records):
        at = epoch(record.get("created")) or at
        if "flaw" in record:
            yield unreadable(f"unreadable {index}", at, record["stored"], record["flaw"])
            continue
        answers = {block.get("type") for block in blocks_of(record.get("content"))} == {"toolResponse"}
        row = row_of(keys.next(at), at, "tool" if answers else id_of(record.get("role")), record, parser.places)
        row.inherited = index < copied
        yield row


def _started_at(head: Record) -> float:
    return epoch(head.get("created_at")) or 0


def _describe(session: Session, head: Record, ledger: list[Record]) -> None:
    title, provider = text_of(head.get("name")) or text_of(head.get("description")), id_of(head.get("provider_name"))
    session.title, session.cwd = None if title in _PLACEHOLDERS else title, text_of(head.get("working_dir"))
    session.model = text_of(json_object(head.get("model_config_json")).get("model_name"))
    session.archived = bool(head.get("archived_at"))
    session.fields = dumps({name: value for name, value in head.items() if name not in _PRIVATE})
    session.usage = totalled(_usage(row, "", row.get("model") or session.model, provider, calls=1) for row in ledger)
    top_up(session.usage, _usage(head, "accumulated_", session.model, provider, calls=0))


def _usage(record: Record, prefix: str, model: str | None, provider: str, *, calls: int) -> Usage:
    usage = Usage(model=id_of(model), provider=provider, calls=calls, cost=dollars(record.get(f"{prefix}cost")))
    for name in ("input", "output", "cache_read", "cache_write"):
        setattr(usage, name, count(record.get(f"{prefix}{name}_tokens")))
    return without_cached(usage)
