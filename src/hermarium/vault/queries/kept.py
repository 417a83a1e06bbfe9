"""Reads sessions' rows, what was observed of them, and the links that were derived from them.

Each function takes sessions as a mapping from row id to public id, and answers by public id.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import msgspec
from sqlalchemy import ColumnElement, select

from hermarium.model import File, Link, Message, Observation, Row, RowLinks
from hermarium.vault.queries.records import files_where, messages_with_ids
from hermarium.vault.scope import View
from hermarium.vault.sql import in_groups

Sessions = Mapping[int, str]

decode_links = msgspec.msgpack.Decoder(list[Link]).decode


def rows_of(
    view: View, sessions: Sessions, *conditions: ColumnElement[bool], with_content: bool = True
) -> defaultdict[str, list[Row]]:
    """In order, with an edited row's versions oldest first."""
    rows, by_session = view.rows, defaultdict[str, list[Row]](list)
    light = rows.c[
        "session_id", "number", "digest", "key", "role", "status", "at", "identity", "inherited", "forgotten"
    ]
    query = select(*light, *(rows.c["content", "fields"] if with_content else ()))
    query = query.where(rows.c.session_id.in_(sessions), *conditions)
    found = view.all(query.order_by(rows.c.session_id, rows.c.number, rows.c.seq))
    texts = view.unpacker(packed for row in found for packed in row[len(light) :])
    for session_id, number, digest, key, role, status, at, identity, inherited, forgotten, *packed in found:
        row = Row(key=key, at=at, role=role, status=status, identity=identity, inherited=inherited, forgotten=forgotten)
        row.session, row.number, row.digest = sessions[session_id], number, digest
        if packed:
            row.content, row.fields = texts.optional(packed[0]), texts.text(packed[1])
        by_session[row.session].append(row)
    return by_session


def observations_of(
    view: View, sessions: Sessions, *conditions: ColumnElement[bool]
) -> defaultdict[str, list[Observation]]:
    """In the order in which they were made."""
    columns, by_session = view.observations.c, defaultdict[str, list[Observation]](list)
    query = select(columns.session_id, *columns[Observation.__struct_fields__[1:]])
    query = query.where(columns.session_id.in_(sessions), *conditions)
    for session_id, *values in view.all(query.order_by(columns.session_id, columns.next_row, columns.id)):
        by_session[sessions[session_id]].append(Observation(sessions[session_id], *values))
    return by_session


def links_of(view: View, sessions: Sessions, first: int = 0) -> defaultdict[str, list[RowLinks]]:
    """In order, from the row with the number `first`."""
    columns, by_session = view.links.c, defaultdict[str, list[RowLinks]](list)
    query = select(*columns["session_id", "number", "at", "links", "opens", "undone"])
    query = query.where(columns.session_id.in_(sessions), columns.number >= first)
    for session_id, number, at, links, opens, undone in view.all(query.order_by(columns.session_id, columns.number)):
        session = sessions[session_id]
        by_session[session].append(RowLinks(session, number, at, decode_links(links), opens, undone))
    return by_session


def withheld_files(view: View) -> list[File]:
    return files_where(view, view.files.c.withheld)


def sessions_of_messages(view: View, ids: Iterable[int]) -> list[tuple[int, int]]:
    """The row id of each message and of its session, in reading order."""
    query = select(*view.messages.c["position", "id", "session_id"])
    found = sorted(
        tuple(row) for group in in_groups(ids) for row in view.all(query.where(view.messages.c.id.in_(group)))
    )
    return [(row_id, session_id) for _, row_id, session_id in found]


def all_messages(view: View, bot_id: int) -> Iterator[Message]:
    """A page at a time, so that they need not fit in memory."""
    ids = view.values(select(view.messages.c.id).where(view.messages.c.bot_id == bot_id).order_by(view.messages.c.at))
    for group in in_groups(ids, 1000):
        yield from messages_with_ids(view, group)
