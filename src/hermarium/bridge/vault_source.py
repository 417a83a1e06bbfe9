"""Conversations and search from the vault. It loads the database layer, so it is imported only when needed."""

from contextlib import suppress

from hermarium.bridge.masking import Masker
from hermarium.bridge.sources import Carrying
from hermarium.errors import NotFound
from hermarium.harnesses.hermes.serve.rest import RemoteConversation
from hermarium.history import links
from hermarium.search.hits import search
from hermarium.vault import View
from hermarium.vault.queries.bots import StoredBot, all_bots
from hermarium.vault.queries.latest import sessions_on
from hermarium.vault.queries.messages import last_said_in
from hermarium.vault.queries.sessions import StoredSession, conversation_of, find_session, recent_sessions

_HITS = 10
_MOST_MESSAGES = 2000


class VaultSource:
    def __init__(self, view: View, main: StoredBot | None, notes: list[str]) -> None:
        """`main` is the bot that is meant where none is named. `notes` tell of whatever may be missing."""
        self._view, self._main, self.notes = view, main, notes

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
        return [_conversation(session) for session in found if session.id not in continued]

    def conversation(self, session: str) -> RemoteConversation:
        return _conversation(self._chain(session)[-1])

    def messages(self, session: str, spoken: int) -> list[Carrying]:
        chain, limit = self._chain(session), spoken * 4
        while True:
            found = last_said_in(self._view, chain, limit)
            if len(found) < limit or limit >= _MOST_MESSAGES or sum(bool(each.text) for each, _ in found) >= spoken:
                return [(message, [file.name for file in files]) for message, files in found]
            limit *= 4

    def search(self, query: str, masker: Masker) -> list[str]:
        """A hit that lay only in a secret or in recalled memory has no marks left, and is not shown."""
        base, found = links.base_url(self._view.vault.settings), []
        for hit in search(self._view, query, limit=_HITS, mask=masker.whole):
            speaker = f"{hit.tool or hit.kind}{' (undone)' * (hit.state == 'undone')}"
            place = f"{hit.bot} · {hit.session or 'no conversation'} · {hit.title or 'untitled'}"
            if hit.marks:
                heading = masker.line(f"{hit.at:%Y-%m-%d %H:%M}Z · {place}", 240)
                found.append(f"{heading}\n  {masker.line(f'{speaker}: {hit.snippet}', 400)}\n  {base}{hit.url}")
        return found

    def _chain(self, session: str) -> list[StoredSession]:
        """A cloned profile has its original's ids, so the main bot is asked first."""
        for bot_id in (self._main.row_id if self._main else None, None):
            with suppress(NotFound):
                return conversation_of(self._view, find_session(self._view, session, bot_id))
        raise NotFound("There is no such conversation. hermes_conversations lists the ids.")


def _conversation(session: StoredSession) -> RemoteConversation:
    chat = f"{session.chat.id}/{session.chat.thread or ''}" if session.chat else None
    return RemoteConversation(
        id=session.id, title=session.title, channel=session.channel, chat=chat, last_at=session.last_at
    )
