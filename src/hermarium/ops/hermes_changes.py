"""Signs that Hermes has moved on from the versions that Hermarium was run with."""

import re
from collections import Counter

from hermarium.vault import View
from hermarium.vault.queries.records import latest_words_of_people

NEWEST_TRIED, ITS_SCHEMA = "0.22.2", 31
_LOOKED_AT = 5000
_OFTEN = 3
# A sentence in square brackets, on a line of its own or leading one, as Hermes words its notes to the model.
_WRAPPER = re.compile(r"\[([A-Z][A-Za-z]+(?:[ :—-]+[a-z]+){1,2})\b(?:[^\]\n]|\n(?!\n)){10,}\](?!\()")


def unknown_wrappers(view: View, bot_id: int) -> Counter[str]:
    """By their first words, the bracketed openings that recur in what people seem to have said of late."""
    openings = Counter(
        found[1] for text in latest_words_of_people(view, bot_id, _LOOKED_AT) if (found := _WRAPPER.match(text))
    )
    return Counter({opening: count for opening, count in openings.items() if count >= _OFTEN})
