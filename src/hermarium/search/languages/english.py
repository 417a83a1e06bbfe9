"""English stop words and inflections."""

import threading

import Stemmer  # type: ignore[import-not-found]

from hermarium.vault.index.words import words_of

STOP_WORDS = frozenset(
    words_of("""
    a about after again all also am an and any anything are as at be because been before being both but by can could
    did do does doing done during each ever for from had has have having he her here hers him his how i if in into
    is it its just kind many may me might more most much must my no nor not of off on once only or other our ours
    out over own please shall she should so some something such than that the their theirs them then there these
    they this those through to too under until up us very was we were what when where whether which while who whom
    whose why will with would you your yours
""")
)
CONTRACTIONS = frozenset(words_of("s t d m re ve ll"))  # What follows an apostrophe.
MONTHS = words_of("january february march april may june july august september october november december")

_ENDINGS = words_of("""
    s es ed ing ings e y ies ied ying ly ely ily ion ions ation ations ate ates ated ating ment ments ement ements
    er ers al als ive ives ful fully ness iness ance ence ity ities ic ical able
""")
_IRREGULAR = """become became|begin began begun|break broke broken|bring brought|build built|buy bought|catch caught
    |child children|choose chose chosen|come came|deal dealt|draw drew drawn|drink drank drunk|drive drove driven
    |eat ate eaten|fall fell fallen|feed fed|feel felt|fight fought|find found|fly flew flown|foot feet
    |forget forgot forgotten|freeze froze frozen|get got gotten|give gave given|go goes going went gone
    |grow grew grown|hang hung|hear heard|hide hid hidden|hold held|keep kept|knife knives|know knew known|lead led
    |learn learnt|leave left|lend lent|life lives|lose lost|make made|man men|mean meant|meet met|mouse mice|pay paid
    |person people|ride rode ridden|rise risen|run ran|say said|see saw seen|seek sought|sell sold|send sent
    |shelf shelves|shoot shot|show shown|sing sang sung|sit sat|sleep slept|speak spoke spoken|spend spent
    |stand stood|steal stole stolen|swim swam swum|take took taken|teach taught|tell told|think thought
    |throw threw thrown|tooth teeth|understand understood|wake woke woken|wear wore worn|wife wives|win won
    |woman women|write wrote written"""


class _Stemmers(threading.local):
    """A stemmer may be used by only one thread."""

    def __init__(self) -> None:
        self.english = Stemmer.Stemmer("english")


_stemmers = _Stemmers()
_FAMILIES = {
    stem: family for family in map(str.split, _IRREGULAR.split("|")) for stem in _stemmers.english.stemWords(family)
}


def forms(word: str) -> set[str]:
    """Every spelling that has the word's stem, and its irregular forms. Most of them are no words."""
    family = _FAMILIES.get(_stemmers.english.stemWord(word), [word])
    stem = _stemmers.english.stemWord(family[0])
    roots = {stem, stem[:-1], stem + stem[-1], stem + "e"}
    spellings = [root + ending for root in roots for ending in ("", *_ENDINGS)]
    stems = _stemmers.english.stemWords(spellings)
    return {word, *family, *(spelling for spelling, its in zip(spellings, stems, strict=True) if its == stem)}
