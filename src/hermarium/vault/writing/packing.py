"""Turns a batch of records into column values. It needs no database, so it can run beside the previous write."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec

from hermarium.codec import dumps, plain
from hermarium.model import Batch, Chat, File, Message, Session, Usage
from hermarium.vault.index.chunks import Chunk, chunks_of, rank_of
from hermarium.vault.index.words import fold
from hermarium.vault.storage.texts import Packer, in_blocks

Values = tuple[Any, ...]

USAGE_COLUMNS = Usage.__struct_fields__
SESSION_COLUMNS = (
    *("uid", "channel", "title", "parent", "relation", "chat_id", "chat_name", "chat_kind", "chat_thread", "cwd"),
    *("model", "end_reason", "started_at", "ended_at", "archived", "merged", "gone", "fields"),
)
PROMPT_COLUMNS = ("kind", "first_row", "text")
ROW_COLUMNS = ("number", "digest", "key", "role", "status", "at", "gone", "opens", "links", "content", "fields")
MESSAGE_COLUMNS = (
    *("uid", "position", "role", "state", "kind", "at", "gone", "compacted", "repeated", "captured"),
    *("text", "reasoning", "details"),
)
TOOL_CALL_COLUMNS = ("ordinal", "call_id", "name", "at", "failed", "arguments", "result")
FILE_COLUMNS = ("uid", "name", "direction", "media_type", "path", "at", "size", "message", "sha256", "missing")
PART_COLUMNS = ("uid", "parent", "text")
CALL_COLUMNS = ("uid", "purpose", "at", "ended_at", "failed", *USAGE_COLUMNS, "details", "response")

_encode_links = msgspec.msgpack.Encoder().encode


class Searchable(NamedTuple):
    owner: str  # The public id of a session, message or file.
    session: str | None
    rank: int
    values: Values  # start, tool_call, kind, at
    folded: str


class PackedBatch:
    """Each list pairs the public id of what a record belongs to with its values, in the order of its COLUMNS."""

    def __init__(self, batch: Batch) -> None:
        self._packer = Packer()
        pack = self._packer.pack
        self.row_marks, self.message_marks = batch.row_marks, batch.message_marks
        self.sessions = [(session.id, self._session(session)) for session in batch.sessions]
        self.usage = [(session.id, _usage(usage)) for session in batch.sessions for usage in session.usage]
        self.prompts = [(each.session, (each.kind, each.first_row, pack(each.text))) for each in batch.prompts]
        self.rows = [
            (
                row.session,
                (
                    *(row.number, row.digest, label(row.key), label(row.role), row.status, row.at, row.gone, row.opens),
                    *(_encode_links(row.links), pack(row.content), pack(row.fields)),
                ),
            )
            for row in batch.rows
        ]
        self.messages = [(message.session, self._message(message)) for message in batch.messages]
        self.tool_calls = [
            (
                message.id,
                (
                    ordinal,
                    label(call.id),
                    label(call.name),
                    message.at,
                    call.failed,
                    pack(call.arguments),
                    pack(call.result),
                ),
            )
            for message in batch.messages
            for ordinal, call in enumerate(message.tool_calls)
        ]
        self.files = [(file.session, _file(file)) for file in batch.files]
        self.parts = [(part.session, (part.id, part.parent, pack(part.text))) for part in batch.parts]
        self.calls = [
            (
                call.session,
                (
                    *(call.id, label(call.purpose), call.at, call.ended_at, call.failed),
                    *(*_usage(call.usage), pack(call.details), pack(call.response)),
                ),
            )
            for call in batch.calls
        ]
        self.titles = searchable_titles(batch.sessions)
        self.message_chunks = searchable_messages(batch.messages)
        self.file_names = searchable_files(batch.files)
        self.texts = in_blocks(self._packer.long_texts)
        del self._packer

    def _session(self, session: Session) -> Values:
        chat = msgspec.structs.astuple(session.chat) if session.chat else (None,) * len(Chat.__struct_fields__)
        labels = session.channel, session.title, session.parent, session.relation, *chat, session.cwd, session.model
        return (
            *(session.id, *map(label, labels), label(session.end_reason), session.started_at, session.ended_at),
            *(session.archived, session.merged, session.gone, self._packer.pack(session.fields)),
        )

    def _message(self, message: Message) -> Values:
        pack = self._packer.pack
        details = [message.finish_reason, message.sender, message.reply_to, message.recall, message.usage]
        while details and details[-1] is None:
            details.pop()
        return (
            *(message.id, message.position, message.role, message.state, label(message.kind), message.at),
            *(message.gone, message.compacted, message.repeated, message.captured),
            *(pack(message.text), pack(message.reasoning), pack(dumps(details)) if details else None),
        )


def searchable_titles(sessions: Iterable[Session]) -> list[Searchable]:
    return [
        _searchable(session.id, session.id, session.started_at, Chunk("title", None, 0, session.title))
        for session in sessions
        if session.title
    ]


def searchable_messages(messages: Iterable[Message]) -> list[Searchable]:
    return [_searchable(each.id, each.session, each.at, chunk) for each in messages for chunk in chunks_of(each)]


def searchable_files(files: Iterable[File]) -> list[Searchable]:
    return [_searchable(file.id, file.session, file.at, Chunk("file", None, 0, file.name)) for file in files]


def _searchable(owner: str, session: str | None, at: float, chunk: Chunk) -> Searchable:
    kind, tool_call, start, text = chunk
    return Searchable(owner, session, rank_of(kind, at), (start, tool_call, kind, at), fold(text))


def label(text: str | None) -> str | None:
    """Names and titles go in text columns, which on PostgreSQL refuse NUL and lone surrogates."""
    return text if text is None or text.isprintable() else plain(text)


def _usage(usage: Usage | None) -> Values:
    if usage is None:
        return (None,) * len(USAGE_COLUMNS)
    return label(usage.model), label(usage.provider), *msgspec.structs.astuple(usage)[2:]


def _file(file: File) -> Values:
    return (
        *(file.id, label(file.name), file.direction, label(file.media_type), label(file.path), file.at, file.size),
        *(file.message, file.sha256, label(file.missing)),
    )
