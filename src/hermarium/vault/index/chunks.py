"""Cuts records into searchable chunks.

A chunk's id is also its rank: its tier, then its day, then a counter. So the index gives the best hits first
without scoring any, and a common word costs no more than a rare one.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hermarium.codec import loads
from hermarium.days import DAY
from hermarium.model import CONTEXT, Message, ToolCall

LENGTH = 12_000  # PostgreSQL numbers at most 16,383 words of a text, and a CJK character is a word.
_OVERLAP = 300  # So that a phrase across a cut is still found.
COUNTER_BITS = 26
_DAY_BITS = 17
TOOL_TIER, NOTICE_TIER, SAID_TIER, NAME_TIER = range(4)
_TIERS = {"tool": TOOL_TIER, "notice": NOTICE_TIER, "title": NAME_TIER, "file": NAME_TIER}

_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000,}")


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
    if message.text and message.kind != CONTEXT:
        yield from _cut(message.role, None, message.text)
    for ordinal, call in enumerate(message.tool_calls):
        yield from _cut("tool", ordinal, tool_text(call))


def tool_text(call: ToolCall) -> str:
    return f"{call.name}\n{_readable(call.arguments)}\n{_readable(call.result or '')}"


def _readable(text: str) -> str:
    """Arguments and results are mostly JSON, whose escapes would glue an "n" to the first word of each line."""
    if not text.startswith(("{", "[")):
        return text
    try:
        return _flattened(loads(text))
    except (ValueError, RecursionError):  # Cut short, most likely.
        return text.replace("\\n", "\n")


def _flattened(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join([f"{key}: {item if type(item) is str else _flattened(item)}" for key, item in value.items()])
    if isinstance(value, list):
        return "\n".join(map(_flattened, value))
    return "" if value is None else str(value)


def _cut(kind: str, tool_call: int | None, text: str) -> list[Chunk]:
    # Looking for a long stretch with no space is far quicker than the pattern.
    if len(text) > 2000 and any(text.find(" ", at, at + 500) < 0 for at in range(0, len(text) - 500, 500)):
        text = _BASE64.sub(lambda run: " " * len(run[0]), text)
    if len(text) <= LENGTH:
        return [Chunk(kind, tool_call, 0, text)]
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
