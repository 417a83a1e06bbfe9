"""A change as a few lines, with the words that differ marked."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from hermarium.harnesses.hermes.memory_files import entries_in, has_entries
from hermarium.watch.memory.replay import Change

_WORDS = re.compile(r"[^\W\u2e80-\ud7ff]+|.", re.DOTALL)  # Scripts without spaces are compared by character.
_ALIKE = 0.5
_LONGEST_COMPARED = 3000


class Line(NamedTuple):
    kind: Literal["removed", "added"]
    pieces: list[tuple[str, bool]]  # Each with whether it is what changed within the line.


def diff_of(change: Change) -> list[Line]:
    before, after = (
        entries_in(text) if has_entries(change.file) else [line for line in (text or "").splitlines() if line.strip()]
        for text in (change.before, change.after)
    )
    lines = []
    for action, *ends in SequenceMatcher(None, before, after, autojunk=False).get_opcodes():
        removed, added = before[ends[0] : ends[1]], after[ends[2] : ends[3]]
        if action == "replace" and len(removed) == len(added):
            lines += [line for pair in zip(removed, added, strict=True) for line in _compared(*pair)]
        elif action != "equal":
            lines += [Line("removed", [(text, False)]) for text in removed]
            lines += [Line("added", [(text, False)]) for text in added]
    return lines


def _compared(old: str, new: str) -> Iterator[Line]:
    before, after = _WORDS.findall(old), _WORDS.findall(new)
    matcher = SequenceMatcher(None, before, after, autojunk=False)
    alike = len(old) + len(new) < _LONGEST_COMPARED and matcher.ratio() >= _ALIKE
    steps = matcher.get_opcodes() if alike else [("equal", 0, len(before), 0, len(after))]
    yield Line("removed", [("".join(before[start:end]), action != "equal") for action, start, end, _, _ in steps])
    yield Line("added", [("".join(after[start:end]), action != "equal") for action, _, _, start, end in steps])
