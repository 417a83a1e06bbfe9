"""Which conversations may be about the same thing, going by their words, place and time. It knows no language.

Each is compared with a bounded number of others, so the work grows with their number and not with its square.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from operator import itemgetter
from sys import intern

from hermarium.tidy.grouping.conversations import Candidate
from hermarium.vault.index.words import fold, words_of

Vector = dict[str, float]
Pair = tuple[int, int]

_STEM = 5  # Most languages inflect at the end of a word.
_LONGEST_LINE = 1500
_TERMS_KEPT = 64
_TERMS_LOOKED_UP = 16
_POSTINGS_READ = 8  # For each term, the conversations nearest in time.
_NEIGHBOURS = 8
_NEIGHBOURS_IN_PLACE = 3
_FORTNIGHT = 14 * 86_400
_PLACE_WEIGHT = 0.15


def scored_pairs(conversations: Sequence[Candidate]) -> dict[Pair, float]:
    """Scores of up to 1, by places in `conversations`, which are oldest first."""
    vectors = _vectors(conversations)
    places = [(each.cwd, each.audience if each.in_hermes else None) for each in conversations]
    crowds, times = Counter(places), [(each.started_at, each.last_at) for each in conversations]
    scores = {}
    for earlier, later in _candidates(conversations, vectors, places):
        one, other = vectors[earlier], vectors[later]
        words = sum([one[term] * other[term] for term in one.keys() & other.keys()])
        gap = max(times[later][0] - times[earlier][1], 0)
        nearness = 1 / (1 + (gap / _FORTNIGHT) ** 2)
        # Sharing a folder or chat says the more, the fewer share it.
        shared = any(places[earlier]) and places[earlier] == places[later]
        place = _PLACE_WEIGHT / math.sqrt(crowds[places[later]] - 1) if shared else 0
        scores[earlier, later] = min(words * (0.3 + 0.7 * nearness) + place * nearness, 1)
    return scores


def _candidates(
    conversations: Sequence[Candidate], vectors: Sequence[Vector], places: Sequence[object]
) -> Iterator[Pair]:
    postings, in_place = defaultdict[str, list[int]](list), defaultdict[object, list[int]](list)
    audiences = [each.audience for each in conversations]
    for index, vector in enumerate(vectors):
        votes: dict[int, float] = {}
        for rank, (term, weight) in enumerate(vector.items()):
            holders = postings[term]
            if rank < _TERMS_LOOKED_UP:
                for other in holders[-_POSTINGS_READ:]:
                    votes[other] = votes.get(other, 0) + weight
            holders.append(index)
        if audience := audiences[index]:
            votes = {other: vote for other, vote in votes.items() if audiences[other] in (None, audience)}
        likeliest = sorted(votes, key=votes.__getitem__, reverse=True)[:_NEIGHBOURS]
        beside = in_place[places[index]]
        yield from ((other, index) for other in {*likeliest, *beside[-_NEIGHBOURS_IN_PLACE:]})
        beside.append(index)


def _vectors(conversations: Sequence[Candidate]) -> list[Vector]:
    """TF-IDF, heaviest terms first, without the terms that no other conversation has."""
    counts = [_terms(each) for each in conversations]
    holders = Counter(chain.from_iterable(counts))
    # Short words are mostly grammar, which a small history is too small to show.
    rarity = {
        term: math.log(1 + len(counts) / count) * (0.4 if len(term) <= 3 and term.isascii() and term.isalpha() else 1)
        for term, count in holders.items()
    }
    vectors = []
    while counts:
        weights = {term: math.sqrt(count) * rarity[term] for term, count in counts.pop().items()}
        length = math.hypot(*weights.values())
        shared = [(term, weight / length) for term, weight in weights.items() if holders[term] > 1]
        vectors.append(dict(sorted(shared, key=itemgetter(1), reverse=True)[:_TERMS_KEPT]))
    return vectors[::-1]


def _terms(conversation: Candidate) -> Counter[str]:
    text = fold("\n".join([conversation.title or "", *(line.text[:_LONGEST_LINE] for line in conversation.lines)]))
    words = words_of(text)
    terms = Counter([intern(word[:_STEM] if word.isalpha() else word) for word in words if len(word) > 1])
    if not text.isascii():
        # Folding has spaced out the scripts that have no spaces. Their words are mostly two characters long.
        single = [word if len(word) == 1 and not word.isascii() else "" for word in words]
        terms.update(intern(one + other) for one, other in pairwise(single) if one and other)
    return terms
