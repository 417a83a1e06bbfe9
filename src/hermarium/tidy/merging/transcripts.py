"""All that was said in a conversation, as plain turns."""

from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from typing import NamedTuple

from hermarium.codec import plain
from hermarium.harnesses.hermes.writeback.merging import MergedTurn
from hermarium.model import File, Message
from hermarium.redact import mask
from hermarium.tidy.grouping.conversations import Candidate
from hermarium.vault import View
from hermarium.vault.queries.messages import said_in

NO_REPLY = "[No reply was recorded.]"


class Transcript(NamedTuple):
    source: str  # One line that says whose it is.
    turns: list[MergedTurn]  # A person's first, then by turns, and the assistant's last.
    prose: str  # Without the tools' input and output.

    def __str__(self) -> str:
        return "\n\n".join([f"## {self.source}", *(f"**{turn.role.title()}:** {turn.text}" for turn in self.turns)])


def transcript_of(view: View, conversation: Candidate) -> Transcript:
    """Turns that were undone stay out, as do notices such as a compaction's summary of turns that are all here."""
    every = (each for session in conversation.sessions for each in said_in(view, session))
    said = [(message, files) for message, files in every if message.role != "notice" and message.state == "kept"]
    # What another harness holds has not been before Hermes' model yet.
    guard = plain if conversation.in_hermes else lambda text: plain(mask(text))
    turns = [
        MergedTurn("user" if each.role == "human" else "assistant", guard("\n\n".join(_pieces(each, files))))
        for each, files in said
    ]
    prose = "\n".join(each.text for each, _ in said)
    return Transcript(plain(_source(conversation, view.zone)), _alternating(turns), plain(prose))


def _pieces(message: Message, files: Iterable[File]) -> Iterator[str]:
    if message.reply_to:
        yield f"[In reply to: {message.reply_to}]"
    if message.text:
        yield f"{message.sender}: {message.text}" if message.sender else message.text
    for file in files:
        yield f"[File: {file.name}]"
    for call in message.tool_calls:
        yield f"[Earlier call of the tool {call.name}: {call.arguments}]\n{call.result or '[No result was recorded.]'}"


def _alternating(turns: Iterable[MergedTurn]) -> list[MergedTurn]:
    """Hermes would glue an unanswered turn to the next prompt, and so have it carried out."""
    runs: list[tuple[MergedTurn, list[str]]] = []
    for turn in turns:
        if turn.text.strip():
            if not runs or runs[-1][0].role != turn.role:
                runs.append((turn, []))
            runs[-1][1].append(turn.text)
    joined = [MergedTurn(first.role, "\n\n".join(texts)) for first, texts in runs]
    opening = [] if joined and joined[0].role == "user" else [MergedTurn("user", "[Nothing was asked.]")]
    return [
        *opening,
        *joined,
        *([] if joined and joined[-1].role == "assistant" else [MergedTurn("assistant", NO_REPLY)]),
    ]


def _source(conversation: Candidate, zone: tzinfo) -> str:
    first = conversation.sessions[0]
    facts = [
        conversation.bot.harness,
        first.channel,
        f"{datetime.fromtimestamp(first.started_at, zone):%Y-%m-%d %H:%M}",
    ]
    return f"{' + '.join(conversation.ids)} ({', '.join(filter(None, [*facts, first.cwd]))})"
