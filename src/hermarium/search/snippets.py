"""Cuts the part of a text that shows best why it was found."""

from collections.abc import Sequence
from itertools import islice

from hermarium.codec import plain
from hermarium.vault.index.words import Term, find_terms

_MOST_PLACES = 60


def snippet_of(text: str, terms: Sequence[Term], length: int) -> str:
    """The stretch with the most different words, and a little of what leads up to them."""
    before = length * 3 // 11
    places = list(islice(find_terms(text, terms), _MOST_PLACES)) if len(text) > length else []

    def variety(place: tuple[int, int]) -> int:
        return len({text[start:end].lower() for start, end in places if place[0] <= start < place[0] + length - before})

    first, last = max(places, key=variety, default=(0, 0))
    start = 0 if first <= before else text.find(" ", first - before, first) + 1 or first - before
    end = max(start + length, last)
    return f"{'…' * (start > 0)}{' '.join(plain(text[start:end]).split())}{'…' * (end < len(text))}"
