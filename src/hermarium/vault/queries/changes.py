"""What has changed in a bot since some point in the change sequence, as records for another vault."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from heapq import merge
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, FromClause, func, select, tuple_

from hermarium.model import Call, File, Message, Observation, Part, Prompt, Row, Session, Tombstone
from hermarium.vault import schema
from hermarium.vault.queries import kept, records
from hermarium.vault.queries.home_changes import HomeRecord, home_changes
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups

_PAGE = 200  # Records of one kind, read at a time.

Record = Tombstone | Session | Prompt | Row | Observation | Message | File | Part | Call | HomeRecord


class Point(NamedTuple):
    """All changes up to `floor` have been sent, and so have those of the sessions up to (`seq`, `session`)."""

    floor: int = 0
    seq: int = 0
    session: int = 0


def head(view: View) -> int:
    """The vault's latest change."""
    view.scope.require_owner()
    return int(view.value(select(schema.head.c.seq)))


def bot_rows(view: View) -> Sequence[Any]:
    return view.all(select(view.bots).order_by(view.bots.c.id))


def tombstones_since(view: View, bot_id: int, floor: int) -> list[Tombstone]:
    tombstones = view.tombstones
    query = select(tombstones.c.kind, tombstones.c.target).where(
        tombstones.c.bot_id == bot_id, tombstones.c.seq > floor
    )
    return [Tombstone(kind, target) for kind, target in view.all(query)]


def merges_of(view: View, bot_id: int) -> Sequence[Any]:
    merges, bots = view.merges, view.bots
    query = select(merges.c.session, bots.c.key, merges.c.merged).join(bots, bots.c.id == merges.c.merged_bot_id)
    return view.all(query.where(merges.c.bot_id == bot_id))


def first_rows(view: View, bot_id: int) -> list[tuple[str, int]]:
    """Each session's id with the digests of its first row. Only a vault that has read the session knows both."""
    sessions, rows = view.sessions, view.rows
    query = select(sessions.c.uid, rows.c.digest).join(rows, rows.c.session_id == sessions.c.id)
    return [(uid, digest) for uid, digest in view.all(query.where(sessions.c.bot_id == bot_id, rows.c.number == 0))]


def changes_since(
    view: View, bot_id: int, point: Point, *, derived: bool, again: Collection[str] = ()
) -> Iterator[Record | Point]:
    """Records, and between them the points that they lead up to. A session comes before what it holds.

    The sessions and files that `again` names come whole. With `derived`, messages that rows stand behind are left out.
    """
    sessions, files = view.sessions, view.files
    yield from tombstones_since(view, bot_id, point.floor)
    query = select(sessions.c.seq, sessions.c.id, sessions.c.uid).order_by(sessions.c.seq, sessions.c.id)
    for uids in in_groups(again):
        whole = view.all(query.where(sessions.c.bot_id == bot_id, sessions.c.uid.in_(uids)))
        yield from (each for each in _sessions(view, whole, 0, derived=derived) if not isinstance(each, Point))
    changed = view.all(query.where(*_changed_sessions(view, bot_id, point)))
    yield from _sessions(view, changed, point.floor, derived=derived)
    owners = select(sessions.c.id).where(sessions.c.bot_id == bot_id)
    named = (
        files.c.uid.in_(uids) | files.c.session_id.in_(owners.where(sessions.c.uid.in_(uids)))
        for uids in in_groups(again)
    )
    for wanted in (*(each & (files.c.seq <= point.floor) for each in named), files.c.seq > point.floor):
        yield from records.files_where(view, files.c.bot_id == bot_id, wanted, ~files.c.withheld)
    yield from home_changes(view, bot_id, point.floor)


def _sessions(view: View, found: Sequence[Any], floor: int, *, derived: bool) -> Iterator[Record | Point]:
    for group in in_groups(found, 50):
        ids = [each.id for each in group]
        described = {each.id: each for each in records.sessions_where(view, view.sessions.c.id.in_(ids))}
        traced = set(view.values(select(view.calls.c.session_id).where(view.calls.c.session_id.in_(ids)).distinct()))
        for seq, row_id, uid in group:
            yield described[uid]
            yield from _session_changes(view, row_id, uid, floor, traced=row_id in traced, derived=derived)
            yield Point(floor, seq, row_id)


def _session_changes(view: View, row_id: int, uid: str, floor: int, *, traced: bool, derived: bool) -> Iterator[Record]:
    def pages(table: FromClause, key: str, *conditions: ColumnElement[bool]) -> Iterator[list[Any]]:
        keys = select(table.c[key]).where(table.c.session_id == row_id, table.c.seq > floor, *conditions).distinct()
        return in_groups(sorted(view.values(keys)), _PAGE)

    own = {row_id: uid}
    yield from records.prompts_of(view, row_id, uid, view.prompts.c.seq > floor)
    for ids in pages(view.messages, "id", *([view.messages.c.captured] if derived else [])):
        yield from records.messages_with_ids(view, ids)
    spans = (view.rows.c.number.between(numbers[0], numbers[-1]) for numbers in pages(view.rows, "number"))
    rows = (row for span in spans for row in kept.rows_of(view, own, span, view.rows.c.seq > floor)[uid])
    yield from in_order_seen(rows, kept.observations_of(view, own, view.observations.c.seq > floor)[uid])
    if traced:
        for uids in pages(view.parts, "uid"):
            yield from records.parts_of(view, row_id, uid, view.parts.c.uid.in_(uids))
        for uids in pages(view.calls, "uid"):
            yield from records.calls_of(view, row_id, uid, view.calls.c.uid.in_(uids))


def in_order_seen(rows: Iterable[Row], observations: Iterable[Observation]) -> Iterable[Row | Observation]:
    """Each is in order already. An observation comes just before the row that it names as the next."""
    both: list[Iterable[Row | Observation]] = [observations, rows]
    return merge(*both, key=lambda each: each.number if isinstance(each, Row) else each.next_row)


def messages_changed(view: View, bot_id: int, point: Point) -> int:
    """How many messages the changes since the point stand for."""
    sessions, messages = view.sessions, view.messages
    own = messages.c.session_id.in_(select(sessions.c.id).where(*_changed_sessions(view, bot_id, point)))
    return int(view.value(select(func.count()).select_from(messages).where(own, messages.c.seq > point.floor)))


def _changed_sessions(view: View, bot_id: int, point: Point) -> list[ColumnElement[bool]]:
    sessions = view.sessions
    later = tuple_(sessions.c.seq, sessions.c.id) > tuple_(point.seq, point.session)
    return [sessions.c.bot_id == bot_id, sessions.c.seq > point.floor, later]
