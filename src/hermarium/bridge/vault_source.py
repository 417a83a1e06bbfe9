"""Conversations and search from the vault. It loads the database layer, so it is imported only when needed."""

from collections.abc import Callable
from contextlib import suppress
from datetime import date
from typing import NamedTuple

from msgspec.structs import replace

from hermarium.bridge.masking import Masker
from hermarium.bridge.reading import MOMENT_SIGN
from hermarium.bridge.sources import Carrying
from hermarium.errors import BadRequest, NotFound
from hermarium.harnesses.hermes.serve.rest import TELEGRAM, RemoteConversation
from hermarium.history import links
from hermarium.model import Message
from hermarium.search.hits import Hit, Search, filters_for, notes_on
from hermarium.vault import View
from hermarium.vault.queries import threads
from hermarium.vault.queries.bots import StoredBot, all_bots
from hermarium.vault.queries.documents import documents_with_id
from hermarium.vault.queries.latest import sessions_on
from hermarium.vault.queries.messages import with_files
from hermarium.vault.queries.sessions import (
    StoredSession,
    conversation_of,
    find_session,
    recent_sessions,
    sessions_named,
)
from hermarium.vault.queries.threads import Place

_HITS, _SNIPPET = 10, 700
_MOST_MESSAGES = 2000
_NO_MESSAGE = "There is no such message. A search gives the ids."
Chain = list[StoredSession]  # A conversation's sessions, first to last.


class Limits(NamedTuple):
    """What a reader may see within the view's bots."""

    session_ids: frozenset[int] | None = None
    only_said: bool = False  # No tool calls and no notices, which nobody in a chat saw.
    until: float | None = None  # For a search.
    links: bool = True


class VaultSource:
    def __init__(self, view: View, main: StoredBot | None, notes: list[str], limits: Limits | None = None) -> None:
        """`main` is the bot that is meant where none is named. `notes` tell of whatever may be missing."""
        self._view, self._main, self.notes, self._limits = view, main, notes, limits or Limits()

    def bots(self) -> dict[str, int]:
        return {bot.id: bot.row_id for bot in all_bots(self._view)}

    def recent(self, limit: int, channel: str | None = None, bot_id: int | None = None) -> list[RemoteConversation]:
        if bot_id is None:
            if self._main is None:
                raise NotFound("Name a conversation by its id.")
            bot_id = self._main.row_id
        if channel:
            found = sessions_on(self._view, bot_id, channel, limit)
        else:
            found = recent_sessions(self._view, bot_id=bot_id, limit=limit)
        continued = {session.parent for session in found if session.relation == "continuation"}
        return [
            self.conversation_of([each]) for each in found if each.id not in continued and self._may_see(each.row_id)
        ]

    def conversation(self, session: str) -> RemoteConversation:
        return self.conversation_of(self._chain(session))

    def conversation_of(self, chain: Chain) -> RemoteConversation:
        last = chain[-1]
        chat = f"{last.chat.id}/{last.chat.thread or ''}" if last.chat else None
        return RemoteConversation(id=last.id, title=last.title, channel=last.channel, chat=chat, last_at=last.last_at)

    def messages(self, session: str, spoken: int) -> list[Carrying]:
        return self.before(self._chain(session), None, spoken)

    def place(self, message: str, conversation: str | None) -> tuple[Chain, Place]:
        """A message that Hermes itself gave has no id here, so it is named by its conversation and its time."""
        if message.startswith(MOMENT_SIGN):
            if not (conversation and message[1:].isdecimal() and len(message) < 19):
                raise BadRequest("Give the `conversation` too, and the rest as the last result had it.")
            latest = self.recent(1, TELEGRAM) if conversation.lower() == TELEGRAM else []
            return self._chain(latest[0].id if latest else conversation), Place(int(message[1:]), "", "", 0)
        for bot_id in dict.fromkeys([*([self._main.row_id] if self._main else []), *self.bots().values()]):
            if place := threads.place_of(self._view, bot_id, message):
                session = sessions_named(self._view, bot_id, [place.session])[place.session]
                if self._may_see(session.row_id):
                    return self._visible(conversation_of(self._view, session)), place
        raise NotFound(_NO_MESSAGE)

    def before(self, chain: Chain, end: Place | None, spoken: int) -> list[Carrying]:
        """Oldest first. It has at least so many messages that are more than a tool call, if there are so many."""
        kept = [*self._conditions(chain), self._view.messages.c.state == "kept"]
        return self._enough(chain, spoken, lambda limit: threads.ids_before(self._view, kept, end, limit))

    def onward(self, chain: Chain, start: Place, spoken: int) -> list[Carrying]:
        """The same from a message on. That one is given even if it was undone."""
        messages = self._view.messages
        kept = [*self._conditions(chain), (messages.c.state == "kept") | (messages.c.uid == start.id)]
        return self._enough(chain, spoken, lambda limit: threads.ids_from(self._view, kept, start, limit))

    def document(self, file_id: str) -> tuple[str, str]:
        """Its name and its text."""
        found = [each for each in documents_with_id(self._view, file_id) if self._may_see(each.session_id)]
        if not found:
            raise NotFound("There is no such document. A search gives the ids.")
        if not (text := found[0].text or "").strip():
            raise NotFound("No text was read from that file. Only text, Markdown, CSV, PDF and Word files are read.")
        return found[0].name, text

    def search(
        self, query: str, masker: Masker, bot: str | None = None, since: date | None = None, until: date | None = None
    ) -> list[str]:
        limits, filters = self._limits, filters_for(self._view, bot=bot, since=since, until=until)
        ends = [each for each in (filters.until, limits.until) if each is not None]
        filters = replace(
            filters, session_ids=limits.session_ids, only_said=limits.only_said, until=min(ends, default=None)
        )
        search = Search(self._view, query, filters, mask=masker.whole, snippet_length=_SNIPPET)
        hits = search.hits(_HITS)
        self.notes += map(masker.whole, notes_on(search, hits, with_causes=limits.links))
        return [self._described(hit, masker) for hit in hits]

    def _described(self, hit: Hit, masker: Masker) -> str:
        speaker = f"{hit.tool or hit.name or hit.sender or hit.kind}{' (undone)' * (hit.state == 'undone')}"
        place = [f"{hit.at:%Y-%m-%d %H:%M}Z", hit.bot, hit.session or "no conversation", hit.title or "untitled"]
        further = [f'around="{hit.message}"'] * bool(hit.message) + [f'document="{hit.file}"'] * bool(hit.file)
        further += [f"{links.base_url(self._view.vault.settings)}{hit.url}"] * self._limits.links
        heading = f"{masker.line(' · '.join(place), 240)}{' · close match' * hit.close}"
        return (
            f"{heading}\n  {masker.line(speaker, 60)}: {masker.line(hit.snippet, 2 * _SNIPPET)}\n  {' '.join(further)}"
        )

    def _conditions(self, chain: Chain) -> threads.Conditions:
        said = [self._view.messages.c.role != "notice"] if self._limits.only_said else []
        return [*threads.of_sessions(self._view, chain), *said]

    def _enough(self, chain: Chain, spoken: int, ids: Callable[[int], list[int]]) -> list[Carrying]:
        limit = spoken * 4
        while True:
            found = with_files(self._view, chain[0].bot_id, ids(limit))
            if len(found) < limit or limit >= _MOST_MESSAGES or sum(bool(each.text) for each, _ in found) >= spoken:
                return [(self._shown(message), [file.name for file in files]) for message, files in found]
            limit *= 4

    def _shown(self, message: Message) -> Message:
        return replace(message, tool_calls=[]) if self._limits.only_said else message

    def _may_see(self, session_id: int | None) -> bool:
        return self._limits.session_ids is None or session_id in self._limits.session_ids

    def _visible(self, chain: Chain) -> Chain:
        return [each for each in chain if self._may_see(each.row_id)]

    def _chain(self, session: str) -> Chain:
        """A cloned profile has its original's ids, so the main bot is asked first."""
        for bot_id in (self._main.row_id if self._main else None, None):
            with suppress(NotFound):
                if chain := self._visible(conversation_of(self._view, find_session(self._view, session, bot_id))):
                    return chain
        raise NotFound("There is no such conversation. hermes_conversations lists the ids.")
