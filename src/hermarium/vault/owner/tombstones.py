"""Keeps what was forgotten from being written again, by a sync or by a push."""

from collections.abc import Iterable
from functools import cache

from msgspec.structs import replace
from sqlalchemy import Connection, select

from hermarium.codec import dumps, stable_id
from hermarium.model import Batch, Part, Session
from hermarium.vault.owner.forgotten_words import ForgottenWords
from hermarium.vault.owner.prompted_memory import blank_lines
from hermarium.vault.schema import sessions, tombstones
from hermarium.vault.sql import in_groups


def without_forgotten(connection: Connection, bot_id: int, batch: Batch) -> Batch:
    """Rows are left in: only their derivation can tell which of them repeat a forgotten message, and blanks those."""
    own = tombstones.c.bot_id == bot_id
    if connection.scalar(select(tombstones.c.kind).where(own).limit(1)) is None:
        return batch

    def targets(kind: str, among: Iterable[str] | None = None) -> set[str]:
        of_kind = select(tombstones.c.target).where(own, tombstones.c.kind == kind)
        queries = (
            [of_kind]
            if among is None
            else [of_kind.where(tombstones.c.target.in_(each)) for each in in_groups(set(among))]
        )
        return {target for query in queries for target in connection.scalars(query)}

    if targets("bot"):
        return Batch()
    before = max(map(float, targets("before")), default=0.0)
    carriers = [file.message or "" for file in batch.files]
    messages = targets("message", [*carriers, *(message.id for message in batch.messages)])
    messages |= {message.id for message in batch.messages if message.at < before}
    files = targets("file", (file.id for file in batch.files))
    dropped = targets("session") | _wholly_before(connection, bot_id, batch, before)
    untraced = dropped | targets("calls") | {each.id for each in batch.sessions if each.started_at < before}
    titles, marks, lines = targets("title"), targets("words"), targets("memory")
    words_in = cache(lambda session: ForgottenWords(marks, session))

    return Batch(
        sessions=[_unnamed(each, titles, words_in(each.id)) for each in batch.sessions if each.id not in dropped],
        prompts=[
            replace(each, text=blank_lines(each.text, lines)) for each in batch.prompts if each.session not in dropped
        ],
        rows=[each for each in batch.rows if each.session not in dropped],
        observations=[each for each in batch.observations if each.session not in dropped],
        messages=[each for each in batch.messages if each.session not in dropped and each.id not in messages],
        files=[
            each
            for each in batch.files
            if not (each.session in dropped or each.message in messages or each.id in files or each.at < before)
        ],
        parts=[_blanked(each, words_in(each.session), lines) for each in batch.parts if each.session not in untraced],
        calls=[each for each in batch.calls if each.session not in untraced],
        message_marks=batch.message_marks,
    )


def title_mark(session: str, title: str) -> str:
    return stable_id(session, title)


def without_title(fields: str, title: str) -> str:
    return fields.replace(dumps(title), "null")


def _unnamed(session: Session, titles: set[str], words: ForgottenWords) -> Session:
    if session.title and title_mark(session.id, session.title) in titles:
        session = replace(session, title=None, fields=without_title(session.fields, session.title))
    return replace(session, fields=words.blank_json(session.fields)) if words else session


def _blanked(part: Part, words: ForgottenWords, lines: set[str]) -> Part:
    return replace(part, text=blank_lines(words.blank_json(part.text) if words else part.text, lines))


def _wholly_before(connection: Connection, bot_id: int, batch: Batch, before: float) -> set[str]:
    """Such a session has no tombstone of its own, because somebody may yet resume it."""
    old = {each.id for each in batch.sessions if each.started_at < before}
    for records in (batch.messages, batch.rows):
        old -= {each.session for each in records if each.at >= before}
    stored = select(sessions.c.uid).where(sessions.c.bot_id == bot_id)
    return old - {
        uid for group in in_groups(old) for uid in connection.scalars(stored.where(sessions.c.uid.in_(group)))
    }
