"""Separates what a person typed from what Claude Code wrote in their name."""

import re
from collections.abc import Sequence

from hermarium.harnesses.records import COMMAND, joined, notice
from hermarium.model import CONTEXT, Message

_TAGS = (
    r"system-reminder|ide_\w+|local-command-\w+|bash-std(?:out|err)|task-notification|bash-notification"
    r"|user-prompt-submit-hook|session-start-hook|user-memory-input|teammate-message"
)
_TRAILER = r"(?<=notification>)\s*(?:Full transcript available at|Read the output file to retrieve the result):[^\n]*"
_INJECTED = re.compile(rf"\s*<({_TAGS})(?: [^>]*)?>.*?(?:</\1>(?:{_TRAILER})?\s*|\Z)", re.DOTALL)
_COMMAND = re.compile(r"<(command-name|command-args|bash-input)>(.*?)</\1>", re.DOTALL)
_COMMAND_STARTS = ("<command-name>", "<command-message>", "<bash-input>")
_REMINDER = "<system-reminder>"


def said_by_user(pieces: Sequence[str], at: float, *, typed: bool) -> list[Message]:
    """`pieces` are a record's blocks. One that is empty stands for an image."""
    injected, commands, words = [], [], []
    for piece in pieces:
        while wrapped := _INJECTED.match(piece):
            injected.append(wrapped[0].strip())
            piece = piece[wrapped.end() :]
        if piece.lstrip().startswith(_COMMAND_STARTS):
            commands.append(_command(piece))
        elif not typed or piece.startswith("[Request interrupted"):
            injected.append(piece)
        elif piece.rstrip().endswith("</system-reminder>") and _REMINDER in piece:
            own, _, reminder = piece.partition(_REMINDER)
            words.append(own.rstrip())
            injected.append(_REMINDER + reminder)
        else:
            words.append(piece)
    said = [notice(kind, joined(texts), at) for kind, texts in ((CONTEXT, injected), (COMMAND, commands)) if texts]
    if any(words) or (typed and "" in pieces):
        said.append(Message(role="human", text=joined(words), at=at))
    return said


def _command(text: str) -> str:
    parts = dict(_COMMAND.findall(text))
    if "bash-input" in parts:
        return f"!{parts['bash-input']}"
    return f"{parts.get('command-name', '')} {parts.get('command-args', '')}".strip() or text
