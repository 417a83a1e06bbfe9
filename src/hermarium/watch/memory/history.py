"""A bot's memory as its owner reads it: each entry with its life, and the timeline of changes."""

from collections.abc import Iterator
from datetime import datetime

from msgspec import Struct
from msgspec.structs import replace

from hermarium.harnesses.hermes.memory_files import entries_in, has_entries
from hermarium.history.memo import until_changed
from hermarium.history.sessions import moment
from hermarium.vault import View
from hermarium.vault.queries.bots import StoredBot, all_bots, find_bot
from hermarium.vault.queries.changes import tombstones_since
from hermarium.vault.queries.memory import latest_versions
from hermarium.vault.writing.home import line_id, without_lines
from hermarium.watch.memory.causes import Cause, causes_of
from hermarium.watch.memory.evidence import changes_of
from hermarium.watch.memory.replay import Change

_PAGE = 60


class Revision(Struct):
    change: Change
    cause: Cause | None  # None is unknown.


class Entry(Struct, kw_only=True):
    """An entry of MEMORY.md or USER.md, or one whole version of another file."""

    bot: str
    file: str
    text: str
    current: bool = True
    added_at: datetime  # Where the cause is unknown, it may be older.
    removed_at: datetime | None = None
    message: str | None  # The id of the message that led to it.
    sender: str | None
    cause: Cause | None


def list_memory(view: View, bot: str | None = None) -> list[Entry]:
    """Oldest first."""
    view.scope.require_owner()
    bots = [find_bot(view, bot)] if bot else all_bots(view)
    return [entry for each in bots if each.harness == "hermes" for entry in _entries(view, each)]


@until_changed
def timeline(view: View, bot_id: int, since: float = 0) -> list[Revision]:
    """Oldest first."""
    changes = list(_without_forgotten(view, bot_id, changes_of(view, bot_id, since=since)))
    causes = causes_of(view, (change.origin for change in changes if change.origin))
    return [Revision(change, change.origin and causes[change.origin]) for change in changes]


def page_of_changes(view: View, bot_id: int, at: float | None) -> tuple[list[Revision], float | None]:
    """Newest first, from the change that was made at a moment, and the moment at which the next page begins."""
    found = [each for each in reversed(timeline(view, bot_id)) if at is None or each.change.at <= at + 0.001]
    return found[:_PAGE], found[_PAGE].change.at if found[_PAGE:] else None


def pieces_of(file: str, text: str | None) -> list[str]:
    return entries_in(text) if has_entries(file) else [text] if text and text.strip() else []


def _entries(view: View, bot: StoredBot) -> list[Entry]:
    entries, standing = [], dict[tuple[str, str], Entry]()
    for revision in timeline(view, bot.row_id):
        change, cause = revision.change, revision.cause
        if change.partial:
            continue
        after = pieces_of(change.file, change.after)
        for key in [key for key in standing if key[0] == change.file and key[1] not in after]:
            removed = standing.pop(key)
            removed.current, removed.removed_at = False, moment(change.at)
        for text in after:
            if (change.file, text) not in standing:
                message, sender = (cause.message, cause.sender) if cause else (None, None)
                entry = Entry(
                    bot=bot.id,
                    file=change.file,
                    text=text,
                    added_at=moment(change.at),
                    message=message,
                    sender=sender,
                    cause=cause,
                )
                entries.append(standing.setdefault((change.file, text), entry))
    return entries


def _without_forgotten(view: View, bot_id: int, changes: list[Change]) -> Iterator[Change]:
    """Other sessions' prompts and calls may still quote a forgotten line."""
    forgotten = {each.target for each in tombstones_since(view, bot_id, 0) if each.kind == "memory"}
    for version in latest_versions(view, bot_id).values() if forgotten else ():
        forgotten -= {line_id(version.file, line) for line in (version.text or "").splitlines()}
    for change in changes:
        if forgotten:
            before, after = (
                text and without_lines(change.file, text, forgotten) for text in (change.before, change.after)
            )
            change = replace(change, before=before, after=after)
        if pieces_of(change.file, change.before) != pieces_of(change.file, change.after):
            yield change
