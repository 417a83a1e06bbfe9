"""What counts as a word, for the index and for queries alike, so that both engines find the same things."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

MOST_TERMS = 32
_LONGEST_QUERY = 2000
_NOT_ASCII = re.compile("[^\0-\x7f]+")
_BETWEEN = r"\x00-/:-`{-\x7f"  # What parts words in folded, lower-case text. The opposite class is slow to compile.
_SPACED_AND_LOWER = re.sub(f"[{_BETWEEN}]".encode(), b" ", bytes(range(256)).lower())
_TERM = re.compile(r'["“”]([^"“”]*)(?:["“”]|$)(\*?)|([^\s"“”]+)')
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts whose words are not simply parted by spaces.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff]"
)
# Latin accents, Hebrew and Arabic vowel points, variation selectors: people leave them out when they type.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f\u0670\ufe00-\ufe0f\u00ad]")
_STROKED = str.maketrans("øłđı", "oldi")


class Term(NamedTuple):
    """Words that must stand next to each other. With `prefix`, the last need only begin so."""

    words: tuple[str, ...]
    prefix: bool = False


class _Folds(dict[int, str]):
    def __missing__(self, point: int) -> str:
        bare = _IGNORED.sub("", unicodedata.normalize("NFKD", chr(point)).casefold()).translate(_STROKED)
        folded = self[point] = "".join(map(self._spaced, unicodedata.normalize("NFC", bare)))
        return folded

    @staticmethod
    def _spaced(character: str) -> str:
        category = unicodedata.category(character)
        if category == "So" or (category[0] in "LMN" and _UNSPACED.match(character)):
            return f" {character} "
        return character if category[0] in "LMN" else " "


_FOLDS = _Folds()


def fold(text: str) -> str:
    """Take off accents and space out CJK. What is left to do, ASCII case and punctuation, any tokenizer does."""
    if text.isascii():
        return text
    return _NOT_ASCII.sub(lambda run: run[0].translate(_FOLDS), unicodedata.normalize("NFC", text))


def words_of(folded: str) -> list[str]:
    return folded.encode().translate(_SPACED_AND_LOWER).decode().split()


def parse_query(query: str) -> list[Term]:
    """Every term must match. Quotes make a phrase, a closing * a prefix, and nothing else is syntax."""
    terms = []
    for phrase, star, bare in _TERM.findall(query[:_LONGEST_QUERY]):
        if words := words_of(fold(phrase or bare)):
            terms.append(Term(tuple(words), bool(star) or (phrase or bare).endswith("*")))
    return list(dict.fromkeys(terms))[:MOST_TERMS]


def find_terms(text: str, terms: list[Term]) -> Iterator[tuple[int, int]]:
    """Where the terms stand in a text as it was written."""
    pattern = _pattern(tuple(terms))
    if text.isascii():
        return (found.span() for found in pattern.finditer(text.lower()))
    folded = [_FOLDS[point] for point in map(ord, text)]
    ends = list(accumulate(map(len, folded)))
    spans = (found.span() for found in pattern.finditer("".join(folded)))
    return ((bisect_right(ends, start), bisect_left(ends, end) + 1) for start, end in spans)


@lru_cache(maxsize=64)
def _pattern(terms: tuple[Term, ...]) -> re.Pattern[str]:
    phrases = (
        f"[{_BETWEEN}]+".join(words) + (f"[^{_BETWEEN}]*" if prefix else f"(?![^{_BETWEEN}])")
        for words, prefix in terms
    )
    return re.compile(f"(?<![^{_BETWEEN}])(?:{'|'.join(phrases)})")
