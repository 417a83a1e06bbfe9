"""Finds the nearest word that occurs, for one that occurs nowhere. It keeps no list of words, so none can leak."""

from string import ascii_lowercase

lazy from rapidfuzz.distance import OSA

from hermarium.search.languages import STOP_WORDS
from hermarium.vault.index.chunks import LENGTH, SAID_TIER, tier_of
from hermarium.vault.index.words import Term, fold, words_of
from hermarium.vault.queries.matches import matches_of
from hermarium.vault.queries.search import Index

_SHORTEST, _LONGEST = 4, 30
_TWO_SLIPS_FROM = 7  # Letters.
_ENOUGH = 20  # Chunks, to tell a common word from a rare one.


def nearest_word(index: Index, word: str, *, thorough: bool) -> str | None:
    """One slip away, after its first letter.

    With `thorough` that letter may be the slip, and a word will do that begins alike and is two slips away or longer.
    """
    if not (word.isalpha() and _SHORTEST <= len(word) <= _LONGEST):
        return None
    near = index.view.known_words(_one_slip_from(word, 0 if thorough else 1) - STOP_WORDS)
    uses = {each: _uses(index, each) for each in sorted(near)}
    best = max(uses, key=uses.__getitem__, default=None)
    if best and uses[best]:
        return best
    return _alike(index, word) if thorough else None


def _uses(index: Index, word: str) -> int:
    """What was said counts most."""
    return sum(3 if tier_of(each) == SAID_TIER else 1 for each in index.newest([[Term((word,))]], _ENOUGH))


def _one_slip_from(word: str, start: int) -> set[str]:
    letters, slips = {*ascii_lowercase, *word}, set[str]()
    for at in range(start, len(word) + 1):
        head, tail = word[:at], word[at:]
        slips |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        slips |= {head + letter + rest for letter in letters for rest in (tail, tail[1:])}
    return slips - {word}


def _alike(index: Index, word: str) -> str | None:
    slips = 2 if len(word) >= _TWO_SLIPS_FROM else 1
    for length in range(len(word), _SHORTEST - 1, -1):
        found = matches_of(index.view, index.newest([[Term((word[:length],), prefix=True)]], _ENOUGH)).values()
        words = {each for match in found for each in words_of(fold(match.text[match.start : match.start + LENGTH]))}
        near = [each for each in words if each.startswith(word) or OSA.distance(word, each) <= slips]
        if near := sorted(filter(str.isalpha, near)):
            return min(near, key=lambda each: OSA.distance(word, each))
    return None
