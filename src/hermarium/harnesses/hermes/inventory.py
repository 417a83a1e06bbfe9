"""Lists a profile's sessions, and remembers enough of them to list only those in use the next time."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from hermarium.codec import checksum
from hermarium.harnesses.hermes.lineage import UNRELATED, Head, Lineage, Place
from hermarium.harnesses.hermes.store import NO_ROWS, RowCounts, Store
from hermarium.harnesses.source import Listing

_ROWS_IN_USE = 40  # A session with one of the last so many rows is in use.


class InUse(NamedTuple):
    listings: list[Listing]
    looked_for: set[str]  # Those of these that aren't listed have gone.
    changed: bool


class Inventory:
    def __init__(self, routes_file: Path) -> None:
        self._routes_file = routes_file
        self._parsed: dict[int, Head] = {}
        self._heads: dict[str, Head] = {}
        self._described: set[str] = set()  # The others have rows, but Hermes has lost their record.
        self._fingerprints: dict[str, str] = {}
        self._places: dict[str, Place] = {}
        self._counts: dict[str, RowCounts] = {}
        self._census: tuple[int, int] | None = None

    @property
    def remembers(self) -> bool:
        return self._census is not None

    def place_of(self, session_id: str) -> Place:
        return self._places.get(session_id, UNRELATED)

    def counts_of(self, session_id: str) -> RowCounts:
        """Of a session in the last list."""
        return self._counts.get(session_id, NO_ROWS)

    def drop_counts(self) -> None:
        self._counts = {}

    def list_all(self, store: Store, *, remember: bool) -> list[Listing]:
        self._census, census = None, store.census()
        self._counts = store.all_counts()
        described = store.all_heads(self._parsed if remember else {})
        heads = self._with_orphans(described)
        self._link(store, heads.values())
        listings = list(map(self._listing, heads.values()))
        if remember:
            self._census, self._heads, self._described = census, heads, set(described)
            self._fingerprints = {each.id: each.fingerprint for each in listings}
        return listings

    def list_in_use(self, store: Store, last_row: int) -> InUse:
        """With those that came or went since the last list, when `last_row` was the newest."""
        before, self._census, census = self._census, None, store.census()
        wanted = store.sessions_with_rows_after(last_row - _ROWS_IN_USE)
        if regrouped := census != before or not wanted <= self._heads.keys():
            present = store.session_ids()
            came, went, self._described = present - self._described, self._described - present, present
            wanted |= came | went | self._relatives(store.heads(came).values(), went)
        self._counts = {uid: counts for uid in wanted if (counts := store.counts(uid)).rows}
        heads = self._with_orphans(store.heads(wanted))
        self._heads |= heads
        for uid in wanted - heads.keys():
            self._heads.pop(uid, None)
        if regrouped:
            self._link(store, self._heads.values())
        listings = list(map(self._listing, heads.values()))
        found = {each.id: each.fingerprint for each in listings}
        earlier = {uid: self._fingerprints.pop(uid) for uid in wanted if uid in self._fingerprints}
        self._fingerprints |= found
        self._census = census
        return InUse(listings, wanted, found != earlier)

    def _relatives(self, came: Collection[Head], went: set[str]) -> set[str]:
        """A new session ends its parent, or its chat's last session. One that goes leaves its children unlinked."""
        chats, known = {head.key for head in came if head.key}, self._heads.values()
        ended = {head.id for head in known if head.key in chats and head.ended_at is None}
        children = {head.id for head in known if head.parent in went}
        return ended | children | {head.parent for head in came if head.parent}

    def _with_orphans(self, described: dict[str, Head]) -> dict[str, Head]:
        """Real databases have many rows whose session is missing."""
        lost = self._counts.keys() - described.keys()
        return described | {uid: Head.of({"id": uid, "started_at": self._counts[uid].last_at}, 0) for uid in lost}

    def _link(self, store: Store, heads: Iterable[Head]) -> None:
        self._places = Lineage(heads, store.routes(self._routes_file)).places()

    def _listing(self, head: Head) -> Listing:
        counts, place = self.counts_of(head.id), self.place_of(head.id)
        fingerprint = f"{checksum(f'{head.digest}{counts}{place}'):x}"
        copies_from = place.parent if place.relation in ("branch", "continuation") else None
        return Listing(head.id, fingerprint, counts.last_at or head.started_at, counts.rows, copies_from)
