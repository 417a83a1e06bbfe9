"""Conversations as text for a model, bounded in size."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct

from hermarium.bridge.masking import MOST_TOOLS, Masker
from hermarium.bridge.sources import Carrying, Source
from hermarium.errors import NotFound
from hermarium.harnesses.hermes.serve.rest import TELEGRAM, RemoteConversation
from hermarium.model import COMPACTION, Message, ToolCall

RECENT = 10
MOST_MESSAGES = 100
_BUDGET, _LONGEST_MESSAGE, _LONGEST_NOTICE = 24_000, 8000, 300
MOMENT_SIGN = "@"  # Before a time in microseconds, which stands for a message that has no id.


class Excerpt(Struct, frozen=True):
    """A part of the vault other than a conversation's end. The ids come from earlier results."""

    around: str = ""
    before: str = ""
    after: str = ""
    document: str = ""
    offset: Annotated[int, Meta(ge=0)] = 0

    @property
    def is_given(self) -> bool:
        return bool(self.around or self.before or self.after or self.document or self.offset)


def bounded(last: int) -> int:
    return min(max(last, 1), MOST_MESSAGES)


def indented(text: str) -> str:
    """So that no line of a text can pass as another speaker's."""
    return "\n    ".join(text.splitlines())


def landmarks(source: Source, own: str | None, masker: Masker) -> list[str]:
    threads = source.recent(1, TELEGRAM)
    mine = _existing(source, own)
    return [
        f"Telegram thread: {described(threads[0], masker) if threads else 'none'}",
        f"Your conversation: {described(mine, masker) if mine else 'none yet'}",
    ]


def listing(heading: str, conversations: list[RemoteConversation], masker: Masker) -> list[str]:
    return [f"{heading}:{' none' * (not conversations)}", *(f"- {described(each, masker)}" for each in conversations)]


def described(conversation: RemoteConversation, masker: Masker) -> str:
    parts = [conversation.id, conversation.channel, _moment(conversation.last_at), conversation.title or "untitled"]
    return masker.line(" · ".join(parts), 240)


def transcript(source: Source, name: str | None, own: str | None, last: int, masker: Masker) -> list[str]:
    """Without a name, the agent's own conversation, or else the most recent."""
    last, heading = bounded(last), "Conversation"
    if name and name.lower() != TELEGRAM:
        conversation = source.conversation(name)
    elif not name and (mine := _existing(source, own)):
        conversation, heading = mine, "Your conversation"
    elif found := source.recent(1, name and TELEGRAM):
        conversation, heading = found[0], "Telegram thread" if name else "You have no conversation yet. The latest is"
    else:
        raise NotFound(f"This bot has no {'Telegram thread' if name else 'conversation'} yet.")
    blocks, first = _newest_first(source.messages(conversation.id, last + 1), last, masker)
    key = first and (first.id or f"{MOMENT_SIGN}{round(first.at * 1e6)}")
    earlier = f' [Earlier: conversation="{conversation.id}" before="{key}"]' if key else ""
    return [f"{heading}: {described(conversation, masker)}{earlier}", *(blocks[::-1] or ["It has no messages."])]


def _newest_first(messages: list[Carrying], last: int, masker: Masker) -> tuple[list[str], Message | None]:
    """The blocks and, unless they are known to be all, the oldest message in them."""
    blocks, calls, room = list[str](), list[ToolCall](), _BUDGET
    oldest = summary = None
    for message, files in reversed(messages):
        if len(blocks) == last:
            return blocks, summary or oldest
        calls[:0] = message.tool_calls
        if not (message.text or files):
            continue
        block = "\n".join([said(message, files, masker), *tool_lines(calls, masker)])
        calls = []
        if (room := room - len(block)) < 0 and blocks:
            return [*blocks, "[Earlier messages are left out, for size.]"], summary or oldest
        blocks.append(block)
        oldest = message
        if (
            message.kind == COMPACTION and not message.id
        ):  # Hermes no longer has what it summarised, but the vault does.
            summary = summary or message
    return blocks + tool_lines(calls, masker)[::-1], summary


def said(message: Message, files: list[str], masker: Masker, longest: int | None = _LONGEST_MESSAGE) -> str:
    if message.kind == COMPACTION:  # A summary may repeat what Hermes had recalled.
        return "[Hermes summarised the turns before this. A search finds them.]"
    speaker = {"human": masker.line(message.sender or "user", 60), "bot": "hermes", "notice": "notice"}[message.role]
    if longest is None:
        text = masker.whole(message.text)
    else:
        text = masker.text(message.text, _LONGEST_NOTICE if message.role == "notice" else longest)
    cut = f' [All of it: around="{message.id}"]' if message.id and text.endswith(" more characters]") else ""
    carried = f" [files: {masker.line(', '.join(files))}]" if files else ""
    undone = " (undone)" * (message.state == "undone")
    return indented(f"[{_moment(message.at)}] {speaker}{undone}: {text}{cut}{carried}")


def tool_lines(calls: list[ToolCall], masker: Masker) -> list[str]:
    skipped = [f"  [{len(calls) - MOST_TOOLS} earlier tools]"] if len(calls) > MOST_TOOLS else []
    return [*skipped, *(f"  tool {run.line()}" for run in masker.tools(calls))]


def _existing(source: Source, session: str | None) -> RemoteConversation | None:
    with suppress(NotFound):
        return source.conversation(session) if session else None
    return None


def _moment(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M}Z"
