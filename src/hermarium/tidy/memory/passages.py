"""What `dream` reads: each day of each conversation, and the digests that stand for merged ones."""

from collections.abc import Iterator
from itertools import groupby

from msgspec import Struct

from hermarium import days
from hermarium.tidy.grouping.conversations import Candidate, Profile, unprotected
from hermarium.tidy.naming import has_words
from hermarium.tidy.transcripts import transcript_of
from hermarium.tidy.undo.archive import Archive
from hermarium.vault import View


class Passage(Struct, kw_only=True):
    text: str
    at: float
    chat: str  # Where it was said, as the owner would name it.
    sessions: list[str]


def passages_of(view: View, profile: Profile) -> list[Passage]:
    """Oldest first. A day that is over never changes, so the model reads it once."""
    found = unprotected(view, profile.bot.id)
    chats = {session: _chat_of(each) for each in found for session in each.ids}
    archive, passages, digested_until = Archive(view.vault), list[Passage](), dict[str, float]()
    for change in archive.standing():
        path, sources = archive.digest_path(change), [each.session for each in change.sources]
        if change.bot == profile.bot.key and path.parent != archive.folder and path.exists():
            chat = ", ".join(dict.fromkeys(chats[each] for each in sources if each in chats))
            text = path.read_text(encoding="utf-8-sig", errors="replace")
            passages.append(Passage(text=text, at=change.last_at, chat=chat, sessions=[*sources, str(change.merged)]))
            digested_until |= dict.fromkeys(sources, change.last_at)
    for each in found:
        if each.bot == profile.bot:
            passages += _days_of(view, each, digested_until.get(each.id, 0))
    return sorted(passages, key=lambda each: (each.at, each.sessions))


def _days_of(view: View, conversation: Candidate, after: float) -> Iterator[Passage]:
    transcript = transcript_of(view, conversation)
    own = [each for each in transcript.said if not each.message.repeated and each.message.at > after]
    for day, same_day in groupby(own, lambda each: days.day_of(each.message.at, view.zone)):
        part = transcript._replace(said=list(same_day))
        if has_words(part.prose()):
            text, at = f"## {day}, in the chat {_chat_of(conversation)}\n{part.abridged(0)}", part.said[-1].message.at
            yield Passage(text=text, at=at, chat=_chat_of(conversation), sessions=conversation.ids)


def _chat_of(conversation: Candidate) -> str:
    first = conversation.sessions[0]
    return f"{first.chat.name or first.chat.id} ({first.channel})" if first.chat else first.channel
