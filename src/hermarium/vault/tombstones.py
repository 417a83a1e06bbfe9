"""Keeps what was forgotten from being written again, by a sync or by a push."""

from collections.abc import Iterable

from msgspec.structs import replace
from sqlalchemy import Connection, select

from hermarium.model import Batch, Row
from hermarium.vault.schema import tombstones
from hermarium.vault.sql import in_groups


def without_forgotten(connection: Connection, bot_id: int, batch: Batch) -> Batch:
    """A forgotten message's rows stay as blanks, so that later copies of it are still recognised."""
    own = tombstones.c.bot_id == bot_id
    if connection.scalar(select(tombstones.c.kind).where(own).limit(1)) is None:
        return batch

    def targets(kind: str, candidates: Iterable[str] | None = None) -> set[str]:
        of_kind = select(tombstones.c.target).where(own, tombstones.c.kind == kind)
        if candidates is None:
            return set(connection.scalars(of_kind))
        groups = in_groups(set(candidates))
        return {
            target for group in groups for target in connection.scalars(of_kind.where(tombstones.c.target.in_(group)))
        }

    if targets("bot"):
        return Batch()
    before = max(map(float, targets("before")), default=float("-inf"))
    sessions, files = targets("session"), targets("file", (file.id for file in batch.files))
    linked = [link.message for row in batch.rows for link in row.links]
    messages = targets(
        "message", [*linked, *(each.id for each in batch.messages), *(f.message or "" for f in batch.files)]
    )
    messages |= {message.id for message in batch.messages if message.at < before}

    def kept(row: Row) -> Row:
        forgotten = row.at < before or any(link.message in messages for link in row.links)
        return replace(row, content=None, fields="{}") if forgotten else row

    return Batch(
        sessions=[each for each in batch.sessions if each.id not in sessions],
        prompts=[each for each in batch.prompts if each.session not in sessions],
        rows=[kept(each) for each in batch.rows if each.session not in sessions],
        messages=[each for each in batch.messages if each.session not in sessions and each.id not in messages],
        files=[
            each
            for each in batch.files
            if each.session not in sessions
            and each.message not in messages
            and each.id not in files
            and each.at >= before
        ],
        parts=[each for each in batch.parts if each.session not in sessions],
        calls=[each for each in batch.calls if each.session not in sessions and each.at >= before],
        row_marks=[each for each in batch.row_marks if each.session not in sessions],
        message_marks=batch.message_marks,
    )
