"""What counts as a word, for the index and for queries alike, so that both engines find the same things."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate
from typing import NamedTuple

_LONGEST_QUERY = 2000
_NOT_ASCII = re.compile("[^\0-\x7f]+")
_BETWEEN = r"\x00-/:-`{-\x7f"  # What parts words in folded, lower-case text. The opposite class is slow to compile.
_SPACED_AND_LOWER = re.sub(f"[{_BETWEEN}]".encode(), b" ", bytes(range(256)).lower())
_TERM = re.compile(r'["“”]([^"“”]*)(?:["“”]|$)(\*?)|([^\s"“”]+)')
# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: scripts whose words are not simply parted by spaces.
UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff]"
)
# Latin accents, Hebrew and Arabic vowel points, variation selectors: people leave them out when they type.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u065f\u0670\ufe00-\ufe0f\u00ad]")
_STROKED = str.maketrans("øłđı", "oldi")
_SENDER_MARK = "·"  # Folding leaves none in a text, so a sender's name is never taken for a word that was said.


class Term(NamedTuple):
    """Words that must stand next to each other. With `prefix`, the last need only begin so."""

    words: tuple[str, ...]
    prefix: bool = False


Clauses = Sequence[Sequence[Term]]  # A text matches if it holds one term of each clause.


class TypedTerm(NamedTuple):
    term: Term
    typed: str
    quoted: bool


class _Folds(dict[int, str]):
    def __missing__(self, point: int) -> str:
        bare = _IGNORED.sub("", unicodedata.normalize("NFKD", chr(point)).casefold()).translate(_STROKED)
        folded = self[point] = "".join(map(self._spaced, unicodedata.normalize("NFC", bare)))
        return folded

    @staticmethod
    def _spaced(character: str) -> str:
        category = unicodedata.category(character)
        if category == "So" or (category[0] in "LMN" and UNSPACED.match(character)):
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


@lru_cache(maxsize=1024)
def sender_words(sender: str) -> str:
    """What the index holds of a sender, after the words of each of their messages."""
    return "".join(f" {_SENDER_MARK}{word}" for word in words_of(fold(sender)))


def as_sender(term: Term) -> Term:
    return Term(tuple(_SENDER_MARK + word for word in term.words))


def typed_terms(query: str) -> list[TypedTerm]:
    """Quotes make a phrase, a closing * a prefix, and nothing else is syntax."""
    terms: dict[Term, TypedTerm] = {}
    for phrase, star, bare in _TERM.findall(query[:_LONGEST_QUERY]):
        if words := words_of(fold(typed := phrase or bare)):
            term = Term(tuple(words), bool(star) or typed.endswith("*"))
            terms.setdefault(term, TypedTerm(term, typed, bool(phrase)))
    return list(terms.values())


def contains(text: str, part: str) -> bool:
    """Whether a name holds what was typed, whatever the case and accents. Part of a word will do."""
    spaced, words = " ".join(words_of(fold(text))), words_of(fold(part))
    return " ".join(words) in spaced if words else part.strip() in text


def find_terms(text: str, terms: Iterable[Term]) -> Iterator[tuple[int, int]]:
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
    # A pattern that begins with a letter is found far sooner, so the look back at the word's edge comes after it.
    return re.compile("|".join(f"{phrase[0]}(?<![^{_BETWEEN}].){phrase[1:]}" for phrase in phrases))
