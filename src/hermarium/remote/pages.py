"""Cuts a bot's changes into deliveries that a server can take."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, get_args, get_type_hints

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from hermarium.model import Batch, Bot, Health, HomeRecords, Session, Tombstone
from hermarium.remote.protocol import VERSION, Delivery, Merge, Records
from hermarium.sync.deriving import version_for
from hermarium.vault import View
from hermarium.vault.queries import changes
from hermarium.vault.queries.bots import problems_by_bot
from hermarium.vault.queries.changes import Point, Record
from hermarium.vault.queries.home_changes import HomeRecord
from hermarium.vault.writing.registry import appearance_of

_PAGE = 6_000_000  # Characters of text, about.
_OVERHEAD = 200  # What a record weighs besides its text.
_FIELD_OF = {get_args(kind)[0]: name for each in (Batch, HomeRecords) for name, kind in get_type_hints(each).items()}


class Page(Struct):
    records: list[Record]
    sessions: dict[str, Session]  # Those that the records belong to. A large one goes over several pages.
    reached: Point
    last: bool = False


def bot_to_send(view: View, row: Any) -> Bot:
    shown = appearance_of(view.vault.settings, row)
    fields = {name: getattr(row, name) for name in Bot.__struct_fields__} | {"name": shown.name}
    try:
        return msgspec.convert(fields | {"avatar": shown.avatar}, Bot)
    except ValueError:  # An image file, which stays on this machine.
        return msgspec.convert(fields, Bot)


def pages_of(view: View, row: Any, start: Point, again: Collection[str] = ()) -> Iterator[Page]:
    page, size, session = Page([], {}, start), 0, dict[str, Session]()
    derived = version_for(view.vault, row) is not None
    for record in changes.changes_since(view, row.id, start, derived=derived, again=again):
        if isinstance(record, Point):
            page.reached, session = record, {}
            continue
        if size >= _PAGE:
            yield page
            page, size = Page([], dict(session), page.reached), 0
        if isinstance(record, Session):
            page.sessions |= (session := {record.id: record})
        page.records.append(record)
        size += _size_of(record)
    yield Page(page.records, page.sessions, Point(changes.head(view)), last=True)


def delivery_of(bot: Bot, records: Sequence[Record], sessions: dict[str, Session]) -> Delivery:
    delivery, home = Delivery(version=VERSION, bot=bot, records=Records()), HomeRecords()
    for record in records:
        if isinstance(record, Tombstone):
            delivery.tombstones.append(record)
        elif isinstance(record, Health):
            home.health = record
        elif isinstance(record, HomeRecord):
            getattr(home, _FIELD_OF[type(record)]).append(record)
        elif not isinstance(record, Session):
            getattr(delivery.records, _FIELD_OF[type(record)]).append(record)
    delivery.home = None if home == HomeRecords() else home
    owners = dict.fromkeys(map(session_of, records))
    delivery.records.sessions = [sessions[uid] for uid in owners if uid in sessions]
    return delivery


def closing_delivery(view: View, row: Any, bot: Bot) -> Delivery:
    """What is sent whole, after all the records."""
    merges = [Merge(*each) for each in changes.merges_of(view, row.id)]
    return Delivery(version=VERSION, bot=bot, merges=merges, problems=problems_by_bot(view).get(row.id, []))


def session_of(record: Record) -> str:
    return record.id if isinstance(record, Session) else getattr(record, "session", None) or ""


def _size_of(record: Struct) -> int:
    size = _OVERHEAD
    for value in astuple(record):
        size += len(value) if isinstance(value, str) else sum(map(_size_of, value)) if isinstance(value, list) else 0
    return size
