"""Recognises a format's own words in a file that has been through a terminal, a web page or a person's hands."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from typing import Any

from hermarium.harnesses.jsonl import Record

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_NO_BREAK_SPACE = re.compile("[\xa0\u2007\u202f]")
_PUNCTUATION = re.compile(r"\W+")


def unstyled(text: str) -> str:
    """Without colour codes, and with ordinary spaces for no-break ones."""
    return _NO_BREAK_SPACE.sub(" ", _COLOUR.sub("", text))


def respelt(value: Any, keywords: Collection[str]) -> Any:
    """The keyword that the value spells, whatever its case, width and punctuation, or else the value itself."""
    if not isinstance(value, str) or value in keywords or not (letters := _letters(value)):
        return value
    return next((keyword for keyword in keywords if _letters(keyword) == letters), value)


def respell(holders: Iterable[Record], key: str, keywords: Collection[str]) -> None:
    for holder in holders:
        if key in holder:
            holder[key] = respelt(holder[key], keywords)


def _letters(word: str) -> str:
    return _PUNCTUATION.sub("", unicodedata.normalize("NFKC", unstyled(word))).casefold()
