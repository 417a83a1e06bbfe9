"""Cuts records into searchable chunks.

A chunk's id is also its rank: its tier, then its day, then a counter. So the index gives the best hits first
without scoring any, and a common word costs no more than a rare one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hermarium.days import DAY
from hermarium.model import Message, ToolCall

LENGTH = 12_000  # PostgreSQL numbers at most 16,383 words of a text, and a CJK character is a word.
_OVERLAP = 300  # So that a phrase across a cut is still found.
COUNTER_BITS = 26
_DAY_BITS = 17
TOOL_TIER, NOTICE_TIER, SAID_TIER, NAME_TIER = range(4)
_TIERS = {"tool": TOOL_TIER, "notice": NOTICE_TIER, "title": NAME_TIER, "file": NAME_TIER}

_BASE64 = re.compile(r"[A-Za-z0-9+/]{1000,}")
_ESCAPE = re.compile(r"\\(?:u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|u([0-9a-f]{4})|[nrt\\])", re.IGNORECASE)


class Chunk(NamedTuple):
    kind: str  # title, file, tool, or a message's role.
    tool_call: int | None
    start: int
    text: str


def rank_of(kind: str, at: float) -> int:
    """The id of a chunk, less its counter."""
    day = min(max(int(at // DAY), 0), (1 << _DAY_BITS) - 1)
    return (_TIERS.get(kind, SAID_TIER) << _DAY_BITS | day) << COUNTER_BITS


def first_of_tier(tier: int) -> int:
    return tier << _DAY_BITS + COUNTER_BITS


def chunks_of(message: Message) -> Iterator[Chunk]:
    if message.repeated:
        return
    if message.text:
        yield from _cut(message.role, None, message.text)
    for ordinal, call in enumerate(message.tool_calls):
        yield from _cut("tool", ordinal, tool_text(call))


def tool_text(call: ToolCall) -> str:
    """Arguments and results are mostly JSON, whose escapes would glue an "n" to the first word of each line."""
    text = f"{call.name} {call.arguments}\n{call.result or ''}"
    if "\\u" in text or "\\\\" in text:
        return _ESCAPE.sub(_unescaped, text)
    return text.replace("\\n", "\n").replace("\\t", "\t")


def _unescaped(escape: re.Match[str]) -> str:
    high, low, point = escape.groups()
    if high:
        return bytes.fromhex(high + low).decode("utf-16-be")
    return chr(int(point, 16)) if point else {"n": "\n", "t": "\t", "r": "\r", "\\": "\\"}.get(escape[0][1], escape[0])


def _cut(kind: str, tool_call: int | None, text: str) -> list[Chunk]:
    if len(text) <= LENGTH:
        return [Chunk(kind, tool_call, 0, text)]
    text = _BASE64.sub(lambda run: " " * len(run[0]), text)
    pieces, start = [], 0
    while True:
        end = _word_edge(text, start + LENGTH)
        if not text[start:end].isspace():
            pieces.append(Chunk(kind, tool_call, start, text[start:end]))
        if end >= len(text):
            return pieces
        start = _word_edge(text, end - _OVERLAP)


def _word_edge(text: str, near: int) -> int:
    if near >= len(text):
        return near
    return next((at for at in range(near, near - _OVERLAP, -1) if not text[at].isalnum()), near)
