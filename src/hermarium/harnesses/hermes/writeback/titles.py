"""Hermes' rules for titles, and changing them."""

import unicodedata
from collections.abc import Sequence
from itertools import count

from msgspec import Struct

from hermarium.harnesses.hermes.reader import HermesSource
from hermarium.harnesses.hermes.writeback import holds
from hermarium.harnesses.hermes.writeback.database import AMONG, Writer, among, writing
from hermarium.harnesses.readonly import ReadOnlyDatabase

LONGEST = 100


class Rename(Struct, frozen=True, kw_only=True):
    session: str
    old: str | None
    new: str
    old_source: str | None = None  # Hermes' `title_source`, from 0.20.
    new_source: str = "derived"


class Title(Struct, frozen=True):
    text: str | None
    source: str | None


class Titles:
    """Hands out titles that no session of the database has."""

    def __init__(self, database: ReadOnlyDatabase) -> None:
        found = database.all("SELECT title FROM sessions WHERE title IS NOT NULL")
        self._taken = {str(title).casefold() for (title,) in found}
        self._numbers: dict[str, count[int]] = {}

    def claim(self, wanted: str) -> str:
        # Hermes resumes "Notes #2" when asked for "Notes", so no title of ours has that form.
        visible = "".join(
            each for each in wanted if each.isspace() or unicodedata.category(each) not in ("Cc", "Cf", "Cs")
        )
        title = base = " ".join(word.lstrip("#") or "no." for word in visible.split())[:LONGEST].strip() or "Session"
        while title.casefold() in self._taken:
            suffix = f" ({next(self._numbers.setdefault(base, count(2)))})"
            title = base[: LONGEST - len(suffix)].rstrip() + suffix
        self._taken.add(title.casefold())
        return title


def current(database: ReadOnlyDatabase, ids: Sequence[str]) -> dict[str, Title]:
    """The titles of those sessions that Hermes lists. It finds a hidden one by its title."""
    columns = database.columns("sessions")
    source = "title_source" if "title_source" in columns else "NULL"
    listed = "NOT hidden" if "hidden" in columns else "true"
    found = database.all(f"SELECT id, title, {source} FROM sessions WHERE id {AMONG} AND {listed}", among(ids))
    return {session: Title(title, source) for session, title, source in found}


def rename(source: HermesSource, renames: Sequence[Rename], min_idle: float) -> dict[str, str]:
    """Returns the reason for each session that was skipped."""
    ids = [each.session for each in renames]
    with writing(source.database) as database:
        titles, skipped = current(database, ids), holds.recent(database, ids, min_idle)
        for each in renames:
            if titles.get(each.session) != Title(each.old, each.old_source):
                skipped[each.session] = "its title has changed meanwhile"
            elif is_taken(database, each.new):
                skipped[each.session] = "another session has just taken that title"
            elif each.session not in skipped:
                _set(database, each.session, each.new, each.new_source)
    return skipped


def standing(database: ReadOnlyDatabase, renames: Sequence[Rename]) -> list[Rename]:
    """The renames that are in effect, and that the owner has not made their own."""
    titles = current(database, [each.session for each in renames])
    ours = {session: title.text for session, title in titles.items() if title.source != "user"}
    return [each for each in renames if ours.get(each.session) == each.new]


def undo(source: HermesSource, renames: Sequence[Rename]) -> list[str]:
    """Returns a note for each title that can't be as it was."""
    with writing(source.database) as database:
        for each in standing(database, renames):
            if not is_taken(database, each.old):
                _set(database, each.session, each.old, each.old_source)
        titles = current(database, [each.session for each in renames])
    return [
        f"{each.session} keeps the title {title.text!r}: it was renamed since, or another session has its old title."
        for each in renames
        if (title := titles.get(each.session)) and title.text != each.old
    ]


def is_taken(database: ReadOnlyDatabase, title: str | None) -> bool:
    return bool(database.all("SELECT 1 FROM sessions WHERE title = ?", (title,)))


def _set(database: Writer, session: str, title: str | None, source: str | None) -> None:
    database.update("sessions", session, database.known("sessions", {"title": title, "title_source": source}))
