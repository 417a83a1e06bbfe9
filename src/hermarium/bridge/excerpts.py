"""The parts of the vault that a search points to: the messages around a hit, a page of them, or a document."""

from collections.abc import Callable

from hermarium.bridge import reading
from hermarium.bridge.masking import Masker
from hermarium.bridge.reading import Excerpt
from hermarium.bridge.sources import Carrying
from hermarium.bridge.vault_source import VaultSource
from hermarium.errors import BadRequest
from hermarium.vault.index.chunks import tool_text

_A_PART = 16_000  # Characters of a document or of one long message.
_BUDGET = 24_000


def excerpt(source: VaultSource, wanted: Excerpt, conversation: str | None, last: int, masker: Masker) -> list[str]:
    last = reading.bounded(last)
    if wanted.document:
        name, text = source.document(wanted.document)
        return [f"Document: {masker.line(name)}", *_part(masker.whole(text), wanted.offset)]
    if sum(map(bool, (wanted.around, wanted.before, wanted.after))) != 1:
        raise BadRequest(
            "Give one of `around`, `before`, `after` and `document`. `offset` needs `around` or `document`."
        )
    chain, place = source.place(wanted.around or wanted.before or wanted.after, conversation)
    count = (last - 1) // 2 if wanted.around else last
    earlier = [] if wanted.after else source.before(chain, place, count + 1)
    onward = [] if wanted.before else source.onward(chain, place, count + 2)
    own = onward.pop(0) if onward and onward[0][0].id == place.id else None
    middle = _in_full(own, wanted.offset, masker) if own and wanted.around else []
    if wanted.offset:
        return middle
    room = (_BUDGET - sum(map(len, middle))) // (2 if wanted.around else 1)
    before = _as_many_as_fit(earlier[::-1], count, room, masker, lambda key: f'[Earlier: before="{key}"]', place.id)
    after = _as_many_as_fit(onward, count, room, masker, lambda key: f'[Later: after="{key}"]', place.id)
    heading = f"Conversation: {reading.described(source.conversation_of(chain), masker)}"
    return [heading, *([*before[::-1], *middle, *after] or ["There are no more messages."])]


def _as_many_as_fit(
    said: list[Carrying], count: int, room: int, masker: Masker, sign: Callable[[str], str], start: str
) -> list[str]:
    """From the nearest outwards. A sign says how to go on, if any are left."""
    blocks = list[str]()
    for message, files in said:
        spoken = [reading.said(message, files, masker)] if message.text or files else []
        block = "\n".join([*spoken, *reading.tool_lines(message.tool_calls, masker)])
        if count <= 0 or ((room := room - len(block)) < 0 and blocks):
            return [*blocks, sign(start)]
        blocks += [block] if block else []
        count, start = count - bool(spoken), message.id
    return blocks


def _in_full(said: Carrying, offset: int, masker: Masker) -> list[str]:
    """The hit may lie anywhere in it, so its tools' output is given too."""
    message, files = said
    parts = [reading.said(message, files, masker, longest=None)] if message.text or files else []
    parts += [reading.indented(f"  tool {masker.whole(tool_text(call))}") for call in message.tool_calls]
    first, *rest = _part("\n".join(parts), offset, indent=False)
    return [f"> {first}", *rest]


def _part(text: str, offset: int, *, indent: bool = True) -> list[str]:
    part, end = text[offset : offset + _A_PART], offset + _A_PART
    sign = [f"[{len(text) - end:,} more characters: offset={end}]"] if end < len(text) else []
    return [(reading.indented(f"    {part}") if indent else part) if part else "There is no more text.", *sign]
