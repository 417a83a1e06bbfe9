"""Listing and finding files."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import ColumnElement, bindparam, func, select

from hermarium.model import File
from hermarium.vault.index.words import contains
from hermarium.vault.queries.old_ids import current_id
from hermarium.vault.queries.records import file_of, files_where
from hermarium.vault.queries.sessions import StoredSession
from hermarium.vault.scope import View


class Storage(NamedTuple):
    files: int
    kept: int  # Those with bytes.
    size: int


def files_with_id(view: View, file_id: str, bot_id: int | None) -> list[File]:
    of_bot = [] if bot_id is None else [view.files.c.bot_id == bot_id]
    return files_where(view, view.files.c.uid == current_id(view, view.files, file_id, bot_id), *of_bot)


def matching(view: View, bot_id: int, direction: str | None = None, name: str = "") -> list[ColumnElement[bool]]:
    files = view.files
    conditions = [files.c.bot_id == bot_id]
    conditions += [files.c.direction == direction] if direction else []
    if name:
        # Neither engine folds case and accents as search does. The ids are written out, since they may be many.
        named = [
            key for key, its in view.all(select(files.c.id, files.c.name).where(*conditions)) if contains(its, name)
        ]
        conditions.append(files.c.id.in_(bindparam("named", named, expanding=True, literal_execute=True)))
    return conditions


def in_period(view: View, since: float, until: float) -> list[ColumnElement[bool]]:
    return [view.files.c.at >= since, view.files.c.at < until]


def of_sessions(view: View, sessions: Iterable[StoredSession]) -> list[ColumnElement[bool]]:
    return [view.files.c.session_id.in_([each.row_id for each in sessions])]


def newest_files(view: View, *conditions: ColumnElement[bool], limit: int, offset: int = 0) -> list[File]:
    files, sessions = view.files, view.sessions
    query = select(files, sessions.c.uid.label("session")).outerjoin(sessions, sessions.c.id == files.c.session_id)
    newest = query.where(*conditions).order_by(files.c.at.desc(), files.c.uid.desc())
    return [file_of(row) for row in view.all(newest.limit(limit).offset(offset))]


def count_newer(view: View, file: File, *conditions: ColumnElement[bool]) -> int:
    files = view.files
    newer = (files.c.at > file.at) | (files.c.uid > file.id)
    return int(view.value(select(func.count()).select_from(files).where(*conditions, files.c.at >= file.at, newer)))


def storage_of(view: View, bot_id: int) -> Storage:
    files = view.files
    totals = select(func.count(), func.count(files.c.sha256), func.coalesce(func.sum(files.c.size), 0))
    return Storage(*map(int, view.first(totals.where(files.c.bot_id == bot_id))))
