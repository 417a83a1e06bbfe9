"""Finds chunks in rank order, and fetches the text that they stand for."""

from collections.abc import Callable, Sequence

from msgspec import Struct
from sqlalchemy import ColumnElement, select

from hermarium.model import ToolCall
from hermarium.vault.index import chunks as ranks
from hermarium.vault.index.words import Term
from hermarium.vault.scope import View


class Filters(Struct, frozen=True, kw_only=True):
    bot_id: int | None = None
    since: float | None = None
    until: float | None = None
    role: str | None = None  # human, bot, notice or tool.
    channel: str | None = None
    tools: bool = True


class Match(Struct, kw_only=True):
    bot: str
    kind: str
    at: float
    text: str
    session: str | None
    title: str | None
    channel: str | None
    message: str | None = None
    file: str | None = None
    state: str | None = None
    tool: str | None = None


def find_matches(
    view: View,
    terms: Sequence[Term],
    filters: Filters,
    limit: int,
    offset: int = 0,
    mask: Callable[[str], str] | None = None,
) -> list[Match]:
    """Titles and file names, then what was said, then notices, then tool calls; each newest first."""
    backend, chunks = view.vault.backend, view.chunks
    found = (
        select(chunks.c.id, chunks.c.at, chunks.c.owner_id, chunks.c.tool_call)
        .select_from(backend.search.join(chunks, chunks.c.id == backend.search_id))
        .where(view.matching(terms), *_conditions(view, filters))
    )
    depth = offset + limit
    while True:
        best = list(view.all(found.order_by(backend.search_id.desc()).limit(depth)))
        if more := len(best) == depth:
            # Ids order chunks by day only, so the rest of the last day may hold newer ones.
            rest = best[-1].id >> ranks.COUNTER_BITS << ranks.COUNTER_BITS, best[-1].id - 1
            best += view.all(found.where(backend.search_id.between(*rest), chunks.c.id.between(*rest)))
        hits: dict[tuple[int, int | None], int] = {}  # A long text has many chunks, and its first is the hit.
        for chunk_id, _, *text in sorted(best, key=lambda row: (-(row[0] >> ranks.COUNTER_BITS), -row[1], row[0])):
            hits.setdefault(tuple(text), chunk_id)
        if len(hits) >= offset + limit or not more:
            return _described(view, list(hits.values())[offset : offset + limit], mask)
        depth *= 4


def _conditions(view: View, filters: Filters) -> list[ColumnElement[bool]]:
    chunks, conditions = view.chunks, []
    if filters.bot_id is not None:
        conditions.append(chunks.c.bot_id == filters.bot_id)
    if filters.since is not None:
        conditions.append(chunks.c.at >= filters.since)
    if filters.until is not None:
        conditions.append(chunks.c.at < filters.until)
    if filters.role:
        conditions.append(chunks.c.kind == filters.role)
    if not filters.tools:
        conditions.append(view.vault.backend.search_id >= ranks.first_of_tier(ranks.NOTICE_TIER))
    if filters.channel:
        channel = select(view.sessions.c.channel).where(view.sessions.c.id == chunks.c.session_id)
        conditions.append(channel.scalar_subquery() == filters.channel)
    return conditions


def _described(view: View, ids: Sequence[int], mask: Callable[[str], str] | None) -> list[Match]:
    if not ids:
        return []
    bots, sessions, messages, tool_calls, files = view.bots, view.sessions, view.messages, view.tool_calls, view.files
    chunks = view.chunks
    described = view.all(
        select(chunks, bots.c.alias, sessions.c.uid.label("session"), sessions.c.title, sessions.c.channel)
        .add_columns(messages.c.uid.label("message"), messages.c.state, messages.c.text)
        .add_columns(tool_calls.c.name.label("tool"), tool_calls.c.arguments, tool_calls.c.result)
        .add_columns(files.c.uid.label("file"), files.c.name.label("file_name"), files.c.message.label("carrier"))
        .select_from(chunks)
        .join(bots, bots.c.id == chunks.c.bot_id)
        .outerjoin(sessions, sessions.c.id == chunks.c.session_id)
        .outerjoin(messages, messages.c.id == chunks.c.owner_id)
        .outerjoin(
            tool_calls, (tool_calls.c.message_id == messages.c.id) & (tool_calls.c.ordinal == chunks.c.tool_call)
        )
        .outerjoin(files, files.c.id == chunks.c.owner_id)
        .where(chunks.c.id.in_(ids))
    )
    texts = view.unpacker(packed for row in described for packed in (row.text, row.arguments, row.result))
    by_id, matches = {row.id: row for row in described}, []
    for row in map(by_id.__getitem__, ids):
        if row.kind == "tool":
            text = ranks.tool_text(ToolCall("", row.tool, texts.text(row.arguments), texts.optional(row.result)))
        else:
            text = {"title": row.title, "file": row.file_name}.get(row.kind) or texts.text(row.text)
        matches.append(
            Match(
                bot=row.alias,
                kind=row.kind,
                at=row.at,
                text=mask(text) if mask else text[row.start : row.start + ranks.LENGTH],
                session=row.session,
                title=mask(row.title) if mask and row.title else row.title,
                channel=row.channel,
                message=row.message or row.carrier,
                file=row.file,
                state=row.state,
                tool=row.tool,
            )
        )
    return matches
