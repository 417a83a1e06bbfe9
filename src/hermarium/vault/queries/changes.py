"""What has changed in a bot since some point in the change sequence, as batches for another vault."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, FromClause, func, select, tuple_

from hermarium.model import Batch, Tombstone
from hermarium.vault import schema
from hermarium.vault.queries import kept, records
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups

_PAGE = 500  # Records of one kind, read at a time.


class Point(NamedTuple):
    """All changes up to `floor` have been sent, and so have those of the sessions up to (`seq`, `session`)."""

    floor: int = 0
    seq: int = 0
    session: int = 0


def head(view: View) -> tuple[str, int]:
    """The vault's id and its latest change."""
    view.scope.require_owner()
    row = view.first(select(schema.head))
    return row.vault, row.seq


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


def changes_since(view: View, bot_id: int, point: Point, *, derived: bool) -> Iterator[tuple[Batch, Point]]:
    """Small batches, each with the point that is reached once it and those before it have been written."""
    sessions = view.sessions
    query = select(sessions.c.seq, sessions.c.id, sessions.c.uid).order_by(sessions.c.seq, sessions.c.id)
    changed = view.all(query.where(*_changed_sessions(view, bot_id, point)))
    for group in in_groups(changed, 50):
        ids = [each.id for each in group]
        described = {each.id: each for each in records.sessions_where(view, sessions.c.id.in_(ids))}
        traced = set(view.values(select(view.calls.c.session_id).where(view.calls.c.session_id.in_(ids)).distinct()))
        for seq, row_id, uid in group:
            for batch in _session_changes(view, row_id, uid, point.floor, traced=row_id in traced, derived=derived):
                batch.sessions = [described[uid]]
                yield batch, point
            point = Point(point.floor, seq, row_id)
            yield Batch(sessions=[described[uid]]), point
    changed_files = view.files.c.bot_id == bot_id, view.files.c.seq > point.floor
    files = records.files_where(view, *changed_files, ~view.files.c.withheld)
    for page in in_groups(files, _PAGE):
        yield Batch(files=page), point


def _session_changes(view: View, row_id: int, uid: str, floor: int, *, traced: bool, derived: bool) -> Iterator[Batch]:
    """Without the messages that the other vault can derive. An observation goes with the rows that followed it."""

    def pages(table: FromClause, key: str, *conditions: ColumnElement[bool]) -> Iterator[list[Any]]:
        keys = select(table.c[key]).where(table.c.session_id == row_id, table.c.seq > floor, *conditions).distinct()
        return in_groups(sorted(view.values(keys)), _PAGE)

    own = {row_id: uid}
    yield Batch(prompts=records.prompts_of(view, row_id, uid, view.prompts.c.seq > floor))
    for ids in pages(view.messages, "id", *([view.messages.c.captured] if derived else [])):
        yield Batch(messages=records.messages_with_ids(view, ids))
    observations = kept.observations_of(view, own, view.observations.c.seq > floor)[uid]
    for numbers in pages(view.rows, "number"):
        within = view.rows.c.number.between(numbers[0], numbers[-1])
        due = bisect_right(observations, numbers[-1], key=lambda each: each.next_row)
        rows = kept.rows_of(view, own, within, view.rows.c.seq > floor)[uid]
        yield Batch(rows=rows, observations=observations[:due])
        del observations[:due]
    yield Batch(observations=observations)
    if traced:
        for uids in pages(view.parts, "uid"):
            yield Batch(parts=records.parts_of(view, row_id, uid, view.parts.c.uid.in_(uids)))
        for uids in pages(view.calls, "uid"):
            yield Batch(calls=records.calls_of(view, row_id, uid, view.calls.c.uid.in_(uids)))


def messages_changed(view: View, bot_id: int, point: Point) -> int:
    """How many messages the changes since the point stand for."""
    sessions, messages = view.sessions, view.messages
    own = messages.c.session_id.in_(select(sessions.c.id).where(*_changed_sessions(view, bot_id, point)))
    return int(view.value(select(func.count()).select_from(messages).where(own, messages.c.seq > point.floor)))


def _changed_sessions(view: View, bot_id: int, point: Point) -> list[ColumnElement[bool]]:
    sessions = view.sessions
    later = tuple_(sessions.c.seq, sessions.c.id) > tuple_(point.seq, point.session)
    return [sessions.c.bot_id == bot_id, sessions.c.seq > point.floor, later]
