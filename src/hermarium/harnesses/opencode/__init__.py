"""OpenCode: a tree of JSON files, and two generations of tables. A session is read from the newest that has it."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from hermarium import disk
from hermarium.codec import dumps, json_object, stable_id
from hermarium.errors import SourceError
from hermarium.harnesses import forks
from hermarium.harnesses.folders import data_home
from hermarium.harnesses.opencode import parser
from hermarium.harnesses.opencode.stores import FORK_TITLE, Head, Store, Tables, Tree
from hermarium.harnesses.readonly import ReadOnlyDatabase, database_stamp
from hermarium.harnesses.records import id_of, row_of, terminal_session, text_of
from hermarium.harnesses.source import Listing, Source, SourceRow, Survey, Transcript
from hermarium.harnesses.times import epoch
from hermarium.model import Problem, Session
from hermarium.settings import Settings

PARSER = parser.OpenCodeParser

_PLACEHOLDER = re.compile(r"(New|Child) session - \d{4}-")
_PRIVATE = ("share", "share_url")


class _Memo(msgspec.Struct):
    in_tables: set[str] = set()
    filed: dict[str, Head] = {}


def places(settings: Settings) -> list[Path]:
    return [settings.sources.opencode.data_dir or data_home() / "opencode"]


def discover(settings: Settings) -> list[Source]:
    sources = [OpenCode(place) for place in places(settings)]
    return [source for source in sources if source.home.exists() or source.databases()]


class OpenCode(Source):
    harness = "opencode"
    edits_unseen = False

    def __init__(self, home: Path) -> None:
        super().__init__("opencode", home)
        self._opened: list[ReadOnlyDatabase] = []
        self._sessions: dict[str, tuple[Store, Head]] = {}

    def databases(self) -> list[Path]:
        chosen = os.environ.get("OPENCODE_DB", "").strip()
        named = [self.home / Path(chosen).expanduser()] if chosen else []
        usual = [self.home / "opencode.db", *sorted(self.home.glob("opencode-*.db"))]
        return [path for path in dict.fromkeys([*named, *usual]) if path.is_file()]

    def stamp(self) -> str:
        tree, databases = Tree(self.home / "storage"), self.databases()
        sessions = tree.session_files()
        if databases:  # The tree is left over, and has too many files to watch for nothing.
            return stable_id(*map(database_stamp, databases), disk.stamp(*sessions))
        return stable_id(*map(tree.stamp, sessions))

    def survey(self, memo: str | None) -> Survey:
        survey, self._sessions = Survey(listings=[]), {}
        for path in self.databases():
            try:
                self._opened.append(database := ReadOnlyDatabase(path))
                for tables in Tables.GENERATIONS:
                    if database.columns(tables[0]):
                        store = Tables(database, *tables)
                        self._add(store, store.heads())
            except SourceError as error:
                survey.problems.append(Problem(str(path), str(error)))
        # While a database can't be read, its stale copies in the tree must not stand in for what we have from it.
        noted = msgspec.convert(json_object(memo), _Memo)
        superseded = set(self._sessions) | (noted.in_tables if survey.problems else set())
        tree = Tree(self.home / "storage")
        filed = tree.heads(superseded, noted.filed, survey.problems)
        self._add(tree, filed)
        origins, survey.memo = (
            self._origins(),
            dumps(_Memo(superseded & {each.stem for each in tree.session_files()}, filed)),
        )
        for session, (_, head) in self._sessions.items():
            active_at = epoch(head.record.get("time_updated")) or _started_at(head)
            survey.listings.append(Listing(session, head.fingerprint, active_at, head.size, origins.get(session)))
        return survey

    def read(self, listing: Listing, cursor: str | None) -> Transcript:
        store, head = self._sessions[listing.id]
        record = store.described(head)
        spawner = id_of(record.get("parent_id"))
        session = terminal_session(
            listing.id, _started_at(head), spawner or listing.copies_from, subagent=bool(spawner)
        )
        title = text_of(record.get("title"))
        session.title = None if _PLACEHOLDER.match(title or "") else title
        session.cwd, session.archived = text_of(record.get("directory")), bool(record.get("time_archived"))
        session.fields = dumps({name: value for name, value in record.items() if name not in _PRIVATE})
        return Transcript(session=session, rows=_rows(store, session))

    def close(self) -> None:
        for database in self._opened:
            database.close()
        self._opened, self._sessions = [], {}

    def _add(self, store: Store, heads: dict[str, Head]) -> None:
        self._sessions = {session: (store, head) for session, head in heads.items()} | self._sessions

    def _origins(self) -> dict[str, str]:
        """A fork's copies keep their times, so it begins with a message that is older than it is."""
        heads = dict(
            sorted(((key, head) for key, (_, head) in self._sessions.items()), key=lambda e: _started_at(e[1]))
        )
        suspects = {key for key, head in heads.items() if head.first_at and head.first_at < _started_at(head)}
        titles = {FORK_TITLE.sub("", str(heads[key].record.get("title"))) for key in suspects}
        for key, head in heads.items():
            if head.first_at is None and head.record.get("title") in titles:
                head.first_at = min(self._sessions[key][0].times(key), default=None)
        found = forks.origins(
            {key: head.first_at for key, head in heads.items()},
            lambda key: [(at, 0) for at in self._sessions[key][0].times(key)],
        )
        declared = {key: id_of(origin) for key, head in heads.items() if (origin := head.record.get("fork_session_id"))}
        return {key: origin.session for key, origin in found.items() if key in suspects} | declared


def _started_at(head: Head) -> float:
    return epoch(head.record.get("time_created")) or head.first_at or 0


def _rows(store: Store, session: Session) -> Iterator[SourceRow]:
    at = session.started_at
    for message in store.messages(session.id):
        at = message.at or at
        row = row_of(message.id, at, id_of(message.record.get("role")) or "unknown", message.record, parser.places)
        row.inherited, row.flaw = parser.is_fork(session) and at < session.started_at, message.flaw
        yield row
