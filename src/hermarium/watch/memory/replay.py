"""Works out how one memory file or skill changed, from three kinds of evidence.

A kept version is exact, but has no cause. A tool call has a cause, but is only a change. A system prompt has entries
from before any version was kept, as they stood at some moment of its session.

    10:00  call      add "Rate: 60 EUR"           a change, caused by the call
    10:00  version   "Rate: 60 EUR"               nothing new
    14:30  version   "Rate: 20 EUR"               a change whose cause is unknown
"""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec import Struct

from hermarium.harnesses.hermes.memory_files import entries_in, has_entries, text_of_entries
from hermarium.harnesses.hermes.memory_writes import Write
from hermarium.model import MemoryVersion

_SOON = 120  # Seconds within which a file's time and its call's are taken for the same moment.


class Origin(NamedTuple):
    """Where a call was made. One of the background review has no message."""

    session_id: int
    position: int
    message: str | None


class Call(NamedTuple):
    at: float
    write: Write
    origin: Origin


class Glimpse(NamedTuple):
    """The entries in a session's system prompt."""

    at: float
    until: float
    entries: list[str]


class Change(Struct):
    file: str
    at: float
    before: str | None
    after: str | None
    origin: Origin | None = None
    partial: bool = False  # The rest of the file is unknown, so the texts are only the piece that changed.
    from_version: bool = False


def replay(
    file: str, versions: Sequence[MemoryVersion], calls: Sequence[Call], glimpses: Sequence[Glimpse]
) -> list[Change]:
    """Oldest first. `versions` and `calls` are in order, and the last version is how the file stands."""
    run = _Replay(file, versions, calls, glimpses)
    events: list[MemoryVersion | Call | Glimpse] = [*glimpses, *calls, *versions]
    for event in sorted(events, key=lambda each: each.at):
        if isinstance(event, MemoryVersion):
            run.see_version(event.at, event.text)
        elif isinstance(event, Glimpse):
            run.see_glimpse(event)
        elif event.origin.message or _took_effect(event, versions):
            run.see_call(event)
    if versions:
        run.see_version(max(each.at for each in events), versions[-1].text)
    return run.changes


def _took_effect(call: Call, versions: Sequence[MemoryVersion]) -> bool:
    """Hermes stores no result for the review's calls, so the next version of the file has to bear one out."""
    index, write = bisect_left(versions, call.at - 1, key=lambda each: each.at), call.write
    if index == len(versions):
        return False
    texts = [each.text or "" for each in versions[index:] if each is versions[index] or each.at < call.at + _SOON]
    return any(write.new in text if write.new else not write.old or write.old not in text for text in texts)


class _Replay:
    def __init__(
        self, file: str, versions: Iterable[MemoryVersion], calls: Sequence[Call], glimpses: Iterable[Glimpse]
    ) -> None:
        self._file, self._calls, self._by_entry = file, calls, has_entries(file)
        self._text: str | None = None
        self._seen: set[str] = set()
        sightings = [*((each.at, entries_in(each.text)) for each in versions), *((x.at, x.entries) for x in glimpses)]
        self._last_seen = {entry: at for at, entries in sorted(sightings) for entry in entries}
        self.changes: list[Change] = []

    def see_version(self, at: float, text: str | None) -> None:
        last = self.changes[-1] if self.changes else None
        if last and last.partial and at - last.at < _SOON and self._text is not None:
            self.changes.pop()  # A loose match, which the version now shows whole.
            self._change(last.at, text, last.origin)
        elif change := self._change(at, text):
            change.from_version = True

    def see_call(self, call: Call) -> None:
        write, last = call.write, self.changes[-1] if self.changes else None
        if last and last.origin is None and call.at - last.at < _SOON and self._explains(write, last):
            last.origin = call.origin  # The file was written a moment before the call's row.
            return
        if write.entry and write.entry not in entries_in(self._text):
            self._change(call.at, text_of_entries([*entries_in(self._text), write.entry]))
        try:
            self._change(call.at, write.applied_to(self._text), call.origin)
        except LookupError:
            if write.action == "replace":
                self._change(call.at, text_of_entries([*entries_in(self._text), write.new or ""]), call.origin)
            else:
                self.changes.append(Change(self._file, call.at, write.old, write.new, call.origin, partial=True))

    def see_glimpse(self, glimpse: Glimpse) -> None:
        """Its moment is uncertain, so it counts only for what nothing else accounts for."""
        if set(glimpse.entries) == set(entries_in(self._text)):
            return
        first, last = (bisect_left(self._calls, at, key=lambda x: x.at) for at in (glimpse.at, glimpse.until + 1))
        later, during = ([call.write for call in calls] for calls in (self._calls[first:], self._calls[first:last]))

        def stays(entry: str) -> bool:
            return self._last_seen.get(entry, 0) >= glimpse.at or any(each.old and each.old in entry for each in later)

        def is_news(entry: str) -> bool:
            return entry not in self._seen and not any(each.new and each.new in entry for each in during)

        entries = [*filter(stays, entries_in(self._text)), *filter(is_news, glimpse.entries)]
        self._change(glimpse.at, text_of_entries(entries))

    def _explains(self, write: Write, change: Change) -> bool:
        before, after = change.before or "", change.after or ""
        if write.new:
            return write.new.strip() in after and write.new.strip() not in before
        return write.old in before and write.old not in after if write.old else change.after is None

    def _change(self, at: float, text: str | None, origin: Origin | None = None) -> Change | None:
        before, self._text = self._text, text
        if self._by_entry:
            self._seen.update(entries_in(text))
        if set(entries_in(before)) == set(entries_in(text)):
            return None
        self.changes.append(change := Change(self._file, at, before, text, origin))
        return change
