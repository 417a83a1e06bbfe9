"""The vault's tables, the same on SQLite and PostgreSQL. A change here needs a migration.

Each table says which kind of data it holds:

- `kept`: facts, which only `forget` removes;
- `derived`: a function of what is kept, which a rebuild makes again;
- `owner`: the owner's decisions and the ids that were given out, which survive any rebuild;
- `state`: where sync, pushes and sweeps stand.

`seq` is the number of the transaction that last wrote a record. `Packed` columns hold text as `texts.py` packs it.
"""

from typing import Any, Literal

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    false,
    true,
    types,
)

REVISION = "0003"

metadata = MetaData()

Whole = BigInteger().with_variant(Integer(), "sqlite")  # Only INTEGER names SQLite's own row id.
Text = types.Text().with_variant(types.Text(collation="C"), "postgresql")  # Sorts as on SQLite.


class Packed(LargeBinary):
    pass


def _table(name: str, kind: Literal["kept", "derived", "owner", "state"], *parts: Any, **options: Any) -> Table:
    return Table(name, metadata, *parts, info={"kind": kind}, **options)


def _id() -> Column[int]:
    return Column("id", Whole, primary_key=True, autoincrement=False)


def _key(name: str, kind: Any = Whole) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[Column[Any]]:
    return [Column(name, kind) for name in names]


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


def _usage() -> list[Column[Any]]:
    return [
        *_optional(Text, "model", "provider"),
        *_optional(Whole, "calls", "input", "output", "cache_read", "cache_write", "reasoning"),
        Column("cost", Double),
        Column("cost_estimated", Boolean),
        *_optional(Double, "first_at", "last_at"),
        Column("task", Text),
        Column("cache_write_1h", Whole),
        Column("speed", Text),
    ]


version = _table("alembic_version", "state", _key("version_num", Text))

# One row. Every write updates it first, which also makes writers take turns on PostgreSQL.
head = _table("head", "state", _key("vault", Text), *_required(Whole, "seq", "next_id"))

blocks = _table("blocks", "kept", _id(), *_required(LargeBinary, "compressed"))

texts = _table(
    "texts",
    "kept",
    _key("reference", LargeBinary),
    *_required(Whole, "block_id", "start", "length"),
    sqlite_with_rowid=False,
)

bots = _table(
    "bots",
    "kept",
    _id(),
    Column("key", Text, nullable=False, unique=True),
    *_required(Text, "alias", "machine", "machine_name", "harness", "profile", "home"),
    *_optional(Text, "model", "provider", "name", "avatar", "options"),
    Column("derived_with", Text),  # The versions and options that its messages were derived with.
    _flag("unpaired"),  # Its chat events have yet to be set beside the messages of a new derivation.
    *_optional(Text, "stamp", "home_stamp", "memo", "audited"),  # Where sync stands with the source.
    *_required(Whole, "seq"),
)

aliases = _table("aliases", "owner", _key("alias", Text), *_required(Whole, "bot_id"))

problems = _table(
    "problems",
    "state",
    *_required(Whole, "bot_id"),
    *_required(Text, "source", "message"),
    Column("until", Double),  # Set for a past event; otherwise it stands until a sync succeeds.
)

sessions = _table(
    "sessions",
    "kept",
    _id(),
    *_required(Whole, "bot_id", "seq"),
    *_required(Text, "uid", "channel"),
    *_optional(Text, "title", "seen_parent", "seen_relation", "chat_id", "chat_name", "chat_kind", "chat_thread"),
    *_optional(Text, "copies_from", "cwd", "model", "end_reason"),
    *_required(Double, "started_at"),
    *_optional(Double, "ended_at", "read_at"),
    *_required(Boolean, "archived", "merged", "gone"),
    _flag("repeats"),
    *_optional(Packed, "fields", "hints"),
    # These four are derived.
    *_optional(Text, "parent", "relation"),
    *_required(Double, "last_at"),
    *_required(Whole, "messages"),
    # How far the session has been read, and derived.
    *_optional(Text, "fingerprint", "cursor", "checkpoint"),
    _flag("stale"),
    Index("sessions_by_uid", "uid", "bot_id", unique=True),
    Index("sessions_by_time", "bot_id", "last_at", "seq"),
    Index("sessions_of_all_bots_by_time", "last_at"),
    Index("sessions_by_parent", "parent"),
    Index("sessions_by_original", "copies_from"),
    Index("sessions_by_seq", "seq"),
)

stale_sessions = Index("stale_sessions", sessions.c.bot_id, sqlite_where=sessions.c.stale == true())

usage = _table("usage", "kept", *_required(Whole, "bot_id", "session_id"), *_usage())
Index("usage_by_session", usage.c.session_id)

# A session's earlier totals, as they stood when its last message was at `at`.
usage_history = _table(
    "usage_history",
    "kept",
    *_required(Whole, "bot_id", "session_id"),
    *_required(Double, "at"),
    *_usage(),
    Index("usage_history_by_session", "session_id"),
)

charges = _table(
    "charges",
    "derived",
    _key("session_id"),
    _key("row"),
    _key("ordinal"),
    *_required(Whole, "bot_id"),
    *_required(Double, "at"),
    *_usage(),
    sqlite_with_rowid=False,
)

prompts = _table(
    "prompts",
    "kept",
    _key("session_id"),
    _key("kind", Text),
    _key("first_row"),
    _key("text", Packed),
    *_required(Whole, "bot_id", "seq"),
)

rows = _table(
    "rows",
    "kept",
    _key("session_id"),
    _key("number"),
    _key("digest"),
    *_required(Whole, "bot_id", "seq"),
    *_required(Text, "key", "role", "status"),
    *_required(Double, "at"),
    *_optional(Packed, "content", "fields"),
    Column("identity", Text),
    _flag("inherited"),
    _flag("forgotten"),
    sqlite_with_rowid=False,
)

# `id` orders the observations that have one `next_row`.
observations = _table(
    "observations",
    "kept",
    _key("session_id"),
    _key("next_row"),
    _id(),
    *_required(Whole, "bot_id", "seq", "digest"),
    *_required(Text, "key", "status"),
    *_required(Double, "at"),
    *_required(Boolean, "gone"),
    sqlite_with_rowid=False,
)

links = _table(
    "links",
    "derived",
    _key("session_id"),
    _key("number"),
    *_required(Whole, "bot_id"),
    *_required(Double, "at"),
    *_required(Boolean, "opens", "undone"),
    *_required(LargeBinary, "links"),
    sqlite_with_rowid=False,
)


# One that is `captured`, or whose session has no rows, came as it is from a gateway, and is kept.
messages = _table(
    "messages",
    "derived",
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

tool_calls = _table(
    "tool_calls",
    "derived",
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
files = _table(
    "files",
    "kept",
    _id(),
    *_required(Whole, "bot_id", "seq"),
    *_required(Text, "uid", "name", "direction", "media_type", "path"),
    *_required(Double, "at"),
    *_optional(Whole, "session_id", "size"),
    *_optional(Text, "message", "sha256", "missing"),
    _flag("withheld"),
    Index("files_by_uid", "uid", "bot_id", unique=True),
    Index("files_by_time", "bot_id", "at"),
    Index("files_by_message", "message"),
    Index("files_by_session", "session_id"),
)

calls = _table(
    "calls",
    "kept",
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

parts = _table(
    "parts",
    "kept",
    _key("session_id"),
    _key("uid", Text),
    *_required(Whole, "bot_id", "seq"),
    Column("parent", Text),
    Column("text", Packed),
    sqlite_with_rowid=False,
)

# What the capture plugin saw a gateway receive or deliver. `message` is derived: the message that stands for it.
chat_events = _table(
    "chat_events",
    "kept",
    _key("bot_id"),
    _key("uid", Text),
    *_required(Double, "at"),
    *_required(Text, "message"),
    Column("record", Packed),
    Index("chat_events_by_message", "message"),
    Index("chat_events_by_time", "bot_id", "at"),
)

cron_jobs = _table(
    "cron_jobs",
    "kept",
    _key("bot_id"),
    _key("id", Text),
    *_required(Whole, "seq"),
    *_required(Text, "name", "state", "schedule"),
    Column("next_run_at", Double),
    Column("fields", Packed),
)

cron_runs = _table(
    "cron_runs",
    "kept",
    _key("bot_id"),
    _key("job", Text),
    _key("at", Double),
    _key("id", Text),
    *_required(Whole, "seq"),
    *_required(Text, "status"),
    Column("ended_at", Double),
    *_optional(Text, "session", "output_file"),
    *_optional(Packed, "error", "delivery_error", "output"),
    Index("cron_runs_by_session", "session"),
    sqlite_with_rowid=False,
)

memory_versions = _table(
    "memory_versions",
    "kept",
    _id(),
    *_required(Whole, "bot_id", "seq"),
    *_required(Text, "file"),
    *_required(Double, "at"),
    Column("text", Packed),
    Index("memory_versions_in_order", "bot_id", "file", "at", unique=True),
)

health = _table(
    "health",
    "state",
    _key("bot_id"),
    *_optional(Double, "up_since", "down_since", "refused_at"),
    *_optional(Text, "refused_session", "refusal", "trouble"),
)

# What people and the bot said in a session in one quarter of an hour. `replies` counts the bot's model calls.
activity = _table(
    "activity",
    "derived",
    _key("session_id"),
    _key("slot"),
    *_required(Whole, "bot_id", "messages", "replies"),
    *_required(Double, "last_at"),
    Index("activity_by_time", "bot_id", "slot", "messages", "replies"),
    sqlite_with_rowid=False,
)

# A piece of searchable text: see `chunks.py`. `owner_id` is a row id of any table, since they never coincide.
chunks = _table(
    "chunks",
    "derived",
    _id(),
    *_required(Whole, "bot_id", "owner_id", "start"),
    *_optional(Whole, "session_id", "tool_call", "length"),
    *_required(Text, "kind"),
    *_required(Double, "at"),
    Column("sender", Text),
    Index("chunks_by_owner", "owner_id"),
)

# Searchable text that is no message, such as a document's: see `extra_texts.py`. It goes when its owner is unindexed.
extra_texts = _table(
    "extra_texts",
    "derived",
    _key("owner_id"),
    *_required(Whole, "bot_id"),
    *_optional(Whole, "session_id"),
    *_required(Text, "kind", "name"),
    Column("page", Text),
    *_required(Double, "at"),
    *_required(Boolean, "owner_only"),
    Column("text", Packed),
)

# What a message means, as the embeddings model `model` has it. `id` rises, so that a reader can catch up.
embeddings = _table(
    "embeddings",
    "derived",
    _id(),
    *_required(Whole, "bot_id", "owner_id"),
    *_required(Text, "model"),
    *_required(LargeBinary, "vector"),
    Index("embeddings_by_owner", "owner_id", unique=True),
)

# `session` (of `bot_id`) is an original that tidy merged into `merged` (of `merged_bot_id`).
merges = _table(
    "merges",
    "owner",
    _key("bot_id"),
    _key("session", Text),
    *_required(Whole, "merged_bot_id", "seq"),
    *_required(Text, "merged"),
)

# The message or file that an id from an earlier derivation now leads to.
old_ids = _table(
    "old_ids", "owner", _key("old", Text), _key("bot_id"), *_required(Text, "new"), sqlite_with_rowid=False
)

tombstones = _table(
    "tombstones", "owner", _key("bot_id"), _key("kind", Text), _key("target", Text), *_required(Whole, "seq")
)

dismissed_alerts = _table("dismissed_alerts", "owner", _key("alert", Text))

# Blobs of forgotten or replaced files, until they have been deleted. An empty hash stands for texts alone.
unswept = _table("unswept", "state", _key("sha256", Text))

tokens = _table(
    "tokens",
    "owner",
    _key("name", Text),
    Column("sha256", Text, nullable=False, unique=True),
    *_required(Double, "created_at"),
    Column("pushes", Boolean, nullable=False),
    Column("machine", Text),  # A pusher's, from its first push.
    Column("bots", Text),  # A reader's bot ids, as JSON.
)

# A signed-in browser. It may do what the token with the hash `granted_by` may, for as long as that one stands.
devices = _table(
    "devices",
    "owner",
    _key("name", Text),
    Column("sha256", Text, nullable=False, unique=True),
    *_required(Text, "granted_by", "label"),
    *_required(Double, "created_at"),
)

# The blobs that a pusher has shown it has. Knowing a hash must not be enough to claim another machine's file.
uploads = _table("uploads", "state", _key("token", Text), _key("sha256", Text), Column("at", Double))

# Blobs in which `check` found wrong bytes, until they are sent again.
damaged_blobs = _table("damaged_blobs", "state", _key("sha256", Text))

# The keys that other vaults push a bot under. A vault that is built anew gives the same bot another key.
senders = _table(
    "senders",
    "owner",
    _key("key", Text),
    *_required(Whole, "bot_id"),
    *_required(Text, "machine"),
    Column("cursor", Text),
)

# The marks that this vault has put in a server's cursors. A cursor with any other mark is a copy's.
push_marks = _table(
    "push_marks", "state", _key("server", Text), _key("bot_id"), _key("mark", Text), *_required(Whole, "seq")
)

# The sessions and files that a server has yet to take whole. Every push tries them again.
undelivered = _table("undelivered", "state", _key("server", Text), _key("bot_id"), _key("uid", Text))


def packed_columns() -> list[Column[Any]]:
    return [column for table in metadata.tables.values() for column in table.columns if isinstance(column.type, Packed)]
