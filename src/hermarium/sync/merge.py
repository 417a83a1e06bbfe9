"""Merges what a source holds of one session now with what the vault has seen of it before."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, repeat, tee

from hermarium.codec import checksum, timed_id
from hermarium.harnesses.source import OVERLAP, Entry, Said, Transcript
from hermarium.model import COMPACTION, Link, LinkKind, MessageMark, Prompt, Row, RowMark, RowStatus
from hermarium.sync import contexts
from hermarium.sync.align import NEW, Aligner, Item, Verdict, signature
from hermarium.sync.drafts import Drafts
from hermarium.sync.outbox import Outbox
from hermarium.vault.ledger import Ledger

_Judged = tuple[Entry, list[Item] | None]  # No items for a row that the vault already has.


class Merge:
    def __init__(
        self,
        ledger: Ledger,
        outbox: Outbox,
        drafts: Drafts,
        transcript: Transcript,
        stored_as: int | None,
        parent_rows: Callable[[], Sequence[Row]],
        *,
        replays: bool,
    ) -> None:
        self._ledger, self._outbox, self._drafts, self._transcript = ledger, outbox, drafts, transcript
        self._stored_as, self._parent_rows, self._replays = stored_as, parent_rows, replays
        self._session = transcript.session.id
        self.whole = not transcript.appended  # Whether `rows` has all of the session's.
        self.rows = self._load(None if self.whole else 2 * OVERLAP)
        self._known = {(row.key, row.at): row for row in self.rows}
        self._next_number = self._first_new = self.rows[-1].number + 1 if self.rows else 0
        self._unseen = {row.number for row in self.rows} if self.whole else set[int]()
        self._touched: set[str] = set()  # Messages whose rows changed.
        self._last_said: Link | None = next((each for row in reversed(self.rows) for each in _said(row)[::-1]), None)
        self._rewritten = self._has_copies = False
        self._aligner: Aligner | None = None
        self.changed = False

    def _load(self, last: int | None) -> list[Row]:
        rows = self._ledger.rows(self._stored_as, self._session, last) if self._stored_as else []
        return [row for row in rows if row.status != "superseded"]

    def run(self) -> Iterator[None]:
        """Yields where the outbox is full, and all that is in it could be the last that is ever written."""
        entries = iter(self._transcript.entries)
        for entry in entries:
            if (entry.row.key, entry.row.at) not in self._known:
                yield from self._add_all(chain([entry], entries))
                break
            self._revisit(entry)
        if self._stored_as and not self._transcript.interrupted:
            self._mark_vanished()
        if self.whole and (self._stored_as or self._has_copies):
            self._mark_messages()
        self._add_prompts()

    def _add_all(self, entries: Iterable[Entry]) -> Iterator[None]:
        judged: Iterable[_Judged] = self._with_items(entries)
        if self._transcript.appended and self._replays:
            judged = list(judged)
        if self._is_plain_append(judged):
            verdicts: Iterator[Verdict] = repeat(NEW)
        else:
            judged, scouts = tee(judged)
            verdicts = self._judge(item for _, items in scouts for item in items or ())
        inside_copy = False
        for entry, items in judged:
            if items is None:
                self._revisit(entry)
                continue
            row = self._add(entry, [(item, next(verdicts)) for item in items])
            if row.links:
                inside_copy = row.links[-1].copy or row.links[-1].kind == "summary"
            if self._outbox.full and not (inside_copy or self._rewritten):
                yield

    def _with_items(self, entries: Iterable[Entry]) -> Iterator[_Judged]:
        after_compacted = bool(self.rows) and self.rows[-1].status == "compacted"
        for entry in entries:
            row = entry.row
            if self._known and (row.key, row.at) in self._known:
                yield entry, None
                continue
            items = self._items(entry) if entry.says and not entry.extends else []
            if items:
                items[0].fresh, after_compacted = after_compacted and row.status == "live", False
            after_compacted = row.status == "compacted" or after_compacted
            yield entry, items

    def _items(self, entry: Entry) -> list[Item]:
        row, items = entry.row, []
        for index, said in enumerate(entry.says):
            if not said.aside:
                kind, text = _kind(said), said.identity or said.message.text
                if kind == "call":
                    text = " ".join([call.id or call.name for call in said.message.tool_calls])
                mark = signature(row.role == "assistant" and kind != "summary", text)
                joinable = text if kind != "bot" and "\n\n" in text else ""
                uid = timed_id(row.at, self._session, row.key, index, mark)
                items.append(Item(uid, kind, mark, row.at, joinable, row.status == "undone"))
        return items

    def _is_plain_append(self, judged: Iterable[_Judged]) -> bool:
        """Whether the new rows can't be copies, so that the session's history need not be loaded."""
        if self._still_inheriting():
            return False
        if not self._replays:
            return not (self._unseen or any(row.gone for row in self.rows))
        if self.whole:
            return False
        items = [item for _, items in judged for item in items or ()]
        latest, times = max((row.at for row in self.rows), default=0), [item.at for item in items]
        onward = times == sorted(times) and all(at > latest for at in times)
        kinds = [item.kind for item in items]
        return onward and "summary" not in kinds and kinds.count("human") < 2 and not any(row.gone for row in self.rows)

    def _still_inheriting(self) -> bool:
        """A child's rows are written one by one, so a sync may see only the start of what it copies."""
        own = (
            link for row in self.rows for link in _said(row) if not link.copy and link.kind in ("human", "bot", "call")
        )
        return next(own, None) is None and bool(self._parent_rows())

    def _judge(self, items: Iterator[Item]) -> Iterator[Verdict]:
        if not self.whole:
            loaded = {row.number: row for row in self.rows}
            self.rows, self.whole = [loaded.get(row.number, row) for row in self._load(None)], True
        session = self._transcript.session
        present = [row for row in self.rows if not row.gone and row.number not in self._unseen]
        vanished = [row for row in self.rows if not row.gone and row.number in self._unseen]
        history = list(contexts.items_of(self.rows))
        remaining = {link.message for row in present for link in row.links}
        for item in history:
            item.gone = item.message not in remaining
        self._rewritten = any(_is_live(row) for row in vanished) and not any(_is_live(row) for row in present)
        earlier: list[Item] = []
        if self._rewritten:
            own = list(contexts.items_of(contexts.generations(vanished)[-1]))
            aligner = Aligner((), history, [own], replays=self._replays)
        elif self._still_inheriting():
            earlier = list(contexts.items_of(present))
            first = next(iter(earlier), None) or next(items, None)
            items = items if earlier or first is None else chain([first], items)
            branched_at = (
                max(session.started_at, first.at if first else 0) if session.relation == "branch" else float("inf")
            )
            inherited = contexts.inherited_contexts(self._parent_rows(), branched_at)
            aligner = Aligner((), (), inherited, session.started_at, replays=self._replays)
        else:
            aligner = Aligner(contexts.items_of(contexts.generations(present)[-1]), history, replays=self._replays)
        self._aligner = aligner
        verdicts = aligner.judge(chain(earlier, items))
        for _ in earlier:
            next(verdicts)
        yield from verdicts

    def _add(self, entry: Entry, judged: list[tuple[Item, Verdict]]) -> Row:
        row, drafts = entry.row, self._drafts
        row.session, row.number, row.digest = self._session, self._next_number, _digest(row)
        self._next_number += 1
        for result in entry.results:
            if link := drafts.answer(result, row.at):
                row.links.append(link)
        copied = any(link.copy for link in row.links) or bool(judged and judged[-1][1].originals)
        verdicts = iter(judged)
        for index, said in enumerate(entry.says):
            if entry.extends and self._last_said:
                link = Link(self._last_said.message, "aside", 0, self._last_said.copy)
                row.links.append(link)
                drafts.called_by(said.message, link)
                if not link.copy:
                    drafts.extend(said, link.message)
            elif said.aside or entry.extends:
                if not copied:
                    self._add_aside(row, index, said)
            else:
                self._add_said(row, said, *next(verdicts))
        self._outbox.add_row(row)
        if self._replays or self._stored_as or copied:
            self.rows.append(row)
        else:
            self.whole = False
        self.changed = True
        return row

    def _add_said(self, row: Row, said: Said, item: Item, verdict: Verdict) -> None:
        row.opens |= verdict.opens or (item.kind == "summary" and not self._replays)
        if verdict.originals:
            row.links += [Link(each.message, each.kind, each.signature, True) for each in verdict.originals]
            self._has_copies = True
            self._touched.update(each.message for each in verdict.originals)
            self._drafts.attach([each for each in said.attachments if each.data], row.links[-1].message, row.at)
        else:
            row.links.append(Link(item.message, item.kind, item.signature))
            self._drafts.add(said, item.message, row, before=verdict.before.message if verdict.before else None)
        self._last_said = row.links[-1]
        self._drafts.called_by(said.message, row.links[-1])

    def _add_aside(self, row: Row, index: int, said: Said) -> None:
        mark = signature(False, said.message.text)
        uid = timed_id(row.at, self._session, row.key, index, mark)
        if all(link.message != uid for link in row.links):
            row.links.append(Link(uid, "aside", mark))
            self._drafts.add(said, uid, row)

    def _revisit(self, entry: Entry) -> None:
        row, known = entry.row, self._known[entry.row.key, entry.row.at]
        self._unseen.discard(known.number)
        if _digest(row) != known.digest:
            self._edit(entry, known)
        elif known.gone or known.status != row.status:
            self._mark(known, row.status, gone=False)
        for said, link in zip((said for said in entry.says if not said.aside), _said(known), strict=False):
            self._drafts.called_by(said.message, link)
            if said.attachments and not link.copy:
                self._drafts.attach(said.attachments, link.message, row.at)

    def _edit(self, entry: Entry, known: Row) -> None:
        """Both versions of the row are kept, and both of its message if the new one doesn't hold the old."""
        row, said_before = entry.row, _said(known)
        row.session, row.number, row.digest, row.opens = self._session, known.number, _digest(row), known.opens
        row.links = list(known.links)
        if not entry.extends and not any(link.copy for link in known.links):
            main = [said for said in entry.says if not said.aside]
            for index, (said, item) in enumerate(zip(main, self._items(entry), strict=True)):
                old = said_before[index] if index < len(said_before) else None
                if old and (self._drafts.revise(said, old.message, keep=old.signature == item.signature)):
                    row.links[row.links.index(old)] = Link(old.message, item.kind, item.signature)
                else:
                    row.links = [
                        *(link for link in row.links if link != old),
                        Link(item.message, item.kind, item.signature),
                    ]
                    self._drafts.add(said, item.message, row, after=old.message if old else None)
            for index, said in enumerate(entry.says):
                if said.aside:
                    self._add_aside(row, index, said)
        self._mark(known, "superseded", gone=True)
        self._outbox.add_row(row)
        known.digest, known.links, known.status, known.gone = row.digest, row.links, row.status, False

    def _mark(self, row: Row, status: RowStatus, *, gone: bool) -> None:
        row.status, row.gone, self.changed = status, gone, True
        self._outbox.batch.row_marks.append(RowMark(self._session, row.number, row.digest, status, gone))
        self._touched.update(link.message for link in row.links)

    def _mark_vanished(self) -> None:
        """The turn that a rewrite leaves out at the end was retried, which undoes it."""
        left = self._aligner.left_behind if self._aligner and self._rewritten else ()
        retried = {item.message for item in left if item.kind != "summary"}
        for row in self.rows:
            if row.number in self._unseen and not row.gone:
                undone = row.status == "live" and any(link.message in retried for link in row.links)
                self._mark(row, "undone" if undone else row.status, gone=True)

    def _mark_messages(self) -> None:
        stored = self._ledger.marks(self._stored_as) if self._stored_as else {}
        own = {link.message for row in self.rows for link in row.links if not link.copy}
        for uid, fate in contexts.fates(self.rows).items():
            before = stored.get(uid)
            # An undo in a continuation reaches a message whose own rows say that it was kept.
            if fate == before or (uid not in self._touched and (before is None or before.state == "undone")):
                continue
            if uid in own:
                self._drafts.mark(fate, counted=uid in stored)
            elif fate.state == "undone" and self._transcript.session.relation == "continuation":
                self._drafts.mark(MessageMark(uid, "undone", False, False), counted=True)

    def _add_prompts(self) -> None:
        transcript = self._transcript
        latest = self._ledger.latest_prompts(self._stored_as, self._session) if self._stored_as else {}
        opened = [row.number for row in self.rows if row.opens and row.number >= self._first_new]
        first_row = opened[-1] if opened and latest else self._first_new
        for prompt in (
            Prompt(self._session, "system", transcript.system_prompt or "", first_row),
            Prompt(self._session, "tools", transcript.tools or "", first_row),
        ):
            if prompt.text and prompt.text != latest.get(prompt.kind):
                self._outbox.batch.prompts.append(prompt)
                self._outbox.weigh(prompt.text)
                self.changed = True


def _digest(row: Row) -> int:
    return checksum(f"{row.role}\0{row.content}\0{row.fields}")


def _said(row: Row) -> list[Link]:
    return [link for link in row.links if link.kind not in ("result", "aside")]


def _is_live(row: Row) -> bool:
    return row.status == "live" and bool(_said(row))


def _kind(said: Said) -> LinkKind:
    message = said.message
    if message.role == "notice":
        return "summary" if message.kind == COMPACTION else "notice"
    return "call" if message.role == "bot" and not message.text else message.role
