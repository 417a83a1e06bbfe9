"""Cuts the part of a text that shows best why it was found."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice

from hermarium.codec import plain
from hermarium.vault.index.words import Term, find_terms

_MOST_PLACES = 60


def snippet_of(text: str, terms: Sequence[Term], length: int) -> str:
    """The stretch with the most different words, and a little of what leads up to them."""
    before = length * 3 // 11
    places = list(islice(find_terms(text, terms), _MOST_PLACES)) if len(text) > length else []
    starts, words = [start for start, _ in places], [text[start:end].lower() for start, end in places]

    def variety(at: int) -> int:
        return len(set(words[at : bisect_left(starts, starts[at] + length - before)]))

    first, last = places[max(range(len(places)), key=variety)] if places else (0, 0)
    start = 0 if first <= before else text.find(" ", first - before, first) + 1 or first - before
    end = max(start + length, last)
    return f"{'…' * (start > 0)}{' '.join(plain(text[start:end]).split())}{'…' * (end < len(text))}"
