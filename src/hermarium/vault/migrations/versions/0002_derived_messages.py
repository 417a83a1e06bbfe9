"""Parts what was observed from what was concluded. The next sync then derives every session again."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from alembic import op
from sqlalchemy import Connection, MetaData, Table, exists, insert, inspect, literal_column, or_, select, update
from sqlalchemy.schema import CreateColumn

from hermarium.codec import dumps
from hermarium.vault import schema
from hermarium.vault.schema import bots, files, messages, sessions, tombstones
lazy from hermarium.vault.backends.postgres import WORD_INDEXES

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    connection = op.get_bind()
    owner = connection.schema_for_object(schema.rows)
    _add_what_is_new(connection, owner)
    rows = Table("rows", MetaData(), autoload_with=connection, schema=owner)
    _move_links(connection, rows)
    for session_id in connection.scalars(select(rows.c.session_id).where(rows.c.gone).distinct()).all():
        _record_observations(connection, rows, session_id)
    _mark_inherited(connection, rows)
    _keep_links_of_forgotten(connection, rows)
    for name in ("gone", "opens", "links"):
        op.drop_column("rows", name, schema=owner)
    op.drop_index("unanswered_calls", schema=owner)
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql(f"DROP INDEX {owner}.search_by_word; {WORD_INDEXES}")
    pushed = select(*bots.c["key", "id", "machine"], literal_column("pushed"))
    connection.execute(insert(schema.senders).from_select(schema.senders.columns.keys(), pushed))
    op.drop_column("bots", "pushed", schema=owner)

    repeats = exists().where(messages.c.session_id == sessions.c.id, messages.c.repeated)
    connection.execute(update(sessions).where(sessions.c.merged, repeats).values(repeats=True))
    connection.execute(update(sessions).values(seen_parent=sessions.c.parent, seen_relation=sessions.c.relation))
    # The other harnesses' cursors held their parsers' state.
    others = select(bots.c.id).where(bots.c.harness != "hermes")
    connection.execute(update(sessions).where(sessions.c.bot_id.in_(others)).values(cursor=None))
    # A file from outside the media folders is the owner's alone until its message is found to vouch for it.
    outside = or_(*(files.c.path.like(start, escape="!") for start in ("/%", "~%", "\\%", "_:%")))
    derived = exists().where(messages.c.uid == files.c.message, ~messages.c.captured)
    hermes = files.c.bot_id.not_in(others)
    connection.execute(update(files).where(outside, derived, hermes, files.c.sha256.is_not(None)).values(withheld=True))


def _add_what_is_new(connection: Connection, owner: str | None) -> None:
    inspector = inspect(connection)
    for table in schema.metadata.tables.values():
        if not inspector.has_table(table.name, owner):
            table.create(connection)
            continue
        present = {column["name"] for column in inspector.get_columns(table.name, owner)}
        for column in table.columns:
            if column.name not in present:
                definition = CreateColumn(column).compile(dialect=connection.dialect)
                connection.exec_driver_sql(f'ALTER TABLE {owner or "main"}."{table.name}" ADD {definition}')
        for index in table.indexes:
            index.create(connection, checkfirst=True)


def _move_links(connection: Connection, rows: Table) -> None:
    """The old links say which new message each old id leads to."""
    same = ("session_id", "number", "bot_id", "at", "opens", "links")
    current = select(*rows.c[same], rows.c.status == "undone").where(rows.c.status != "superseded")
    connection.execute(insert(schema.links).from_select([*same, "undone"], current))


def _record_observations(connection: Connection, rows: Table, session_id: int) -> None:
    own = rows.c.session_id == session_id
    light = rows.c["session_id", "bot_id", "seq", "number", "key", "at", "digest", "status", "gone", "opens"]
    found = connection.execute(select(*light).where(own).order_by(rows.c.number)).all()
    connection.execute(insert(schema.observations), list(_observations(found)))
    connection.execute(update(rows).where(own, rows.c.status == "superseded").values(status="live"))


def _observations(rows: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """Rows that vanished together were marked in one transaction, just before the rows that replaced them."""
    edited = {row.number for row in rows if row.status == "superseded"}
    next_row, after = rows[-1].number + 1, None
    for row in reversed([row for row in rows if row.status != "superseded"]):
        if after and (not after.gone or after.seq > row.seq):
            next_row = after.number
        if row.gone or row.number in edited:
            same = ("session_id", "bot_id", "seq", "key", "at", "digest", "status", "gone")
            # Negative, so that the ids which the vault hands out come later.
            yield {name: getattr(row, name) for name in same} | {"next_row": next_row, "id": -1 - row.number}
        after = row


def _mark_inherited(connection: Connection, rows: Table) -> None:
    """A fork of another harness begins with its copies, which only its reader could recognise."""
    forks = select(sessions.c.id).join(bots, bots.c.id == sessions.c.bot_id)
    for session_id in connection.scalars(forks.where(bots.c.harness != "hermes", sessions.c.parent.is_not(None))).all():
        own, last = rows.c.session_id == session_id, -1
        for number, links in connection.execute(select(rows.c.number, rows.c.links).where(own).order_by(rows.c.number)):
            if any(copy for *_, copy in msgspec.msgpack.decode(links)):
                last = number
        connection.execute(update(rows).where(own, rows.c.number <= last).values(inherited=True))
        if last >= 0:
            spawned = sessions.c.id == session_id, sessions.c.relation == "subagent"
            connection.execute(update(sessions).where(*spawned).values(copies_from=sessions.c.parent))


def _keep_links_of_forgotten(connection: Connection, rows: Table) -> None:
    """A forgotten row was blanked, and its links are all that is left to know its copies by."""
    forgotten = select(tombstones.c.bot_id).where(tombstones.c.kind.in_(("message", "before")))
    blank = rows.c.content.is_(None), rows.c.fields.is_(None) | (rows.c.fields == b"\0{}")
    found = select(rows.c.session_id, rows.c.number, rows.c.links).where(rows.c.bot_id.in_(forgotten), *blank)
    for session_id, number, links in connection.execute(found).all():
        fields = b"\0" + dumps(msgspec.msgpack.decode(links)).encode()
        same = rows.c.session_id == session_id, rows.c.number == number
        connection.execute(update(rows).where(*same).values(fields=fields, forgotten=True))
