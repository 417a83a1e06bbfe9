"""What search knows of each language. All of them apply to every query, since one vault holds several."""

from collections.abc import Callable, Collection

from hermarium.search.languages import english, portuguese

STOP_WORDS = english.STOP_WORDS | portuguese.STOP_WORDS
MONTHS = {name: number for names in (english.MONTHS, portuguese.MONTHS) for number, name in enumerate(names, 1)}
_LONGEST_WORD = 30


def forms_of(word: str, known_among: Callable[[Collection[str]], set[str]]) -> set[str]:
    """The inflections of a folded word that occur. They are found now, so that indexing need not stem."""
    if not (word.isascii() and word.isalpha() and 2 < len(word) <= _LONGEST_WORD):
        return known_among([word])
    certain, verbs = english.forms(word) | portuguese.noun_forms(word), portuguese.verbs(word)
    known = known_among(certain.union(*(verb.forms for verb in verbs)))
    possible = certain.union(*(verb.forms for verb in verbs if verb.is_likely(word, known)))
    return known & (possible - STOP_WORDS | {word})
