"""A bot's whole history as one JSON value, with a transcript for each day."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from typing import Any

from msgspec import Struct

from hermarium import days
from hermarium.codec import dumps
from hermarium.history import links
from hermarium.history.sessions import ShownToolCall, moment, shown
from hermarium.model import Direction, File, Message
from hermarium.vault import View
from hermarium.vault.queries.sessions import StoredSession

_MONTHS = "January February March April May June July August September October November December"


class _Camel(Struct, rename="camel", kw_only=True):
    id: str
    bot_id: str


class BundleConversation(_Camel, kw_only=True):
    title: str | None
    channel: str
    chat_id: str | None
    chat_name: str | None
    thread_id: str | None
    parent_id: str | None
    relation: str | None
    gone: bool
    started_at: datetime
    last_message_at: datetime
    message_count: int


class BundleMessage(_Camel, kw_only=True):
    conversation_id: str
    role: str
    direction: Direction | None
    text: str
    created_at: datetime
    date: date
    state: str
    gone: bool
    sender: str | None
    reply_to: str | None
    reasoning: str | None
    tool_calls: list[ShownToolCall]
    file_ids: list[str]


class BundleFile(_Camel, kw_only=True):
    conversation_id: str | None
    message_id: str | None
    name: str
    type: str
    size: int | None
    checksum: str | None
    direction: Direction
    display_path: str
    created_at: datetime
    missing: str | None
    url: str


class DayTranscript(_Camel, kw_only=True):
    date: date
    display_path: str
    message_count: int
    message_ids: list[str]
    file_ids: list[str]


def month_folder(day: date) -> str:
    """In English whatever the locale, since scripts look for these paths."""
    return f"{_MONTHS.split()[day.month - 1]} {day.year}"


def transcript_path(day: date) -> str:
    return f"BundleConversation History/{month_folder(day)}/BundleConversation - {day:%d/%m/%Y}.md"


def file_path(file: File, day: date) -> str:
    side = "Input" if file.direction == "inbound" else "Output"
    return f"{side}/Files History/{month_folder(day)}/{day:%d-%m-%Y}/{file.name}"


def bundle_json(
    view: View,
    bot: str,
    sessions: Iterable[StoredSession],
    messages: Iterable[Message],
    files: list[File],
    *,
    silent_sessions: bool,
) -> Iterator[str]:
    """In pieces, since a bot's messages may not fit in memory. The rest follows from them, so they come first."""
    carried, transcripts, speaking = _by_message(files), dict[date, DayTranscript](), set[str]()
    yield '{"messages":['
    for message in messages:
        speaking.add(message.session)
        if not message.repeated:
            bundled = _message(view, bot, message, carried.get(message.id, []))
            yield "," * bool(transcripts) + dumps(bundled)
            transcript = transcripts[bundled.date] = transcripts.get(bundled.date) or _transcript(bot, bundled.date)
            transcript.message_ids.append(message.id)
            transcript.message_count += message.role != "notice"
    bundled_files = sorted((_file(view, bot, file) for file in files), key=lambda file: (file.created_at, file.id))
    for file in bundled_files:
        if (day := file.created_at.astimezone(view.zone).date()) in transcripts:
            transcripts[day].file_ids.append(file.id)
    in_order = sorted(sessions, key=lambda session: (session.started_at, session.id))
    conversations = [_conversation(each) for each in in_order if silent_sessions or each.id in speaking]
    yield f'],"conversations":{dumps(conversations)},"files":{dumps(bundled_files)}'
    yield f',"transcripts":{dumps([transcripts[day] for day in sorted(transcripts)])}}}\n'


def _transcript(bot: str, day: date) -> DayTranscript:
    return DayTranscript(
        id=f"{bot}-{day}",
        bot_id=bot,
        date=day,
        display_path=transcript_path(day),
        message_count=0,
        message_ids=[],
        file_ids=[],
    )


def _conversation(session: StoredSession) -> BundleConversation:
    chat = session.chat
    return BundleConversation(
        id=session.id,
        bot_id=session.bot,
        title=session.title,
        channel=session.channel,
        chat_id=chat.id if chat else None,
        chat_name=chat.name if chat else None,
        thread_id=chat.thread if chat else None,
        parent_id=session.parent,
        relation=session.relation,
        gone=session.gone,
        started_at=moment(session.started_at),
        last_message_at=moment(session.last_at),
        message_count=session.messages,
    )


def _message(view: View, bot: str, message: Message, files: list[File]) -> BundleMessage:
    directions: dict[str, Direction] = {"human": "inbound", "bot": "outbound"}
    same: dict[str, Any] = {
        name: getattr(message, name)
        for name in ("id", "role", "text", "state", "gone", "sender", "reply_to", "reasoning")
    }
    return BundleMessage(
        bot_id=bot,
        conversation_id=message.session,
        direction=directions.get(message.role),
        created_at=moment(message.at),
        date=days.day_of(message.at, view.zone),
        tool_calls=shown(message, ()).tool_calls,
        file_ids=sorted(file.id for file in files),
        **same,
    )


def _file(view: View, bot: str, file: File) -> BundleFile:
    return BundleFile(
        id=file.id,
        bot_id=bot,
        conversation_id=file.session,
        message_id=file.message,
        name=file.name,
        type=file.media_type,
        size=file.size,
        checksum=file.sha256,
        direction=file.direction,
        display_path=file_path(file, days.day_of(file.at, view.zone)),
        created_at=moment(file.at),
        missing=file.missing,
        url=links.file_bytes(bot, file.id),
    )


def _by_message(files: Iterable[File]) -> defaultdict[str | None, list[File]]:
    grouped = defaultdict[str | None, list[File]](list)
    for file in files:
        grouped[file.message].append(file)
    return grouped
