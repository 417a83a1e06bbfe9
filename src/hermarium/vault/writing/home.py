"""Writes a bot's cron jobs, memory and health, and takes out of them what the owner has had forgotten."""

from collections.abc import Container, Iterable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import Any

from msgspec import Struct
from sqlalchemy import Table, Text, bindparam, delete, select, update

from hermarium.codec import plain, stable_id
from hermarium.model import HomeRecords, MemoryVersion
from hermarium.vault import schema
from hermarium.vault.schema import cron_jobs, cron_runs, health, memory_versions, tombstones
from hermarium.vault.storage.texts import Packer, Unpacker, in_blocks, store_texts
from hermarium.vault.transaction import Transaction
from hermarium.vault.writing.extra_texts import ExtraText, add_extra_text


def line_id(file: str, line: str) -> str:
    """The target of a `memory` tombstone."""
    return stable_id(file, line.strip())


def without_lines(file: str, text: str, forgotten: Container[str]) -> str:
    return "\n".join(line for line in text.split("\n") if line_id(file, line) not in forgotten)


def write_home(transaction: Transaction, bot_id: int, records: HomeRecords) -> None:
    _replace(transaction, bot_id, cron_jobs, records.jobs, "id")
    _replace(transaction, bot_id, cron_runs, records.runs, "job", "at", "id")
    _replace(transaction, bot_id, health, [records.health] if records.health else [])
    for version in sorted(records.versions, key=attrgetter("at")):
        _write_version(transaction, bot_id, version)
    erase_from_home(transaction, bot_id)
    transaction.execute(update(schema.bots).where(schema.bots.c.id == bot_id).values(seq=transaction.seq))


def note_home_stamp(transaction: Transaction, bot_id: int, stamp: str | None) -> None:
    transaction.execute(update(schema.bots).where(schema.bots.c.id == bot_id).values(home_stamp=stamp))


def erase_from_home(transaction: Transaction, bot_id: int) -> None:
    """Apply all of the bot's tombstones. A file's present version stays whole, since the bot still goes by it."""
    own = select(tombstones.c.target).where(tombstones.c.bot_id == bot_id)
    if transaction.execute(own.limit(1)).first() is None:
        return

    def targets(kind: str) -> set[str]:
        return set(transaction.execute(own.where(tombstones.c.kind == kind)).scalars())

    whole, before = bool(targets("bot")), max(map(float, targets("before")), default=0.0)
    runs, of_sessions = cron_runs.c.bot_id == bot_id, own.where(tombstones.c.kind.in_(("session", "calls", "output")))
    steps: list[Any] = [
        *(delete(table).where(table.c.bot_id == bot_id) for table in (cron_jobs, cron_runs, health) if whole),
        *([delete(cron_runs).where(runs, cron_runs.c.at < before)] if before else []),
        update(cron_runs)
        .where(runs, cron_runs.c.session.in_(of_sessions), cron_runs.c.output.is_not(None))
        .values(output=None),
    ]
    erased = [transaction.execute(step.returning(step.table.c.bot_id)).all() for step in steps]
    if _erase_versions(transaction, bot_id, targets("memory"), before, whole=whole) or any(erased):
        transaction.insert(schema.unswept, ["sha256"], [("",)])


def _erase_versions(transaction: Transaction, bot_id: int, lines: set[str], before: float, *, whole: bool) -> bool:
    versions = memory_versions
    query = select(versions).where(versions.c.bot_id == bot_id).order_by(versions.c.file, versions.c.at)
    found = transaction.execute(query).all() if lines or before or whole else []
    texts, erased = Unpacker(transaction.connection, (row.text for row in found)), False
    for file, of_file in groupby(found, attrgetter("file")):
        *earlier, present = every = [MemoryVersion(file, row.at, texts.optional(row.text)) for row in of_file]
        remaining = [
            MemoryVersion(file, each.at, each.text and without_lines(file, each.text, lines))
            for each in earlier
            if each.at >= before
        ]
        if (remaining := [] if whole else [*remaining, present]) != every:
            erased = True
            _delete_versions(transaction, versions.c.bot_id == bot_id, versions.c.file == file)
            for each in remaining:
                _write_version(transaction, bot_id, each)
    return erased


def _write_version(transaction: Transaction, bot_id: int, version: MemoryVersion) -> None:
    """Only the lines that it adds are indexed, so that one fact is found once."""
    versions, file = memory_versions, plain(version.file)
    same_file = versions.c.bot_id == bot_id, versions.c.file == file
    _delete_versions(transaction, *same_file, versions.c.at == version.at)
    earlier = select(versions.c.text).where(*same_file, versions.c.at < version.at).order_by(versions.c.at.desc())
    previous = transaction.execute(earlier.limit(1)).scalar()
    known = {"", "§", *Unpacker(transaction.connection, [previous]).text(previous).splitlines()}
    [row_id] = transaction.new_ids(1)
    _insert(transaction, bot_id, versions, [version], id=row_id)
    if added := "\n".join(line for line in (version.text or "").splitlines() if line not in known):
        kind, page = "skill" if file.startswith("skills/") else "memory", f"/memory?at={version.at:.3f}#found"
        text = ExtraText(
            owner_id=row_id, bot_id=bot_id, kind=kind, name=file, at=version.at, text=added, page=page, owner_only=True
        )
        add_extra_text(transaction, text)


def _delete_versions(transaction: Transaction, *conditions: Any) -> None:
    deleted = transaction.execute(delete(memory_versions).where(*conditions).returning(memory_versions.c.id))
    transaction.unindex(deleted.scalars().all())


def _replace(transaction: Transaction, bot_id: int, table: Table, records: Sequence[Struct], *key: str) -> None:
    if distinct := {tuple(getattr(each, name) for name in key): each for each in records}:
        same = [table.c.bot_id == bindparam("bot"), *(table.c[name] == bindparam(f"its_{name}") for name in key)]
        keys = [{f"its_{name}": value for name, value in zip(key, each, strict=True)} for each in distinct]
        transaction.execute(delete(table).where(*same), [each | {"bot": bot_id} for each in keys])
        _insert(transaction, bot_id, table, distinct.values())


def _insert(transaction: Transaction, bot_id: int, table: Table, records: Iterable[Struct], **given: int) -> None:
    packer, given = Packer(), {"bot_id": bot_id, "seq": transaction.seq, **given}

    def value(record: Struct, column: Any) -> Any:
        found: Any = given[column.name] if column.name in given else getattr(record, column.name)
        if isinstance(column.type, schema.Packed):
            return packer.pack(found)
        return plain(found) if found and isinstance(column.type, Text) else found

    rows = [[value(record, column) for column in table.columns] for record in records]
    store_texts(transaction, in_blocks(packer.long_texts))
    transaction.insert(table, table.columns.keys(), rows)
