"""Search across bots. Whatever is typed is a valid query."""

import re
from collections.abc import Callable
from datetime import date, datetime

from msgspec import Struct

from hermarium import days
from hermarium.codec import plain
from hermarium.history import links
from hermarium.history.bots import bot_row_id
from hermarium.history.sessions import moment
from hermarium.vault import View
from hermarium.vault.index.words import Term, find_terms, parse_query
from hermarium.vault.queries.search import Filters, Match, find_matches

_BEFORE, _LENGTH = 60, 220
_SPACE = re.compile(r"\s+")


class Hit(Struct, kw_only=True):
    bot: str
    session: str | None  # None for a cached file that no message names.
    snippet: str
    url: str
    marks: list[tuple[int, int]]  # Where the query's words stand in the snippet.
    kind: str  # title, file, human, bot, notice or tool.
    at: datetime
    title: str | None
    channel: str | None
    message: str | None
    state: str | None
    tool: str | None


def search(
    view: View,
    query: str,
    *,
    bot: str | None = None,
    since: date | None = None,
    until: date | None = None,
    role: str | None = None,
    channel: str | None = None,
    tools: bool = True,
    limit: int = 20,
    offset: int = 0,
    mask: Callable[[str], str] | None = None,
) -> list[Hit]:
    """`until` is the last day included. `mask` hides secrets from another reader, before a snippet can cut one."""
    filters = Filters(
        bot_id=bot_row_id(view, bot),
        since=days.start_of(since, view.zone) if since else None,
        until=days.end_of(until, view.zone) if until else None,
        role=role and plain(role),
        channel=channel and plain(channel),
        tools=tools,
    )
    terms = parse_query(query)
    matches = find_matches(view, terms, filters, limit, offset, mask) if terms else []
    return [_hit(view, match, terms) for match in matches]


def _hit(view: View, match: Match, terms: list[Term]) -> Hit:
    snippet = _snippet(match.text, terms)
    if match.message:
        url = links.day_page(match.bot, days.day_of(match.at, view.zone), match.message)
    elif match.file:
        url = links.file_page(match.bot, match.file)
    else:
        url = links.session_page(match.bot, match.session or "")
    same = {
        name: getattr(match, name)
        for name in ("bot", "session", "kind", "title", "channel", "message", "state", "tool")
    }
    return Hit(snippet=snippet, marks=list(find_terms(snippet, terms)), url=url, at=moment(match.at), **same)


def _snippet(text: str, terms: list[Term]) -> str:
    first, last = next(find_terms(text, terms), (0, 0))
    start = 0 if first <= _BEFORE else text.find(" ", first - _BEFORE, first) + 1 or first - _BEFORE
    end = max(start + _LENGTH, last)
    return f"{'…' * (start > 0)}{_SPACE.sub(' ', plain(text[start:end])).strip()}{'…' * (end < len(text))}"
