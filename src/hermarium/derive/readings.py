"""Parses a session's rows, and makes of each what alignment and the message builder need."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise

import msgspec
from msgspec import Struct

from hermarium.derive.alignment.matching import Item, signature
from hermarium.derive.edits import with_earlier_versions
from hermarium.derive.ids import RowIds, beside
from hermarium.derive.observed import ObservedRow
from hermarium.harnesses.parsing import MISSHAPEN, UNREADABLE_ROLE, ParsedMessage, ParsedRow, Parser
from hermarium.model import COMPACTION, Link, LinkKind, Message, Row


class Reading(Struct, gc=False):
    """One row, parsed. Its messages have their ids."""

    observed: ObservedRow
    parsed: ParsedRow
    items: list[Item]  # One for each message that is no aside, unless the row only extends a reply.
    period: int  # The number of the first row since rows last vanished.
    state_before: str | None  # The parser's, where a derivation could begin.
    replaced: Sequence[ParsedMessage] = ()  # Earlier wordings that an edit would have lost.
    blank: Sequence[Link] = ()  # The links of a forgotten row.


def readings_of(rows: Iterable[ObservedRow], parser: Parser) -> Iterator[Reading]:
    ids = RowIds(parser.session.id, keys_last=not parser.replays)
    vanishings, period, after_compacted = set[int](), 0, False
    for observed, following in pairwise(chain(rows, [None])):
        assert observed is not None
        row = observed.row
        if row.number in vanishings:
            period = row.number
            ids.restart()
        vanishings.add(observed.gone_at)
        ids.count(row)
        reading = Reading(observed, ParsedRow(), [], period, parser.saved_state() if row.role == "user" else None)
        if row.forgotten:
            reading.blank = msgspec.json.decode(row.fields or "[]", type=list[Link])
            spoken = (link for link in reading.blank if link.kind not in ("result", "aside"))
            reading.items = [Item(link.message, link.kind, link.signature, row.at) for link in spoken]
        else:
            _parse(reading, parser, following.row if following else None, ids)
        if reading.items:
            reading.items[0].fresh, after_compacted = after_compacted and row.status == "live", False
            for item in reading.items:
                item.doubtful = observed.status == "undone"
        after_compacted |= observed.status == "compacted" and observed.live_until <= row.number + 1
        yield reading


def _parse(reading: Reading, parser: Parser, following: Row | None, ids: RowIds) -> None:
    observed = reading.observed
    if observed.earlier:
        state, versions = parser.saved_state(), []
        for row in [*observed.earlier, observed.row]:
            parser.restore_state(state)
            versions.append((row.digest, _parsed(parser, row, following, ids)))
        reading.parsed, reading.replaced = with_earlier_versions(versions)
    else:
        reading.parsed = _parsed(parser, observed.row, following, ids)
    if reading.parsed.says and not reading.parsed.extends:
        reading.items = _items(reading.parsed, observed.row, replays=parser.replays)


def _parsed(parser: Parser, row: Row, following: Row | None, ids: RowIds) -> ParsedRow:
    try:
        parsed = ParsedRow() if row.role == UNREADABLE_ROLE else parser.parse(row, following)
    except MISSHAPEN as error:
        return ParsedRow(flaw=f"has an unexpected shape ({type(error).__name__}: {error})")
    if len(parsed.says) == 1:
        parsed.says[0].message.id = ids.of(row)
    elif parsed.says:
        # Somebody's words keep the row's id, whatever notices a parser learns to take out of them.
        main = ids.of(row)
        ranked = sorted(parsed.says, key=lambda said: said.aside or said.message.role == "notice")
        for place, said in enumerate(ranked):
            said.message.id = beside(main, place) if place else main
    return parsed


def _items(parsed: ParsedRow, row: Row, *, replays: bool) -> list[Item]:
    items = []
    for said in parsed.says:
        if not said.aside:
            message = said.message
            text = said.identity or message.text
            kind = _kind(message, text)
            calls = " ".join([call.id or call.name for call in message.tool_calls]) if message.tool_calls else ""
            from_bot = row.role == "assistant" and kind != "summary"
            mark = signature(from_bot, calls if kind == "call" else text, calls if kind == "bot" and replays else "")
            items.append(Item(message.id, kind, mark, message.at, text if kind != "summary" and "\n" in text else ""))
    if parsed.uid or row.identity:
        for item in items:
            # The row's uid stands for its last message. What was merged into that one goes by its words as well.
            item.uid = parsed.uid and (parsed.uid if item is items[-1] else f"{parsed.uid} {item.signature}")
            item.absorbed, item.identity = parsed.absorbed, row.identity
    return items


def _kind(message: Message, text: str) -> LinkKind:
    if message.role == "notice":
        return "summary" if message.kind == COMPACTION else "notice"
    return "call" if message.role == "bot" and not text else message.role
