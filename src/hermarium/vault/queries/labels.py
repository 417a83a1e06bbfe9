"""What a session is called: its title or, lacking one, the start of its first request and its project's folder."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from sqlalchemy import FromClause, Label, Select, case, func, or_, select

from hermarium.codec import plain
from hermarium.redact import mask
from hermarium.vault.scope import View
from hermarium.vault.sql import Among, in_groups

_LONGEST = 70
_CUT_WORD = re.compile(r"[!-~]*$")
_HOME = re.compile(r"(?:\w:)?(?:[/\\](?:home|Users)[/\\][^/\\]+|/root|~)?[/\\]?")


def labels_of(view: View, session_ids: Iterable[int]) -> dict[int, str]:
    """By row id. A session with no title, request or folder has none."""
    query, labels = _query(view.sessions, view.messages), {}
    for group in in_groups(session_ids):
        found = view.all(query, {"ids": group})
        texts = view.unpacker(row.request for row in found)
        for row_id, title, cwd, request in found:
            if label := title or label_from(texts.text(request), cwd):
                labels[row_id] = label
    return labels


def label_from(request: str, cwd: str | None) -> str | None:
    return " · ".join(filter(None, [_start_of(request), _folder_of(cwd or "")])) or None


def request_column(sessions: FromClause, messages: FromClause) -> Label[bytes]:
    """The first request of a session that has no title, as `request`."""
    its = messages.alias()
    asked = or_(its.c.role == "human", its.c.kind == "brief", its.c.kind == "cron")
    first = select(its.c.text).where(its.c.session_id == sessions.c.id, asked, func.length(its.c.text) > 1)
    return case((sessions.c.title.is_(None), first.order_by(its.c.position).limit(1).scalar_subquery())).label(
        "request"
    )


@lru_cache(maxsize=16)
def _query(sessions: FromClause, messages: FromClause) -> Select[Any]:
    return select(*sessions.c["id", "title", "cwd"], request_column(sessions, messages)).where(
        Among(sessions.c.id, "ids")
    )


def _start_of(request: str) -> str:
    """It is masked first, since a secret that is cut short or moved onto one line may no longer be known for one."""
    line = plain(" ".join(mask(request[: 20 * _LONGEST]).split()))
    return line if len(line) <= _LONGEST else f"{_CUT_WORD.sub('', line[:_LONGEST]).rstrip()}…"


def _folder_of(path: str) -> str:
    return "" if _HOME.fullmatch(path) else re.split(r"[/\\]", path.rstrip("/\\"))[-1]
