"""Where one row stands in the context that it may have been copied from."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import islice

from msgspec import Struct

from hermarium.codec import checksum
from hermarium.model import LinkKind

_CALLS = 0xFFFF
_LINE_END, _MOST_LINES = re.compile("\n+"), 400
_BOTS, _USERS = ("bot", "call"), ("human", "notice")
DROPPABLE = ("call", "notice", "summary")  # A copy may leave these out.


class Item(Struct, gc=False):
    """A message as one row holds it."""

    message: str
    kind: LinkKind
    signature: int
    at: float
    text: str = ""  # Only of new rows that may be two rows joined.
    doubtful: bool = False  # It may not have been in the context: it was undone, or came later.
    gone: bool = False
    fresh: bool = False  # The first live row after compacted ones.
    uid: str | None = None  # These three are exact evidence, where the harness gives any.
    absorbed: Sequence[str] = ()
    identity: str | None = None


def signature(from_bot: bool, text: str, calls: str = "") -> int:
    """Its last bits stand for the ids of its tool calls, which tell one "Let me look." from another."""
    words = without_calls(checksum(("b" if from_bot else "u") + text.strip()))
    return words | (checksum(calls) & _CALLS) if calls else words


def without_calls(mark: int) -> int:
    return mark & ~_CALLS


# The desktop app's branch drops tool calls, so a reply that had nothing else is copied as an empty row.
EMPTY_REPLY = signature(True, "")


def match_next(context: Sequence[Item], place: int, item: Item, swift: bool) -> tuple[int, int] | None:
    """The span of the context that the item repeats, passing over only what a copy may leave out."""
    fallback = None
    for index in range(place, len(context)):
        candidate = context[index]
        if width := width_at(context, index, item):
            if not candidate.doubtful or candidate.at == item.at:
                return index, index + width
            if swift:
                fallback = fallback or (index, index + width)
        if not candidate.doubtful and candidate.kind not in DROPPABLE:
            break
    return fallback


def match_later(context: Sequence[Item], place: int, item: Item, swift: bool) -> tuple[int, int] | None:
    for index in range(place, len(context)):
        if (swift or context[index].at == item.at) and (width := width_at(context, index, item)):
            return index, index + width
    return None


def match_out_of_order(context: Sequence[Item], start: int, item: Item, swift: bool) -> tuple[int, int] | None:
    """A notice may stand anywhere. And when a compaction's tail has no prompt, Hermes puts the last one in among it."""
    places: Iterable[int] = reversed(range(len(context)))
    if item.kind != "notice":
        prompts = (index for index in places if context[index].kind == "human" and not context[index].doubtful)
        places = (index for index in islice(prompts, 1) if index < start)
    alike = (index for index in places if context[index].signature == item.signature)
    return next(((index, index + 1) for index in alike if swift or context[index].at == item.at), None)


def width_at(context: Sequence[Item], place: int, item: Item) -> int:
    """How many items of the context this one repeats. A copy may drop tool calls, and join one side's neighbours."""
    first = context[place]
    if item.signature in (first.signature, without_calls(first.signature)):
        return 1
    if item.signature == EMPTY_REPLY:
        return int(first.kind == "call")
    side = _BOTS if item.kind == "bot" else _USERS
    if not item.text or place + 1 >= len(context) or first.kind not in side or context[place + 1].kind not in side:
        return 0
    start, index = 0, place
    while start < len(item.text):
        if index == len(context):
            return 0
        if context[index].kind != "call":
            start = _piece_ends(item.text, start, side is _BOTS).get(without_calls(context[index].signature), 0)
        if not start:
            return 0
        index += 1
    return index - place


@lru_cache(maxsize=16)
def _piece_ends(text: str, start: int, from_bot: bool) -> dict[int, int]:
    """By its signature, where each run of lines from `start` ends."""
    ends = [line.end() for line in islice(_LINE_END.finditer(text, start), _MOST_LINES)]
    return {signature(from_bot, text[start:end]): end for end in [*ends, len(text)]}
