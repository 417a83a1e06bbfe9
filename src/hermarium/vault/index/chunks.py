"""Cuts records into searchable chunks.

A chunk's id is its tier, then its day, then a counter. So the index can give the newest chunks of each tier that
hold a word and stop there, and a common word costs little more than a rare one.
"""

import re

from msgspec import Struct

from hermarium.codec import loads
from hermarium.days import DAY
from hermarium.model import CONTEXT, Message, ToolCall

LENGTH = 12_000  # PostgreSQL numbers at most 16,383 words of a text, and a CJK character is a word.
_OVERLAP = 300  # So that a phrase across a cut is still found.
COUNTER_BITS = 26
_DAY_BITS = 17
# CRON_TIER has what was said in cron runs. The last two have extra texts, and only the owner sees the very last.
TOOL_TIER, NOTICE_TIER, SAID_TIER, NAME_TIER, CRON_TIER, EXTRA_TIER, OWNER_TIER = TIERS = range(7)
TIER_BITS = _DAY_BITS + COUNTER_BITS
_TIERS = {"tool": TOOL_TIER, "notice": NOTICE_TIER, "title": NAME_TIER, "file": NAME_TIER}
DIGEST_OPENING = "[A digest of "  # Tidy's digest is new text, unlike the rest of what it writes.

_BASE64 = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000,}")
_ESCAPES = re.compile(r'(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+')
_LONGEST_NAME = 200


class Chunk(Struct, gc=False):
    kind: str  # title, file, tool, digest, a message's role, or an extra text's kind.
    tool_call: int | None
    start: int
    text: str
    sender: str | None = None


def rank_of(kind: str, at: float) -> int:
    """The id of a chunk, less its counter."""
    day = min(max(int(at // DAY), 0), (1 << _DAY_BITS) - 1)
    return (_TIERS.get(kind, SAID_TIER) << _DAY_BITS | day) << COUNTER_BITS


def first_of_tier(tier: int) -> int:
    return tier << TIER_BITS


def tier_of(chunk_id: int) -> int:
    return chunk_id >> TIER_BITS


def day_of(chunk_id: int) -> int:
    return chunk_id >> COUNTER_BITS & (1 << _DAY_BITS) - 1


def in_tier(rank: int, tier: int) -> int:
    return first_of_tier(tier) | rank & (1 << TIER_BITS) - 1


def chunks_of(message: Message) -> list[Chunk]:
    if message.repeated:
        return cut("digest", None, message.text) if message.text.startswith(DIGEST_OPENING) else []
    chunks = []
    if message.text and message.kind != CONTEXT:
        chunks = cut(message.role, None, message.text, message.sender and message.sender[:_LONGEST_NAME])
    for ordinal, call in enumerate(message.tool_calls):
        chunks += cut("tool", ordinal, tool_text(call))
    return chunks


def tool_text(call: ToolCall) -> str:
    return f"{call.name}\n{_readable(call.arguments)}\n{_readable(call.result or '')}"


def _readable(text: str) -> str:
    """Arguments and results are mostly JSON, whose escapes would glue an "n" to the first word of each line."""
    if not text.startswith(("{", "[")):
        return _unescaped(text) if "\\u" in text and '{"' in text else text
    try:
        return _flattened(loads(text))
    except ValueError, RecursionError:  # Cut short, or followed by text.
        return _unescaped(text)


def _unescaped(text: str) -> str:
    return _ESCAPES.sub(lambda run: loads(f'"{run[0]}"'), text)


def _flattened(value: object) -> str:
    if isinstance(value, dict):
        return "\n".join([f"{key}: {item if type(item) is str else _flattened(item)}" for key, item in value.items()])
    if isinstance(value, list):
        return "\n".join(map(_flattened, value))
    return "" if value is None else str(value)


def cut(kind: str, tool_call: int | None, text: str, sender: str | None = None) -> list[Chunk]:
    # Looking for a long stretch with no space is far quicker than the pattern.
    if len(text) > 2000 and any(text.find(" ", at, at + 500) < 0 for at in range(0, len(text) - 500, 500)):
        text = _BASE64.sub(lambda run: " " * len(run[0]), text)
    if len(text) <= LENGTH:
        return [Chunk(kind, tool_call, 0, text, sender)]
    pieces, start = [], 0
    while True:
        end = _word_edge(text, start + LENGTH)
        if not text[start:end].isspace():
            pieces.append(Chunk(kind, tool_call, start, text[start:end], sender))
        if end >= len(text):
            return pieces
        start = _word_edge(text, end - _OVERLAP)


def _word_edge(text: str, near: int) -> int:
    if near >= len(text):
        return near
    return next((at for at in range(near, near - _OVERLAP, -1) if not text[at].isalnum()), near)
