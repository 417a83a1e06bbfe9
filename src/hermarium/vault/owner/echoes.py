"""Takes a forgotten message's words out of the other records that repeat them: titles, quotes and captured calls."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

from sqlalchemy import Column, ColumnElement, select, update

from hermarium.codec import dumps, loads
from hermarium.model import Message, Tombstone
from hermarium.vault import Transaction, View
from hermarium.vault.index.words import fold, words_of
from hermarium.vault.owner.forgotten_words import FORGOTTEN, ForgottenWords, marks_of, without_quote
from hermarium.vault.owner.tombstones import title_mark, without_title
from hermarium.vault.queries.records import message_ids, messages_with_ids
from hermarium.vault.schema import files, messages, parts, rows, sessions
from hermarium.vault.sql import in_groups
from hermarium.vault.storage.texts import Packer, in_blocks, store_texts
from hermarium.vault.writing.packing import DETAILS

_TELLING = 4  # Letters in a word that a title could have taken from one message.
_OWN_VALUE = 12  # Characters in a tool's argument that are more than a flag or a name.
_LONG_QUOTE = 24
_TITLE_ENDING = re.compile(r"(?:…|\.\.\.)?(?: #\d+)?$")


class Echoes:
    """Make it while the messages are still there. `family` are their sessions and those that descend from them."""

    def __init__(self, view: View, transaction: Transaction, ids: Sequence[int], family: Sequence[Any]) -> None:
        self._view, self._transaction, self._family = view, transaction, family
        self._ids, self._messages = set(ids), messages_with_ids(view, ids)
        self._said = [message.text.strip() for message in self._messages if message.text.strip()]

    def remove(self, bot_id: int, row_texts: Iterable[str]) -> list[Tombstone]:
        """Returns the tombstones that keep the words from coming back."""
        uids, carriers = [session.uid for session in self._family], [message.id for message in self._messages]
        with_files = self._view.first(select(files.c.id).where(files.c.message.in_(carriers))) is not None
        texts = [*row_texts, *(text for message in self._messages for text in _texts_of(message))]
        marks = marks_of([*texts, *self._remove_quotes(bot_id)], uids, with_files=with_files)
        tombstones = [Tombstone("words", mark) for mark in marks]
        tombstones += [Tombstone("output", uid) for uid in uids]
        for session in self._family:
            blank = ForgottenWords(marks, session.uid).blank_json
            self._rewrite(parts.c.text, parts.c.session_id == session.id, blank)
            tombstones += self._remove_title(session)
            self._rewrite(sessions.c.fields, sessions.c.id == session.id, blank)
        return tombstones

    def _remove_quotes(self, bot_id: int) -> set[str]:
        """A reply may quote only a part. A short quote is taken for this message's only in its own sessions."""
        view, own, place = self._view, {session.id for session in self._family}, DETAILS.index("reply_to")
        asked = messages.c.bot_id == bot_id, messages.c.role != "bot", messages.c.details.is_not(None)
        later = messages.c.at >= min((message.at for message in self._messages), default=0)
        quotes, holders = set[str](), set(own)
        for group in in_groups(view.all(select(*messages.c["id", "session_id", "details"]).where(*asked, later))):
            texts = view.unpacker(each.details for each in group)
            for row_id, session_id, packed in group:
                details = loads(texts.text(packed))
                quote = (details[place : place + 1] or [None])[0]
                if quote and self._is_quoted(quote.strip(), near=session_id in own):
                    quotes.add(quote)
                    holders.add(session_id)
                    details[place] = FORGOTTEN
                    self._set(messages.c.details, messages.c.id == row_id, dumps(details))

        def unquoted(text: str) -> str:
            return reduce(without_quote, quotes, text)

        for session_id in holders if quotes else ():
            for column in (rows.c.content, rows.c.fields):
                self._rewrite(column, (rows.c.session_id == session_id) & (rows.c.role == "user"), unquoted)
        return quotes

    def _is_quoted(self, quote: str, *, near: bool) -> bool:
        if len(quote) < _LONG_QUOTE:
            return near and quote in self._said
        words = " ".join(words_of(quote))  # A platform's quote lacks the reply's formatting.
        return any(quote in text or (words and words in " ".join(words_of(text))) for text in self._said)

    def _remove_title(self, session: Any) -> list[Tombstone]:
        title = self._view.value(select(sessions.c.title).where(sessions.c.id == session.id))
        if not (title and self._gave_title(title)):
            return []
        self._transaction.unindex([session.id])
        self._transaction.execute(update(sessions).where(sessions.c.id == session.id).values(title=None))
        self._rewrite(sessions.c.fields, sessions.c.id == session.id, lambda fields: without_title(fields, title))
        return [Tombstone("title", title_mark(session.uid, title))]

    def _gave_title(self, title: str) -> bool:
        """The title is the messages' own start, or has a word that no other message has."""
        bare = _TITLE_ENDING.sub("", title, count=1)
        if any(text.startswith(bare) or (len(text) >= _OWN_VALUE and text in title) for text in self._said):
            return True
        shared = {word for word in _words(title) & _words(" ".join(self._said)) if len(word) >= _TELLING}
        for session in self._family:
            others = set(message_ids(self._view, messages.c.session_id == session.id)) - self._ids if shared else ()
            for message in messages_with_ids(self._view, list(others), with_tools=False):
                shared -= _words(message.text)
        return bool(shared)

    def _rewrite(self, column: Column[bytes], among: ColumnElement[bool], change: Callable[[str], str]) -> None:
        for group in in_groups(self._view.values(select(column).where(among, column.is_not(None)).distinct())):
            texts = self._view.unpacker(group)
            for packed in group:
                if (changed := change(text := texts.text(packed))) != text:
                    self._set(column, among & (column == packed), changed)

    def _set(self, column: Column[bytes], where: ColumnElement[bool], text: str) -> None:
        packer = Packer()
        self._transaction.execute(update(column.table).where(where).values({column.name: packer.pack(text)}))
        store_texts(self._transaction, in_blocks(packer.long_texts))


def _words(text: str) -> set[str]:
    return set(words_of(fold(text)))


def _texts_of(message: Message) -> Iterator[str]:
    yield from filter(None, (message.text, message.reasoning, message.context))
    for document in (each for call in message.tool_calls for each in (call.arguments, call.result) if each):
        values = [document]
        with suppress(ValueError):  # A request may hold the same values in another spelling.
            values += _strings_in(loads(document))
        yield from (value for value in values if len(value) >= _OWN_VALUE)


def _strings_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(each)
    elif isinstance(value, str):
        yield value
