"""All that was said in a conversation, as plain turns."""

from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from itertools import chain
from typing import NamedTuple

from hermarium.codec import plain
from hermarium.harnesses.hermes.writeback.merging import MergedTurn
from hermarium.model import File, Message
from hermarium.redact import mask
from hermarium.tidy.grouping.conversations import Candidate
from hermarium.vault import View
from hermarium.vault.queries import records, threads
from hermarium.vault.queries.messages import MessageWithFiles, with_files

_ARGUMENTS_LENGTH = 200
NO_REPLY = "[No reply was recorded.]"


class Transcript(NamedTuple):
    source: str  # One line that says whose it is.
    said: list[MessageWithFiles]
    foreign: bool  # It has not been before Hermes' model yet, so its secrets must not get there.

    def turns(self) -> list[MergedTurn]:
        """In full: a person's first, then by turns, and the assistant's last."""
        texts = (plain("\n\n".join(_pieces(each, files))) for each, files in self.said)
        roles = (each.role for each, _ in self.said)
        return _alternating(
            MergedTurn("user" if role == "human" else "assistant", mask(text) if self.foreign else text)
            for role, text in zip(roles, texts, strict=True)
        )

    def abridged(self, result_length: int) -> str:
        """For a model to read: all that was said, and each tool call on one line."""
        lines = []
        for message, files in self.said:
            if words := " ".join(_words(message, files)):
                lines.append(f"{'Person' if message.role == 'human' else 'Assistant'}: {words}")
            for call in message.tool_calls:
                arguments, result = _line(call.arguments, _ARGUMENTS_LENGTH), _line(call.result or "", result_length)
                lines.append(f"[Tool {call.name} {arguments}{' failed' * call.failed}{' -> ' * bool(result)}{result}]")
        return plain("\n".join(lines))

    def prose(self) -> str:
        """Without the tools' input and output."""
        return plain("\n".join(each.text for each, _ in self.said))

    def __str__(self) -> str:
        return "\n\n".join([f"## {self.source}", *(f"**{turn.role.title()}:** {turn.text}" for turn in self.turns())])


def transcript_of(view: View, conversation: Candidate, period: tuple[float, float] | None = None) -> Transcript:
    """Turns that were undone stay out, as do notices such as a compaction's summary of turns that are all here."""
    within = threads.in_period(view, *period) if period else ()
    ids = (records.message_ids(view, *threads.of_sessions(view, [each]), *within) for each in conversation.sessions)
    every = with_files(view, conversation.bot.row_id, list(chain.from_iterable(ids)))
    said = [each for each in every if each.message.role != "notice" and each.message.state == "kept"]
    return Transcript(plain(_source(conversation, view.zone)), said, not conversation.in_hermes)


def shortened(text: str, length: int) -> str:
    """Both ends of a text, since a request's point often follows its preamble."""
    if len(text) <= length:
        return text
    return f"{text[: length * 2 // 3]}\n[... {len(text) - length} characters left out ...]\n{text[-length // 3 :]}"


def _line(text: str, length: int) -> str:
    """Masked first, or the cut could halve a secret."""
    return " ".join(shortened(mask(text), length).split()) if length else ""


def _words(message: Message, files: Iterable[File]) -> Iterator[str]:
    if message.reply_to:
        yield f"[In reply to: {message.reply_to}]"
    if message.text:
        yield f"{message.sender}: {message.text}" if message.sender else message.text
    for file in files:
        yield f"[File: {file.name}]"


def _pieces(message: Message, files: Iterable[File]) -> Iterator[str]:
    yield from _words(message, files)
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
