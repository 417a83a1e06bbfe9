"""The vault's tables, the same on SQLite and PostgreSQL. A change here needs a migration.

`seq` is the change sequence: the number of the transaction that last wrote the record.
`Packed` columns hold text as `texts.py` packs it. `activity` and `chunks` are derived, and can be rebuilt.
"""

from typing import Any

from sqlalchemy import BigInteger, Boolean, Column, Double, Index, Integer, LargeBinary, MetaData, Table, types

REVISION = "0001"

metadata = MetaData()

Whole = BigInteger().with_variant(Integer(), "sqlite")  # Only INTEGER names SQLite's own row id.
Text = types.Text().with_variant(types.Text(collation="C"), "postgresql")  # Sorts as on SQLite.


class Packed(LargeBinary):
    pass


def _id() -> Column[int]:
    return Column("id", Whole, primary_key=True, autoincrement=False)


def _key(name: str, kind: Any = Whole) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _usage() -> list[Column[Any]]:
    return [
        *_optional(Text, "model", "provider"),
        *_optional(Whole, "calls", "input", "output", "cache_read", "cache_write", "reasoning"),
        Column("cost", Double),
        Column("cost_estimated", Boolean),
    ]


version = Table("alembic_version", metadata, _key("version_num", Text))

# One row. Every write updates it first, which also makes writers take turns on PostgreSQL.
head = Table("head", metadata, _key("vault", Text), *_required(Whole, "seq", "next_id"))

blocks = Table("blocks", metadata, _id(), *_required(LargeBinary, "compressed"))

texts = Table(
    "texts",
    metadata,
    _key("reference", LargeBinary),
    *_required(Whole, "block_id", "start", "length"),
    sqlite_with_rowid=False,
)

bots = Table(
    "bots",
    metadata,
    _id(),
    Column("key", Text, nullable=False, unique=True),
    *_required(Text, "alias", "machine", "machine_name", "harness", "profile", "home"),
    *_optional(Text, "model", "provider", "name", "avatar"),
    *_optional(Text, "stamp", "memo", "audited"),  # Where sync stands with the source.
    Column("pushed", Text),  # Where the bot's own machine stands with pushing it here.
    *_required(Whole, "seq"),
)

aliases = Table("aliases", metadata, _key("alias", Text), *_required(Whole, "bot_id"))

problems = Table(
    "problems",
    metadata,
    *_required(Whole, "bot_id"),
    *_required(Text, "source", "message"),
    Column("until", Double),  # Set for a past event; otherwise it stands until a sync succeeds.
)

sessions = Table(
    "sessions",
    metadata,
    _id(),
    *_required(Whole, "bot_id", "seq"),
    *_required(Text, "uid", "channel"),
    *_optional(Text, "title", "parent", "relation", "chat_id", "chat_name", "chat_kind", "chat_thread"),
    *_optional(Text, "cwd", "model", "end_reason"),
    *_required(Double, "started_at", "last_at"),
    Column("ended_at", Double),
    *_required(Boolean, "archived", "merged", "gone"),
    *_required(Whole, "messages"),
    Column("fields", Packed),
    *_optional(Text, "fingerprint", "cursor"),
    Index("sessions_by_uid", "uid", "bot_id", unique=True),
    Index("sessions_by_time", "bot_id", "last_at", "seq"),
    Index("sessions_of_all_bots_by_time", "last_at"),
    Index("sessions_by_parent", "parent"),
    Index("sessions_by_seq", "seq"),
)

usage = Table("usage", metadata, *_required(Whole, "bot_id", "session_id"), *_usage())
Index("usage_by_session", usage.c.session_id)

prompts = Table(
    "prompts",
    metadata,
    _key("session_id"),
    _key("kind", Text),
    _key("first_row"),
    _key("text", Packed),
    *_required(Whole, "bot_id", "seq"),
)

rows = Table(
    "rows",
    metadata,
    _key("session_id"),
    _key("number"),
    _key("digest"),
    *_required(Whole, "bot_id", "seq"),
    *_required(Text, "key", "role", "status"),
    *_required(Double, "at"),
    *_required(Boolean, "gone", "opens"),
    *_required(LargeBinary, "links"),
    *_optional(Packed, "content", "fields"),
    sqlite_with_rowid=False,
)

messages = Table(
    "messages",
    metadata,
    _id(),
    *_required(Whole, "bot_id", "session_id", "seq", "position"),
    *_required(Text, "uid", "role", "state"),
    Column("kind", Text),
    *_required(Double, "at"),
    *_required(Boolean, "gone", "compacted", "repeated", "captured"),
    *_optional(Packed, "text", "reasoning", "details"),
    Index("messages_by_uid", "uid", "bot_id", unique=True),
    Index("messages_in_order", "session_id", "position"),
    Index("messages_by_time", "bot_id", "at"),
)

tool_calls = Table(
    "tool_calls",
    metadata,
    _key("message_id"),
    _key("ordinal"),
    *_required(Whole, "bot_id", "session_id"),
    *_required(Text, "call_id", "name"),
    *_required(Double, "at"),
    *_required(Boolean, "failed"),
    *_optional(Packed, "arguments", "result"),
    Index("tool_calls_by_session", "session_id", "name", "at", "failed"),
    sqlite_with_rowid=False,
)
unanswered_calls = Index("unanswered_calls", tool_calls.c.session_id, sqlite_where=tool_calls.c.result.is_(None))

files = Table(
    "files",
    metadata,
    _id(),
    *_required(Whole, "bot_id", "seq"),
    *_required(Text, "uid", "name", "direction", "media_type", "path"),
    *_required(Double, "at"),
    *_optional(Whole, "session_id", "size"),
    *_optional(Text, "message", "sha256", "missing"),
    Index("files_by_uid", "uid", "bot_id", unique=True),
    Index("files_by_time", "bot_id", "at"),
    Index("files_by_message", "message"),
    Index("files_by_session", "session_id"),
)

calls = Table(
    "calls",
    metadata,
    _key("session_id"),
    _key("uid", Text),
    *_required(Whole, "bot_id", "seq"),
    *_required(Text, "purpose"),
    *_required(Double, "at"),
    Column("ended_at", Double),
    *_required(Boolean, "failed"),
    *_usage(),
    *_optional(Packed, "details", "response"),
    Index("calls_by_time", "bot_id", "at"),
)

parts = Table(
    "parts",
    metadata,
    _key("session_id"),
    _key("uid", Text),
    *_required(Whole, "bot_id", "seq"),
    Column("parent", Text),
    Column("text", Packed),
    sqlite_with_rowid=False,
)

# What people and the bot said in a session in one quarter of an hour. `replies` counts the bot's model calls.
activity = Table(
    "activity",
    metadata,
    _key("session_id"),
    _key("slot"),
    *_required(Whole, "bot_id", "messages", "replies"),
    *_required(Double, "last_at"),
    Index("activity_by_time", "bot_id", "slot", "messages", "replies"),
    sqlite_with_rowid=False,
)

# A piece of searchable text: see `chunks.py`. `owner_id` is a session, message or file; their ids never coincide.
chunks = Table(
    "chunks",
    metadata,
    _id(),
    *_required(Whole, "bot_id", "owner_id", "start"),
    *_optional(Whole, "session_id", "tool_call"),
    *_required(Text, "kind"),
    *_required(Double, "at"),
    Index("chunks_by_owner", "owner_id"),
)

# `session` (of `bot_id`) is an original that tidy merged into `merged` (of `merged_bot_id`).
merges = Table(
    "merges",
    metadata,
    _key("bot_id"),
    _key("session", Text),
    *_required(Whole, "merged_bot_id", "seq"),
    *_required(Text, "merged"),
)

tombstones = Table(
    "tombstones", metadata, _key("bot_id"), _key("kind", Text), _key("target", Text), *_required(Whole, "seq")
)

# Blobs of forgotten files, until they have been deleted. An empty hash stands for texts alone.
unswept = Table("unswept", metadata, _key("sha256", Text))

tokens = Table(
    "tokens",
    metadata,
    _key("name", Text),
    Column("sha256", Text, nullable=False, unique=True),
    *_required(Double, "created_at"),
    Column("pushes", Boolean, nullable=False),
    Column("machine", Text),  # A pusher's, from its first push.
    Column("bots", Text),  # A reader's bot ids, as JSON.
)

# The blobs that a pusher has shown it has. Knowing a hash must not be enough to claim another machine's file.
uploads = Table("uploads", metadata, _key("token", Text), _key("sha256", Text))


def packed_columns() -> list[Column[Any]]:
    return [column for table in metadata.tables.values() for column in table.columns if isinstance(column.type, Packed)]
