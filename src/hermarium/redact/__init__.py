"""Masks secrets in whatever is made for another reader. It works on text alone and contacts nobody."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from hermarium.redact import labels
from hermarium.redact.rules import RULES

MASK = "[REDACTED]"

_SECRET_FIELD = re.compile(
    r"(?i)(?:api[_-]?key|access[_-]?key|private[_-]?key|token|secret|passw(?:or)?d|passphrase|senha|_pass|pwd)$"
)


class Secret(NamedTuple):
    start: int
    end: int
    kind: str


def mask(text: str) -> str:
    pieces, done = [], 0
    for start, end, _ in find_secrets(text):
        pieces += [text[done:start], MASK]
        done = end
    return "".join([*pieces, text[done:]]) if pieces else text


def mask_data(value: Any) -> Any:
    """Mask every string in parsed JSON, and the values of fields that are named as secrets."""
    if isinstance(value, dict):
        return {
            key: MASK if isinstance(item, str) and item and _SECRET_FIELD.search(str(key)) else mask_data(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [mask_data(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def find_secrets(text: str) -> list[Secret]:
    """In order. Those that overlap are one, of the kind that its own shape shows."""
    lowered = text.encode("ascii", "replace").lower().decode()  # One byte a character, so that offsets hold.
    found: list[Secret] = []
    for secret in sorted([*_by_shape(text, lowered), *_by_label(text, lowered)], key=lambda each: each.start):
        if found and secret.start < found[-1].end:
            found[-1] = found[-1]._replace(end=max(found[-1].end, secret.end))
        else:
            found.append(secret)
    return found


def _by_shape(text: str, lowered: str) -> Iterator[Secret]:
    for kind, cues, pattern in RULES:
        for cue in cues:
            at = lowered.find(cue)
            while at >= 0:
                found = pattern.match(text, at)
                if found and not (found.lastgroup and labels.is_placeholder(found[found.lastgroup])):
                    yield Secret(*found.span(found.lastgroup or 0), kind)
                at = lowered.find(cue, found.end() if found else at + 1)


def _by_label(text: str, lowered: str) -> Iterator[Secret]:
    for kind, cues in (("password", labels.PASSWORD_CUES), ("token", labels.TOKEN_CUES)):
        for cue in cues:
            searched = lowered if cue.isascii() else text
            at = searched.find(cue)
            while at >= 0:
                spans = list(labels.secrets_after(text, at, password=kind == "password"))
                yield from (Secret(*span, kind) for span in spans)
                at = searched.find(cue, spans[0][1] if len(spans) == 1 else at + 1)
