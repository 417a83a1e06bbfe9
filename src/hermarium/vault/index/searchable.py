"""Makes of each chunk what the index stores of it."""

from collections.abc import Iterable

from msgspec import Struct

from hermarium.codec import plain
from hermarium.model import File, Message, Session
from hermarium.vault.index.chunks import Chunk, chunks_of, rank_of
from hermarium.vault.index.words import fold, sender_words


class Searchable(Struct, gc=False):
    owner: str  # The public id of a session, message or file.
    session: str | None
    rank: int
    folded: str
    # The rest are columns of `chunks`.
    start: int
    tool_call: int | None
    kind: str
    at: float
    length: int
    sender: str | None


def searchable_titles(sessions: Iterable[Session]) -> list[Searchable]:
    return [
        searchable_chunk(session.id, session.id, session.started_at, Chunk("title", None, 0, session.title))
        for session in sessions
        if session.title
    ]


def searchable_messages(messages: Iterable[Message]) -> list[Searchable]:
    return [searchable_chunk(each.id, each.session, each.at, chunk) for each in messages for chunk in chunks_of(each)]


def searchable_files(files: Iterable[File]) -> list[Searchable]:
    shareable = (file for file in files if not file.withheld)
    return [searchable_chunk(file.id, file.session, file.at, Chunk("file", None, 0, file.name)) for file in shareable]


def searchable_chunk(owner: str, session: str | None, at: float, chunk: Chunk) -> Searchable:
    kind, sender = chunk.kind, chunk.sender
    folded = fold(chunk.text) + sender_words(sender) if sender else fold(chunk.text)
    rank, sender = rank_of(kind, at), sender and plain(sender)
    return Searchable(owner, session, rank, folded, chunk.start, chunk.tool_call, kind, at, len(folded), sender)
