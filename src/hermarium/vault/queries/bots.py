"""Which bots there are, and what is wrong with their sources."""

import re
import time
from functools import lru_cache
from typing import Any

from msgspec import Struct
from sqlalchemy import FromClause, Select, func, select

from hermarium.errors import NotFound
from hermarium.model import Problem
from hermarium.vault.scope import View
from hermarium.vault.writing.registry import appearance_of

_SPELLINGS = {"opencode": "OpenCode"}


class StoredBot(Struct, frozen=True, kw_only=True):
    row_id: int
    id: str
    name: str
    avatar: str | None
    key: str
    machine: str
    machine_name: str
    harness: str
    profile: str
    home: str
    model: str | None
    provider: str | None


def all_bots(view: View) -> list[StoredBot]:
    found = []
    for row in view.all(_not_forgotten(view.bots, view.tombstones, view.sessions)):
        chosen = appearance_of(view.vault.settings, row)
        name = chosen.name or _SPELLINGS.get(row.profile) or re.sub("[-_]+", " ", row.profile).title()
        stored = {field: getattr(row, field) for field in StoredBot.__struct_fields__[4:]} | {"model": row.known_model}
        found.append(StoredBot(row_id=row.id, id=row.alias, name=name, avatar=chosen.avatar, **stored))
    return found


@lru_cache(maxsize=16)
def _not_forgotten(bots: FromClause, tombstones: FromClause, sessions: FromClause) -> Select[Any]:
    forgotten = select(tombstones.c.kind).where(tombstones.c.bot_id == bots.c.id, tombstones.c.kind == "bot").exists()
    used = select(sessions.c.model).where(sessions.c.bot_id == bots.c.id, sessions.c.model.is_not(None))
    model = func.coalesce(bots.c.model, used.order_by(sessions.c.last_at.desc()).limit(1).scalar_subquery())
    return select(bots, model.label("known_model")).where(~forgotten).order_by(bots.c.alias)


def find_bot(view: View, name: str) -> StoredBot:
    """By its id, its profile's name, an id that it once had, or an id without the `b-`."""
    owners = {alias: bot_id for alias, bot_id in view.all(select(view.aliases))}
    bots = all_bots(view)
    named = [bot for bot in bots if bot.profile == name.lower()]
    row_id = owners.get(name.lower()) or (named[0].row_id if len(named) == 1 else owners.get(f"b-{name.lower()}"))
    matches = [bot for bot in bots if bot.row_id == row_id] or named
    if len(matches) != 1:
        raise NotFound(f"There is no bot {name!r}. The bots are: {', '.join(bot.id for bot in bots) or 'none'}.")
    return matches[0]


def problems_by_bot(view: View) -> dict[int, list[Problem]]:
    problems = view.problems
    found: dict[int, list[Problem]] = {}
    for row in view.all(select(problems).where(problems.c.until.is_(None) | (problems.c.until > time.time()))):
        found.setdefault(row.bot_id, []).append(Problem(row.source, row.message))
    return found


def standing_problems(view: View, bot_id: int) -> list[Problem]:
    """Those that keep something from being read now, and not what went wrong once."""
    problems = view.problems
    query = select(problems.c.source, problems.c.message).where(problems.c.bot_id == bot_id, problems.c.until.is_(None))
    return [Problem(*row) for row in view.all(query)]


def last_change(view: View) -> int:
    """Rises whenever something that the scope may see has changed."""
    return int(view.value(select(func.max(view.bots.c.seq))) or 0)
