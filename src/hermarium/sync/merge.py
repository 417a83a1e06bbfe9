"""Merges what a source holds of one session now with what the vault has seen of it before."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat, tee

from hermarium.codec import checksum, timed_id
from hermarium.derive.alignment.matching import EMPTY_REPLY, Item, signature
from hermarium.derive.alignment.runs import NEW, Verdict
from hermarium.derive.generations import said_in
from hermarium.harnesses.source import ParsedMessage, ParsedRow, Transcript
from hermarium.model import COMPACTION, Link, LinkKind, Row
from hermarium.sync.batches import BatchWriter
from hermarium.sync.contexts import Contexts
from hermarium.sync.drafts import Drafts
from hermarium.sync.seen import SeenRows

_NOTICES = ("notice", "summary")
_Itemised = tuple[ParsedRow, list[Item] | None]  # No items for a row that the vault already has.


class Merge:
    def __init__(
        self, outbox: BatchWriter, seen: SeenRows, contexts: Contexts, drafts: Drafts, *, replays: bool
    ) -> None:
        self._outbox, self._seen, self._contexts, self._drafts, self._replays = outbox, seen, contexts, drafts, replays
        self.flaws: list[str] = []
        self._last_said = next((link for row in reversed(seen.rows) for link in reversed(said_in(row))), None)

    def run(self, transcript: Transcript) -> Iterator[None]:
        """Yields where the outbox is full, and all that is in it could be the last that is ever written."""
        seen, entries = self._seen, iter(transcript.entries)
        for entry in entries:
            if (entry.row.key, entry.row.at) not in seen.by_identity:
                yield from self._add_all(chain([entry], entries), appended=transcript.appended)
                break
            self._revisit(entry)
        if not transcript.interrupted:
            seen.mark_vanished(self._contexts.retried())
        for fate in seen.changed_fates(continues=transcript.session.relation == "continuation"):
            self._drafts.mark(fate)

    def _add_all(self, entries: Iterable[ParsedRow], *, appended: bool) -> Iterator[None]:
        itemised: Iterable[_Itemised] = self._itemised(entries)
        few = None
        if appended and self._replays:
            itemised = list(itemised)
            few = list(_new_items(itemised))
        verdicts: Iterator[Verdict] = repeat(NEW)
        if self._contexts.may_hold_copies(few):
            itemised, ahead = tee(itemised)
            verdicts = self._contexts.judge(_new_items(ahead))
        inside_copy = False
        for entry, items in itemised:
            if items is None:
                self._revisit(entry)
                continue
            if entry.inherited:
                self._add(entry, [(item, self._contexts.original_of(item)) for item in items])
            else:
                self._add(entry, [(item, next(verdicts)) for item in items] if items else [])
            if links := entry.row.links:
                inside_copy = links[-1].copy or links[-1].kind == "summary"
            if self._outbox.full and not (inside_copy or self._contexts.rewritten):
                yield

    def _itemised(self, entries: Iterable[ParsedRow]) -> Iterator[_Itemised]:
        rows, known = self._seen.rows, self._seen.by_identity
        after_compacted = bool(rows) and rows[-1].status == "compacted"
        for entry in entries:
            row = entry.row
            if known and (row.key, row.at) in known:
                yield entry, None
                continue
            items = self._items(entry) if entry.says and not entry.extends else []
            if items:
                items[0].fresh, after_compacted = after_compacted and row.status == "live", False
            after_compacted = row.status == "compacted" or after_compacted
            yield entry, items

    def _items(self, entry: ParsedRow) -> list[Item]:
        row, items = entry.row, []
        for index, said in enumerate(entry.says):
            if not said.aside:
                kind, text = _kind(said), said.identity or said.message.text
                calls = " ".join([call.id or call.name for call in said.message.tool_calls])
                if kind == "call":
                    text = calls
                from_bot = row.role == "assistant" and kind != "summary"
                mark = signature(from_bot, text, calls if kind == "bot" and self._replays else "")
                joinable = text if kind != "summary" and "\n" in text else ""
                uid = timed_id(row.at, self._seen.session, row.key, index, mark)
                items.append(Item(uid, kind, mark, row.at, joinable, row.status == "undone"))
        return items

    def _add(self, entry: ParsedRow, judged: list[tuple[Item, Verdict]]) -> None:
        row, copied = entry.row, bool(judged and judged[-1][1].originals)
        row.digest = _digest(row)
        if entry.flaw:
            self.flaws.append(entry.flaw)
        for result in entry.results:
            if link := self._drafts.answer(result, row.at):
                row.links.append(link)
                copied |= link.copy
        for index, said in enumerate(entry.says):
            if entry.extends and self._last_said:
                self._extend(row, said, self._last_said)
            elif not (said.aside or entry.extends):
                self._add_said(row, said, *judged.pop(0))
            elif not copied:
                self._add_aside(row, index, said)
        self._seen.add(row, remember=self._replays or bool(self._seen.stored_as))

    def _add_said(self, row: Row, said: ParsedMessage, item: Item, verdict: Verdict) -> None:
        row.opens |= verdict.opens or (item.kind == "summary" and not self._replays)
        if verdict.originals:
            row.links += [Link(each.message, each.kind, each.signature, copy=True) for each in verdict.originals]
            # A copy may hold the bytes of an image that its original only names.
            self._drafts.attach([each for each in said.attachments if each.data], row.links[-1].message, row.at)
        elif self._replays and item.signature == EMPTY_REPLY and not (said.message.reasoning or said.attachments):
            return
        else:
            row.links.append(Link(item.message, item.kind, item.signature))
            self._drafts.add(said, item.message, row, before=verdict.before.message if verdict.before else None)
        self._last_said = row.links[-1]
        self._drafts.called_by(said.message, row.links[-1])

    def _extend(self, row: Row, said: ParsedMessage, begun: Link) -> None:
        row.links.append(Link(begun.message, "aside", copy=begun.copy))
        self._drafts.called_by(said.message, begun)
        if not begun.copy:
            self._drafts.extend(said, begun.message)

    def _add_aside(self, row: Row, index: int, said: ParsedMessage) -> None:
        mark = signature(False, said.message.text)
        uid = timed_id(row.at, self._seen.session, row.key, index, mark)
        if all(link.message != uid for link in row.links):
            row.links.append(Link(uid, "aside", mark))
            self._drafts.add(said, uid, row)

    def _revisit(self, entry: ParsedRow) -> None:
        row, known = entry.row, self._seen.by_identity[entry.row.key, entry.row.at]
        row.digest, main = _digest(row), [said for said in entry.says if not said.aside]
        if row.digest == known.digest:
            self._seen.confirm(known, row.status)
        else:
            row.links = list(known.links)
            if entry.flaw:
                self.flaws.append(entry.flaw)
            if not (entry.extends or any(link.copy for link in known.links)):
                self._revise(entry, main)
            self._seen.supersede(known, row)
        for said, link in zip(main, said_in(known), strict=False):
            self._drafts.called_by(said.message, link)
            if said.attachments and not link.copy:
                self._drafts.attach(said.attachments, link.message, row.at)

    def _revise(self, entry: ParsedRow, main: list[ParsedMessage]) -> None:
        """An edited row's message takes the old one's place, or stands after it if that would lose words."""
        row, items = entry.row, self._items(entry)
        for said, item, old in zip(main, items, _counterparts(items, said_in(row)), strict=True):
            uid = item.message
            row.opens |= item.kind == "summary" and not self._replays
            if old and self._drafts.revise(said, old.message, keep=old.signature == item.signature):
                uid = old.message
            else:
                self._drafts.add(said, uid, row, after=old.message if old else None)
            place = row.links.index(old) if old else len(row.links)
            row.links[place : place + 1] = [Link(uid, item.kind, item.signature)]
        for index, said in enumerate(entry.says):
            if said.aside:
                self._add_aside(row, index, said)


def _new_items(itemised: Iterable[_Itemised]) -> Iterator[Item]:
    return (item for entry, items in itemised if items and not entry.inherited for item in items)


def _counterparts(items: list[Item], before: list[Link]) -> Sequence[Link | None]:
    """Where an edit added or removed a notice beside a row's words, position no longer says which is which."""
    if len(items) == len(before):
        return before
    notices = iter([link for link in before if link.kind in _NOTICES])
    words = iter([link for link in before if link.kind not in _NOTICES])
    return [next(notices if item.kind in _NOTICES else words, None) for item in items]


def _digest(row: Row) -> int:
    return checksum(f"{row.role}\0{row.content}\0{row.fields}")


def _kind(said: ParsedMessage) -> LinkKind:
    message = said.message
    if message.role == "notice":
        return "summary" if message.kind == COMPACTION else "notice"
    return "call" if message.role == "bot" and not message.text else message.role
