"""What search knows of each language. All of them apply to every query, since one vault holds several."""

from hermarium.search.languages import english, portuguese

STOP_WORDS = english.STOP_WORDS | portuguese.STOP_WORDS
MONTHS = {name: number for names in (english.MONTHS, portuguese.MONTHS) for number, name in enumerate(names, 1)}
_LONGEST_WORD = 30


class Inflections:
    """The forms of a folded word. Those that occur are looked up for each query, so that indexing need not stem."""

    def __init__(self, word: str) -> None:
        inflects = word.isascii() and word.isalpha() and 2 < len(word) <= _LONGEST_WORD
        self._word, self._verbs = word, portuguese.verbs(word) if inflects else []
        self._certain = english.forms(word) | portuguese.noun_forms(word) if inflects else {word}
        self.possible = self._certain.union(*(verb.forms for verb in self._verbs))

    def among(self, known: set[str]) -> set[str]:
        """`known` has those of the possible forms that occur."""
        likely = self._certain.union(*(verb.forms for verb in self._verbs if verb.is_likely(self._word, known)))
        return known & (likely - STOP_WORDS | {self._word})
