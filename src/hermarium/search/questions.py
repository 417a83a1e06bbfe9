"""Reads a query: which of its words count, in which forms, and which of them a hit must hold."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hermarium.search.languages import STOP_WORDS, Inflections, chinese, english
from hermarium.search.spelling import nearest_word
from hermarium.vault.index.words import Term, TypedTerm, as_sender, typed_terms
from hermarium.vault.queries.search import Index

MOST_KEYWORDS = 32
_MOST_CORRECTIONS = 3
_LONGEST_UNSPACED_WORD = 3  # Characters. A longer run that occurs nowhere is taken for several words.
_LONGEST_UNSPACED_TERM = 6  # And one that is longer than this for a sentence, even if it does.
_CONTRACTED = re.compile(r"\w['’]\w{1,2}\W*$")
_HYPHENATED = re.compile(r"\W*[^\W\d_]+(?:[-'’,;—–][^\W\d_]+)+\W*")


class Keyword(NamedTuple):
    typed: Term
    terms: tuple[Term, ...]  # Any one of them stands for it.
    required: bool = False
    corrected: bool = False  # It occurs nowhere as it was typed.
    capitalised: bool = False
    indexed: bool = True  # Some bot has it, which the reader may not see.


class Question(NamedTuple):
    text: str
    keywords: list[Keyword]
    is_sentence: bool  # Then an answer may hold none of its words.

    @property
    def terms(self) -> list[Term]:
        return [term for keyword in self.keywords for term in keyword.terms]

    @property
    def is_exact(self) -> bool:
        """Whether only what holds its words may be found."""
        return (len(self.keywords) == 1 and not self.is_sentence) or any(each.required for each in self.keywords)


def strict_question(query: str) -> Question:
    """Every word, as it was written."""
    typed = typed_terms(query)[:MOST_KEYWORDS]
    return Question(query, [Keyword(each.term, (each.term,), required=True) for each in typed], is_sentence=False)


def read_question(index: Index, query: str) -> Question:
    """`index` says which words occur, so it should have all that the reader may see."""
    typed = typed_terms(query)
    is_sentence = len(typed) > 2 and any(map(_is_stop_word, typed))
    parts = [part for each in typed for part in _parts_of(index, each, is_sentence)]
    telling = {part.term: part for part in [part for part in parts if not _is_stop_word(part)] or parts}
    is_sentence |= any(each.term not in telling and chinese.has_stop_words(each.term) for each in typed)
    keywords, corrections = dict[tuple[Term, bool], Keyword](), 0
    for part in list(telling.values())[:MOST_KEYWORDS]:
        keyword, meant = _keyword(index, part, is_sentence), part.term
        if _may_be_a_slip(part) and corrections < _MOST_CORRECTIONS and not _occurs(index, keyword):
            corrections += 1
            nearest = nearest_word(index, part.term.words[0], thorough=not is_sentence)
            if nearest and (terms := _indexed_terms(index, nearest)):
                keyword, meant = keyword._replace(terms=terms, corrected=True), Term((nearest,))
        keywords.setdefault((meant, keyword.required), keyword)
    return Question(query, list(keywords.values()), is_sentence)


def _is_plain(part: TypedTerm) -> bool:
    return not (part.quoted or part.term.prefix) and len(part.term.words) == 1


def _is_stop_word(part: TypedTerm) -> bool:
    """An abbreviation such as US or IT is none."""
    return _is_plain(part) and part.term.words[0] in STOP_WORDS and not re.search("[A-Z]{2}", part.typed)


def _may_be_a_slip(part: TypedTerm) -> bool:
    return _is_plain(part) and part.term.words[0].isalpha()


def _occurs(index: Index, keyword: Keyword) -> bool:
    return keyword.indexed and (index.is_whole or index.has(keyword.terms))


def _parts_of(index: Index, typed: TypedTerm, is_sentence: bool) -> Iterator[TypedTerm]:
    term, words = typed.term, typed.term.words
    if typed.quoted or term.prefix or len(words) == 1:
        yield typed
    elif chinese.is_unspaced(term):
        whole = len(words) <= _LONGEST_UNSPACED_WORD or (len(words) <= _LONGEST_UNSPACED_TERM and index.has([term]))
        yield from (typed._replace(term=part) for part in ([term] if whole else chinese.parts_of(term)))
    elif _CONTRACTED.search(typed.typed) and words[-1] in english.CONTRACTIONS:
        if not (is_sentence and words[-1] == "t"):
            yield typed._replace(term=term if words[-1] == "t" else Term(words[:-1]))
    elif is_sentence and _HYPHENATED.fullmatch(typed.typed):
        yield from (typed._replace(term=Term((word,))) for word in words)
    else:
        yield typed


def _keyword(index: Index, part: TypedTerm, is_sentence: bool) -> Keyword:
    term = part.term
    if part.quoted or term.prefix:
        return Keyword(term, (term,), required=True)
    if chinese.is_unspaced(term):
        return Keyword(term, (term, as_sender(term)), capitalised=True)
    if len(term.words) > 1:  # An identifier, such as config.yaml or ERR_4021.
        return Keyword(term, (term,), required=not is_sentence)
    terms = _indexed_terms(index, term.words[0])
    return Keyword(term, terms or (term,), capitalised=not part.typed.islower(), indexed=bool(terms))


def _indexed_terms(index: Index, word: str) -> tuple[Term, ...]:
    """The forms of a word that the index holds, as text or as a sender's name."""
    inflections, names = Inflections(word), set(as_sender(Term((word,))).words)
    known = index.view.known_words(inflections.possible | names)
    return tuple(Term((form,)) for form in sorted(inflections.among(known) | names & known))
