"""Parts a sentence in a script without spaces into pairs of characters, which stand in for its words."""

import re
from itertools import pairwise

from hermarium.vault.index.words import UNSPACED, Term

_STOP_WORDS = re.compile(
    "为 什 么|什 么 时 候|什 么|怎 么 样|怎 么|哪 里|哪 个|哪 些|多 少|我 们|你 们|他 们|关 于|这 个|那 个|是 不 是"
    "|[的了吗呢吧啊是在和我你他她谁哪]"
)


def is_unspaced(term: Term) -> bool:
    return any(map(UNSPACED.match, term.words))


def has_stop_words(term: Term) -> bool:
    return bool(_STOP_WORDS.search(" ".join(term.words)))


def parts_of(term: Term) -> list[Term]:
    """Latin words and numbers among the characters stay whole."""
    parts = []
    for stretch in _STOP_WORDS.split(" ".join(term.words)):
        words = stretch.split()
        parts += [Term((word,)) for word in words if len(words) == 1 or not UNSPACED.match(word)]
        parts += [Term(pair) for pair in pairwise(words) if all(map(UNSPACED.match, pair))]
    return parts or [term]
