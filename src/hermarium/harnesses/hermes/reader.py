"""One Hermes profile as a source."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import msgspec

from hermarium import disk
from hermarium.codec import dumps
from hermarium.errors import HermariumError
from hermarium.harnesses import inline
from hermarium.harnesses.hermes.inventory import Inventory
from hermarium.harnesses.hermes.media import Media
from hermarium.harnesses.hermes.merged import originals_of
from hermarium.harnesses.hermes.parser import PARTS_MARK
from hermarium.harnesses.hermes.sessions import session_of
from hermarium.harnesses.hermes.store import RowCounts, Store
from hermarium.harnesses.readonly import database_stamp, log_of
from hermarium.harnesses.source import OVERLAP, Attachment, Listing, Source, SourceRow, Survey, Transcript
from hermarium.harnesses.times import epoch
from hermarium.model import Problem, RowStatus
from hermarium.plugin.file_rules import MEDIA_FOLDERS
from hermarium.settings.loading import read_yaml

_LONGEST_APPEND = 2000  # Sync holds an append in memory, but streams a whole session.


class _Memo(msgspec.Struct):
    high_water: tuple[int, float] | None = None
    config_stamp: str = ""
    model: str | None = None
    provider: str | None = None


class HermesSource(Source):
    harness = "hermes"

    def __init__(self, profile: str, home: Path, database: Path, allow_dirs: Sequence[Path]) -> None:
        super().__init__(profile, home)
        self.database, self.config = database, home / "config.yaml"
        self.routes_file = home / "sessions" / "sessions.json"
        self._allow_dirs, self._media = allow_dirs, Media(home, allow_dirs)
        self._watched = [self.config, self.routes_file, *(home / name for name in MEDIA_FOLDERS)]
        self._store: Store | None = None
        self._inventory, self._looked_at = Inventory(self.routes_file), ""

    def stamp(self) -> str:
        return f"{database_stamp(self.database)} {disk.stamp(*self._watched)}"

    def survey(self, memo: str | None) -> Survey:
        noted = msgspec.json.decode(memo or "{}", type=_Memo)
        problems = self._read_model(noted)
        survey = Survey(listings=[], problems=problems, model=noted.model, provider=noted.provider)
        if noted.high_water or database_stamp(self.database) != "- -":  # A profile may not have run yet.
            store = self._store = Store(self.database)
            if noted.high_water and not store.follows(noted.high_water):
                message = "was replaced by an older or different database. The vault keeps what both held."
                survey.events.append(Problem(str(self.database), f"{self.database.name} {message}"))
            noted.high_water, self._looked_at = store.high_water(), self._files_stamp()
            # A first import needs the memory more than the next look needs the head start.
            survey.listings = self._inventory.list_all(store, remember=memo is not None)
        survey.memo = dumps(noted)
        return survey

    def glance(self, memo: str | None) -> Survey | None:
        noted, stamp = msgspec.json.decode(memo or "{}", type=_Memo), self._files_stamp()
        if not (self._inventory.remembers and noted.high_water) or noted.config_stamp != disk.stamp(self.config):
            return None
        store = self._store = Store(self.database)
        if store.follows(noted.high_water):
            (last_row, _), noted.high_water = noted.high_water, store.high_water()
            listings, covered, changed = self._inventory.list_in_use(store, last_row)
            if changed or stamp == self._looked_at:
                self._looked_at, memo = stamp, dumps(noted)
                return Survey(listings=listings, covers=covered, memo=memo, model=noted.model, provider=noted.provider)
        self.close()
        return None

    def _files_stamp(self) -> str:
        return disk.stamp(self.database, log_of(self.database))

    def _read_model(self, memo: _Memo) -> list[Problem]:
        stamp = disk.stamp(self.config)
        if stamp != memo.config_stamp:  # Parsing a full config.yaml takes longer than the rest of a small sync.
            try:
                config = read_yaml(self.config, repeated_keys=True) if self.config.exists() else {}
            except (HermariumError, OSError) as error:
                return [Problem(str(self.config), str(error))]
            model = config.get("model")
            section = model if isinstance(model, dict) else {"default": model, "provider": config.get("provider")}
            name, provider = section.get("default") or section.get("model"), section.get("provider")
            memo.model, memo.provider = str(name) if name else None, str(provider) if provider else None
            memo.config_stamp = stamp
        return []

    def read(self, listing: Listing, cursor: str | None) -> Transcript:
        store = self._store
        assert store is not None, "read follows survey"
        record, place = store.session(listing.id), self._inventory.place_of(listing.id)
        session = session_of(listing.id, record, store.usage(listing.id), place, listing.active_at)
        counts, ids = self._appended(store, listing.id, RowCounts.parse(cursor)) if cursor else (None, [])
        appended = counts is not None
        if counts is None:
            counts = self._inventory.counts_of(listing.id)
            ids = store.row_ids(listing.id, 0, counts.last_id)
        # Once an original has left the store, a new vault can find its words only in the merged session.
        originals = originals_of(record) if session.merged else None
        session.repeats = originals is not None and all(map(store.session, originals))

        def rows() -> Iterator[SourceRow]:
            count, at = 0, session.started_at
            for values in store.rows(ids):
                row = _row_of(values, store.row_columns, at)
                count, at = count + 1, row.at
                yield row
            transcript.interrupted = count < len(ids) or (not appended and len(ids) < counts.rows)

        transcript = Transcript(
            session=session,
            rows=rows(),
            appended=appended,
            cursor=str(counts),
            system_prompt=store.prompt(record.get("system_prompt_hash")) or record.get("system_prompt"),
            tools=store.prompt(record.get("tool_names")),
        )
        return transcript

    @staticmethod
    def _appended(store: Store, session_id: str, before: RowCounts) -> tuple[RowCounts | None, list[int]]:
        """The rows to read if the session has only grown. The last few come again, since Hermes amends them."""
        counts = store.counts(session_id)
        if counts.rows - before.rows > _LONGEST_APPEND or store.counts(session_id, before.last_id) != before:
            return None, []
        return counts, store.row_ids(session_id, counts.rows - before.rows + OVERLAP, counts.last_id)

    def close(self) -> None:
        if self._store:
            self._store.close()
        self._inventory.drop_counts()
        self._store, self._media = None, Media(self.home, self._allow_dirs)

    def locate(self, attachment: Attachment, at: float, *, sent_again: bool = False) -> Path | str:
        return self._media.locate(attachment, at, sent_again=sent_again)

    def may_share(self, path: str, *, vouched: bool) -> bool:
        return self._media.may_share(path, vouched=vouched)

    def cached_files(self) -> Iterable[Attachment]:
        return self._media.cached_files()


def _row_of(values: Sequence[Any], columns: Sequence[str], last_at: float) -> SourceRow:
    row_id, role, raw, at, active, compacted, identity, *rest = values
    if not (type(at) is float and 0 < at < 4e9):
        at = epoch(at) or last_at
    fields = dumps(dict(compress(zip(columns, rest, strict=True), rest)))
    status: RowStatus = "live" if active else "compacted" if compacted else "undone"
    row = SourceRow(key=str(row_id), at=at, role=str(role), fields=fields, status=status, identity=identity or None)
    if raw is not None:
        row.content = raw.decode("utf-8", "replace")
        if row.content.startswith(PARTS_MARK):
            row.content, row.blobs = inline.take_out(row.content)
    return row
