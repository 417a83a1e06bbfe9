"""Chooses what to export: a bot's whole history, a day of it, or a conversation."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import date
from itertools import chain
from typing import IO, Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from hermarium import days
from hermarium.codec import dumps, harmless_json, json_object
from hermarium.errors import NotFound
from hermarium.history.bundle import bundle_json
from hermarium.history.calendar import Filter
from hermarium.history.threads import ThreadEntry, conversation, entries_of
from hermarium.model import File, Lane
from hermarium.redact import mask, mask_data
from hermarium.vault import View
from hermarium.vault.queries import files as file_queries
from hermarium.vault.queries import records, threads
from hermarium.vault.queries.bots import StoredBot, find_bot
from hermarium.vault.queries.sessions import StoredSession, recent_sessions
from hermarium.vault.sql import in_groups

Format = Literal["bundle", "markdown", "html", "jsonl"]

_AT_ONCE = 500  # Messages in memory.


class Selection(Struct, kw_only=True):
    bot: StoredBot
    day: date | None
    title: str | None  # The conversation's.
    chain: list[StoredSession]  # Empty unless one conversation was chosen.
    messages: dict[date, list[int]]
    files: list[File]
    whole: bool  # Sessions in which nothing was said are in it too.

    @property
    def name(self) -> str:
        return " ".join(map(str, filter(None, [self.bot.id, self.chain and self.chain[0].id, self.day])))


def select_history(
    view: View, bot_name: str, day: date | None = None, session: str | None = None, only: Filter | None = None
) -> Selection:
    """`only` is the filter of a day's page. Without it, every chat and background run is in."""
    bot = find_bot(view, bot_name)
    since, until = (days.start_of(day, view.zone), days.end_of(day, view.zone)) if day else (-1e15, 1e15)
    of_files = [*file_queries.matching(view, bot.row_id), *file_queries.in_period(view, since, until)]
    whole = conversation(view, bot.row_id, session) if session else None
    if whole:
        of_messages = [*threads.of_sessions(view, whole.chain), *threads.in_period(view, since, until)]
        of_files += file_queries.of_sessions(view, whole.chain)
    else:
        of_messages = list(threads.of_days(view, bot.row_id, since, until))
    of_messages += threads.of_lane(view, *only) if only else []
    messages = defaultdict[date, list[int]](list)
    for row_id, at in threads.ids_and_times(view, of_messages):
        messages[days.day_of(at, view.zone)].append(row_id)
    files = records.files_where(view, *of_files)
    if only:
        admitted = {
            each.id for each in recent_sessions(view, bot_id=bot.row_id, background=True) if _admits(only, each)
        }
        files = [file for file in files if file.session in admitted]
    if day and not messages and not files:
        raise NotFound(f"Nothing was said with {bot.name} on {day}.")
    return Selection(
        bot=bot,
        day=day,
        title=whole.title if whole else None,
        chain=whole.chain if whole else [],
        messages=dict(sorted(messages.items())),
        files=files,
        whole=not (day or only),
    )


def filter_of(lane: Lane | None, channel: str | None, chat: str | None) -> Filter | None:
    return Filter(lane or "chat", channel or None, chat or None) if lane or channel or chat else None


def _admits(only: Filter, session: StoredSession) -> bool:
    chat = session.chat.id if session.chat else None
    return session.lane == only.lane and only.channel in (None, session.channel) and only.chat in (None, chat)


def write_bundle(view: View, selection: Selection, target: IO[bytes]) -> None:
    groups = in_groups(chain.from_iterable(selection.messages.values()), _AT_ONCE)
    messages = (message for ids in groups for message in records.messages_with_ids(view, ids))
    sessions = selection.chain or recent_sessions(view, bot_id=selection.bot.row_id, background=True)
    pieces = bundle_json(view, selection.bot.id, sessions, messages, selection.files, silent_sessions=selection.whole)
    target.writelines(harmless_json(piece).encode() for piece in pieces)


def entries_on(view: View, selection: Selection, day: date) -> Iterator[ThreadEntry]:
    before = None
    for ids in in_groups(selection.messages[day], _AT_ONCE):
        yield from entries_of(view, selection.bot.row_id, ids, before)
        before = ids[-1]


def masked_entries(view: View, selection: Selection) -> Iterator[ThreadEntry]:
    """For another reader."""
    for day in selection.messages:
        for entry in entries_on(view, selection, day):
            calls = [
                replace(call, name=mask(call.name), arguments=_masked_json(call.arguments), result=result)
                for call in entry.message.tool_calls
                for result in [call.result and _masked_json(call.result)]
            ]
            message = _masked(entry.message, "text", "reasoning", "recall", "context", "reply_to", "sender")
            session = _masked(entry.session, "title", "label")
            yield replace(
                entry,
                message=replace(message, tool_calls=calls),
                session=replace(session, chat=session.chat and _masked(session.chat, "name")),
                files=[_masked(file, "name") for file in entry.files if not file.withheld],
            )


def _masked(record: Any, *fields: str) -> Any:
    return replace(record, **{name: mask(text) for name in fields if (text := getattr(record, name))})


def _masked_json(text: str) -> str:
    """Escapes can hide a secret from a scan of the raw text, and pages show the parsed values."""
    parsed = json_object(text)
    return mask(dumps(mask_data(parsed)) if parsed else text)
