"""Knows forgotten text again where it is repeated, without holding any of it."""

import re
from collections.abc import Iterable
from typing import Any

from hermarium.codec import checksum, dumps, loads, stable_id

FORGOTTEN = "[forgotten]"
_OPENING = 64  # A copy may be cut short, so a text is known by this many characters.
_DISTINCTIVE = 24  # A shorter text may be anybody's words: it counts only in its own sessions, and only at an end.
_WORD_START = re.compile(r"(?<!\w)\w|[^\w\s]")
_ENCODED_FILE = re.compile(r"[A-Za-z0-9+/]{400,}={0,2}")
_FILES = "files"


def marks_of(texts: Iterable[str], sessions: Iterable[str], *, with_files: bool) -> set[str]:
    """The targets of `words` tombstones: where each text counts, its length and the checksum of its opening."""
    places = [stable_id(session) for session in sessions]
    marks = {f"{place} {_FILES} 0" for place in places if with_files}
    for text in filter(None, map(str.strip, texts)):
        where = [""] if len(text) >= _DISTINCTIVE else places
        marks.update(f"{place} {len(text)} {checksum(text[:_OPENING])}" for place in where)
    return marks


def without_quote(text: str, quote: str) -> str:
    """Where it stands in quotation marks, in plain text or inside JSON."""
    quoted, blank = f'"{quote}"', f'"{FORGOTTEN}"'
    return text.replace(quoted, blank).replace(dumps(quoted)[1:-1], dumps(blank)[1:-1])


class ForgottenWords:
    """Those that count in one session."""

    def __init__(self, marks: Iterable[str], session: str) -> None:
        own = [each[1:] for mark in marks if len(each := mark.split(" ")) == 3 and each[0] in ("", stable_id(session))]
        self._has_files = [_FILES, "0"] in own
        self._lengths = {opening: int(length) for length, opening in sorted(own) if length.isdecimal()}
        self._widths = sorted({min(length, _OPENING) for length in self._lengths.values()}, reverse=True)

    def __bool__(self) -> bool:
        return self._has_files or bool(self._lengths)

    def begin(self, text: str) -> bool:
        return self._length_at(text.strip(), 0) > 0

    def blank_json(self, document: str) -> str:
        """A document in which nothing was forgotten stays as it is, to the byte."""
        try:
            value = loads(document)
        except ValueError:
            return str(self._blank(document))
        if self.begin(document):
            return FORGOTTEN
        return document if (blanked := self._blank(value)) == value else dumps(blanked)

    def _blank(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._blank(each) for key, each in value.items()}
        if isinstance(value, list):
            return [self._blank(each) for each in value]
        if not isinstance(value, str):
            return value
        text, kept, end = _ENCODED_FILE.sub(FORGOTTEN, value) if self._has_files else value, [], 0
        for start in (word.start() for word in _WORD_START.finditer(text)):
            if start >= end and (length := self._length_at(text, start)):
                kept += [text[end:start], FORGOTTEN]
                end = start + length
        return "".join([*kept, text[end:]])

    def _length_at(self, text: str, start: int) -> int:
        for width in self._widths:
            length = self._lengths.get(str(checksum(text[start : start + width])), 0)
            if length >= _DISTINCTIVE or (length and text[start + length : start + length + 1] in ("", "\n")):
                return length
        return 0
