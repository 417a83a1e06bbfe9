"""Opens `state.db` for one write, where that is safe."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import apsw
import psutil

from hermarium.codec import dumps
from hermarium.errors import HermariumError
from hermarium.harnesses.hermes.writeback import trigrams
from hermarium.harnesses.readonly import ReadOnlyDatabase, quoted

NEWEST_SCHEMA = 33
AMONG = "IN (SELECT value FROM json_each(?))"  # Its parameter comes from `among`.
NEEDS_CJK = "Its search index needs Hermes' own CJK tokenizer, so only Hermes can add or remove messages"

_PATIENCE_MS = 15_000
_WRITTEN_COLUMNS = {
    "sessions": {"id", "source", "started_at", "title", "message_count", "model_config", "parent_session_id"},
    "messages": {"id", "session_id", "role", "content", "timestamp"},
}
# SQLite's locks and shared memory don't reach across these. Most FUSE mounts are such, but `fuseblk` is a local disk.
_SHARED_FILESYSTEMS = (
    *("nfs", "cifs", "smb", "afp", "afs", "webdav", "davfs", "ceph", "glusterfs", "lustre", "gpfs"),
    *("9p", "virtiofs", "drvfs", "vboxsf", "vmhgfs", "prl_fs", "fakeowner", "osxfs", "grpcfuse", "fuse.", "macfuse"),
)
_LOCAL_FUSE = ("fuse.fuse-overlayfs", "fuse.gocryptfs", "fuse.encfs")


class Refused(HermariumError):
    """Hermes' database was left as it was."""


def among(values: Iterable[object]) -> tuple[str]:
    return (dumps(list(values)),)


def reading(path: Path) -> closing[ReadOnlyDatabase]:
    return closing(ReadOnlyDatabase(path))


class Writer(ReadOnlyDatabase):
    """A reader's queries and a writer's statements, inside a transaction."""

    def __init__(self, path: Path, connection: apsw.Connection) -> None:
        self.path, self._connection, self._columns = path, connection, {}

    def run(self, statement: str, parameters: Sequence[Any] = ()) -> int:
        """How many rows it changed."""
        self._connection.execute(statement, parameters)
        return self._connection.changes()

    def insert(self, table: str, row: Mapping[str, Any]) -> int:
        # Never OR REPLACE, which skips the triggers that keep Hermes' search index.
        self.run(f'INSERT INTO "{table}" ({quoted(list(row))}) VALUES ({", ".join("?" * len(row))})', [*row.values()])
        return self._connection.last_insert_rowid()

    def update(self, table: str, row_id: object, changes: Mapping[str, Any]) -> None:
        if changes:
            assignments = ", ".join(f"{quoted([name])} = ?" for name in changes)
            self.run(f'UPDATE "{table}" SET {assignments} WHERE id = ?', [*changes.values(), row_id])

    def known(self, table: str, row: Mapping[str, Any]) -> dict[str, Any]:
        """The part of a row that this release has columns for."""
        return {name: value for name, value in row.items() if name in self.columns(table)}


@contextmanager
def writing(path: Path, *, index_stops_at_nul: bool = False) -> Iterator[Writer]:
    """All that the block does is committed, or none of it. Hermes waits meanwhile, so the block must be quick."""
    check_writable(path)
    try:
        with closing(apsw.Connection(str(path), apsw.SQLITE_OPEN_READWRITE)) as connection:
            connection.set_busy_timeout(_PATIENCE_MS)
            if index_stops_at_nul:
                trigrams.stop_at_nul(connection)
            # A checkpoint on closing would remove the log from under a gateway that has lost its locks.
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            connection.execute("PRAGMA wal_autocheckpoint = 0").fetchall()
            connection.execute("PRAGMA foreign_keys = ON; PRAGMA synchronous = FULL; BEGIN IMMEDIATE")
            yield Writer(path, connection)
            connection.execute("COMMIT")  # Closing without it rolls back.
    except apsw.Error as error:
        cause = str(error)
        if "tokenizer" in cause:
            cause += f". {NEEDS_CJK}"
        raise Refused(f"{path} was not changed: {cause}.") from None


def check_writable(path: Path) -> None:
    if filesystem := _shared_filesystem(path.resolve()):
        raise Refused(
            f"{path} is on a network or container-shared filesystem ({filesystem}), where a second writer can corrupt "
            "it. Run Hermarium beside Hermes, on the machine or in the container whose own disk holds the database."
        )
    with reading(path) as database:
        if doubt := _doubt_about_schema(database):
            raise Refused(f"{path} has a schema that Hermarium doesn't understand: {doubt}. Upgrade Hermarium.")


def _shared_filesystem(path: Path) -> str | None:
    if path.drive.startswith("\\\\"):
        return "a network share"
    mounts = [mount for mount in psutil.disk_partitions(all=True) if path.is_relative_to(mount.mountpoint)]
    # Of two mounts on one folder, the later covers the earlier.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    if mount is None or mount.fstype in _LOCAL_FUSE:
        return None
    shared = mount.fstype.lower().startswith(_SHARED_FILESYSTEMS) or "remote" in mount.opts.split(",")
    return mount.fstype or "a network drive" if shared else None


def _doubt_about_schema(database: ReadOnlyDatabase) -> str | None:
    """Hermes adds optional columns freely. Those are no obstacle, since bundles carry every column."""
    versions = [row.get("version") for row in database.records("schema_version")]
    if not versions or not all(isinstance(version, int) and version <= NEWEST_SCHEMA for version in versions):
        return f"its version is {versions[-1] if versions else 'missing'}, and the newest known is {NEWEST_SCHEMA}"
    for table, written in _WRITTEN_COLUMNS.items():
        if missing := written - set(database.columns(table)):
            return f"`{table}` lacks the column `{min(missing)}`"
        required = 'SELECT name FROM pragma_table_info(?) WHERE "notnull" AND dflt_value IS NULL'
        if unknown := {name for (name,) in database.all(required, (table,))} - written:
            return f"`{table}` requires the unknown column `{min(unknown)}`"
    return None
