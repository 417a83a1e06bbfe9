"""What `dream` reads: each day of each conversation, and the digests that stand for merged ones."""

from collections.abc import Callable, Iterator
from datetime import date
from functools import partial

from msgspec import Struct

from hermarium import days
from hermarium.history.calendar import sessions_in
from hermarium.tidy.grouping.conversations import Candidate, Profile, unprotected
from hermarium.tidy.transcripts import transcript_of
from hermarium.tidy.undo.archive import Archive
from hermarium.vault import OWNER, Vault, View

_ALL_DAYS = date(1971, 1, 1), date(2100, 1, 1)


class Passage(Struct, kw_only=True):
    key: object  # Stands for the text, which is loaded only when the model is to read it.
    text: Callable[[], str]
    at: float
    chat: str  # Where it was said, as the owner would name it.
    sessions: list[str]


def passages_of(view: View, profile: Profile) -> list[Passage]:
    """Oldest first. A day that is over never changes, so the model reads it once."""
    conversations = {session: each for each in unprotected(view, profile.bot.id) for session in each.ids}
    passages = list(_digests(view.vault, profile, conversations))
    digested_until = {session: each.at for each in passages for session in each.sessions}
    for said in sessions_in(view, profile.bot.row_id, *_ALL_DAYS):
        conversation = conversations.get(said.id)
        if conversation and said.messages and said.last_at > digested_until.get(said.id, 0):
            key, text = (
                (said.id, said.messages, said.last_at),
                partial(_day_of, view.vault, conversation, said.id, said.day),
            )
            passages.append(
                Passage(key=key, text=text, at=said.last_at, chat=_chat_of(conversation), sessions=conversation.ids)
            )
    return sorted(passages, key=lambda each: (each.at, each.sessions))


def _digests(vault: Vault, profile: Profile, conversations: dict[str, Candidate]) -> Iterator[Passage]:
    archive = Archive(vault)
    for change in archive.standing():
        path, sources = archive.digest_path(change), [each.session for each in change.sources]
        if change.bot == profile.bot.key and path.parent != archive.folder and path.exists():
            chat = ", ".join(dict.fromkeys(_chat_of(conversations[each]) for each in sources if each in conversations))
            text, sessions = path.read_text(encoding="utf-8-sig", errors="replace"), [*sources, str(change.merged)]
            yield Passage(key=text, text=partial(str, text), at=change.last_at, chat=chat, sessions=sessions)


def _day_of(vault: Vault, conversation: Candidate, session_id: str, day: date) -> str:
    with vault.read(OWNER) as view:
        transcript = transcript_of(view, conversation, (days.start_of(day, view.zone), days.end_of(day, view.zone)))
    own = [each for each in transcript.said if each.message.session == session_id and not each.message.repeated]
    return f"## {day}, in the chat {_chat_of(conversation)}\n{transcript._replace(said=own).abridged(0)}" if own else ""


def _chat_of(conversation: Candidate) -> str:
    first = conversation.sessions[0]
    return f"{first.chat.name or first.chat.id} ({first.channel})" if first.chat else first.channel
