"""Builds a lineage's messages from its judged rows, and pairs tool calls with their results."""

from collections.abc import Container, Sequence

from msgspec import Struct

from hermarium.derive.alignment.matching import EMPTY_REPLY, Item, signature
from hermarium.derive.alignment.runs import Verdict
from hermarium.derive.readings import Reading
from hermarium.harnesses.parsing import ParsedMessage, ToolResult
from hermarium.harnesses.source import Attachment
from hermarium.model import Link, Message, RowLinks

_STEP = 1000  # Between positions, which leaves room for a message that is found later.


class CarriedFile(Struct, gc=False):
    attachment: Attachment
    session: str
    message: str
    at: float


class _Place(Struct, gc=False):
    session: str
    position: int
    at: float


class MessageBuilder:
    """A message moves to `finished` once nothing can be added to it."""

    def __init__(self, forgotten: Container[str], *, replays: bool) -> None:
        self._forgotten, self._replays = forgotten, replays
        self._places: dict[str, _Place] = {}
        self._unfinished: dict[str, Message] = {}
        self._callers: dict[str, list[Link]] = {}  # By call id, the latest rows that made such a call.
        self._last_said: Link | None = None
        self._inserted = 0
        self.finished: list[Message | CarriedFile] = []
        self.position = 0
        self.stray_results = 0

    def begin(self, session: str, position: int = 0, *, gone: bool) -> None:
        self._session, self._gone, self.position, self._last_said = session, gone, position, None

    def end(self) -> None:
        self.finished += self._unfinished.values()
        self._unfinished = {}

    def add(self, reading: Reading, verdicts: Sequence[Verdict]) -> RowLinks:
        observed, parsed = reading.observed, reading.parsed
        row = RowLinks(self._session, observed.row.number, observed.row.at, [], undone=observed.status == "undone")
        if observed.row.forgotten:
            self._add_blank(row, reading, verdicts)
            return row
        row.links += [self._answer(result, row.at) for result in parsed.results]
        copied = any(link.copy for link in row.links) or bool(verdicts and verdicts[-1].originals)
        for said in reading.replaced if not copied else ():
            self._add_aside(row, reading, said, gone=True)
        judged = zip(reading.items, verdicts, strict=True)
        for said in parsed.says:
            if parsed.extends:
                self._extend(row, reading, said)
            elif not said.aside:
                self._add_said(row, reading, said, *next(judged))
            elif not copied:
                self._add_aside(row, reading, said)
        return row

    def _add_blank(self, row: RowLinks, reading: Reading, verdicts: Sequence[Verdict]) -> None:
        row.links += reading.blank
        for verdict in verdicts:
            row.opens |= verdict.opens
            row.links += _held(verdict)
        self._move_on(row.said[-1] if verdicts else self._last_said)

    def _add_said(self, row: RowLinks, reading: Reading, said: ParsedMessage, item: Item, verdict: Verdict) -> None:
        row.opens |= verdict.opens or (item.kind == "summary" and not self._replays)
        if verdict.originals:
            row.links += [Link(each.message, each.kind, each.signature, copy=True) for each in verdict.originals]
            # A copy may hold the bytes of an image that its original only names.
            self._attach([each for each in said.attachments if each.sha256], row.links[-1].message, row.at)
        elif self._replays and item.signature == EMPTY_REPLY and not (said.message.reasoning or said.attachments):
            return
        else:
            row.links.append(Link(item.message, item.kind, item.signature))
            self._new(reading, said, verdict.before)
        self._move_on(row.links[-1])
        self._note_calls(said.message, row.links[-1], reading)
        if verdict.held:
            row.links += _held(verdict)

    def _add_aside(self, row: RowLinks, reading: Reading, said: ParsedMessage, *, gone: bool = False) -> None:
        row.links.append(Link(said.message.id, "aside", signature(False, said.message.text)))
        self._new(reading, said)
        said.message.gone |= gone
        if message := self._unfinished.pop(said.message.id, None):
            self.finished.append(message)

    def _new(self, reading: Reading, said: ParsedMessage, before: Item | None = None) -> None:
        """At the end of the session, or before a message, which may be in the session that this one was copied from."""
        message, status = said.message, reading.observed.status
        message.session, message.gone = self._session, self._gone or reading.observed.gone
        message.state, message.compacted = "undone" if status == "undone" else "kept", status == "compacted"
        if neighbour := before and self._places.get(before.message):
            self._inserted += 1
            message.session, message.at = neighbour.session, min(message.at, neighbour.at)
            message.position = neighbour.position + min(self._inserted, _STEP // 2 - 1) - _STEP // 2
        else:
            message.position = self.position = max(int(message.at * 1_000_000), self.position + _STEP)
        if self._replays:
            self._places[message.id] = _Place(message.session, message.position, message.at)
        if message.id not in self._forgotten:
            self._unfinished[message.id] = message
            self._attach(said.attachments, message.id, message.at)

    def _extend(self, row: RowLinks, reading: Reading, said: ParsedMessage) -> None:
        if (begun := self._last_said) is None:
            return
        row.links.append(Link(begun.message, "aside", copy=begun.copy))
        self._note_calls(more := said.message, begun, reading)
        if not begun.copy and (message := self._unfinished.get(begun.message)):
            message.text = "\n\n".join(filter(None, [message.text, more.text]))
            message.reasoning = "\n\n".join(filter(None, [message.reasoning, more.reasoning])) or None
            message.tool_calls += more.tool_calls
            message.usage = more.usage or message.usage
            message.finish_reason = more.finish_reason or message.finish_reason
            self._attach(said.attachments, message.id, message.at)

    def _note_calls(self, message: Message, link: Link, reading: Reading) -> None:
        for call in message.tool_calls:
            if call.result is None:
                key = (reading.parsed.call_uids or {}).get(call.id) or call.id
                self._callers.setdefault(key, []).append(Link(link.message, "result", 0, link.copy))

    def _answer(self, result: ToolResult, at: float) -> Link:
        """The first result of a call is kept, since copies of it may be shortened. A stray one links to nothing."""
        key = result.call_uid if result.call_uid in self._callers else result.call_id
        if not (callers := self._callers.get(key or "")):
            self.stray_results += 1
            return Link("", "result")
        link = callers.pop()
        if not callers:
            del self._callers[key or ""]
        if (message := self._unfinished.get(link.message)) and result.answer(message.tool_calls):
            link = Link(link.message, "result")
            self._finish_if_complete(link.message)
        self._attach(result.attachments, link.message, at)
        return link

    def _move_on(self, link: Link | None) -> None:
        before, self._last_said = self._last_said, link
        if before:
            self._finish_if_complete(before.message)

    def _finish_if_complete(self, uid: str) -> None:
        message = self._unfinished.get(uid)
        may_grow = self._last_said is not None and self._last_said.message == uid
        if message and not may_grow and all(call.result is not None for call in message.tool_calls):
            self.finished.append(self._unfinished.pop(uid))

    def _attach(self, attachments: Sequence[Attachment], uid: str, at: float) -> None:
        if attachments and uid not in self._forgotten:
            session = self._places[uid].session if uid in self._places else self._session
            self.finished += [CarriedFile(attachment, session, uid, at) for attachment in attachments]


def _held(verdict: Verdict) -> list[Link]:
    return [Link(item.message, item.kind, item.signature, True, item.at) for item in verdict.held]
