"""Scores some candidates: BM25 on the words that each holds, with help from what stands around it."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache

from msgspec import Struct

from hermarium.harnesses.hermes.homes import ROOT_PROFILE
from hermarium.search.dates import named_date
from hermarium.search.holders import TIER_WEIGHTS, Holders
from hermarium.search.questions import Question
from hermarium.vault.index.chunks import CRON_TIER, SAID_TIER, tier_of
from hermarium.vault.index.words import fold, words_of
from hermarium.vault.queries.bots import all_bots
from hermarium.vault.queries.search import Candidate, Index

_K1, _B, _USUAL_LENGTH = 1.2, 0.3, 200  # BM25's constants. A chat's turns differ in length without being wordy.
_SEEDS = 40  # How many of the best messages help their neighbours.
_TO_NEIGHBOURS = (0.3, 0.2, 0.5, 0.3)  # Those before, then those after, where the answer to a question stands.
_FROM_CONVERSATION = 0.5
_FROM_MEANING = 0.5
_BY_NAMED_SPEAKER = 1.5
_ON_NAMED_DATE = 2.0


class Scored(Struct, gc=False):
    chunk: Candidate
    score: float
    close: bool  # It lacks some of the words.
    held: int


class Scorer:
    def __init__(self, index: Index, question: Question, holders: Holders) -> None:
        self._index, self._question, self._holders = index, question, holders
        self._date = named_date(question.text) if len(question.keywords) > 1 else None
        bots = all_bots(index.view) if len(question.keywords) > 1 else []
        self._bot_names = {bot.row_id: bot.name for bot in bots if bot.name.lower() != ROOT_PROFILE}
        self._naming = cache(self._keywords_naming)

    def scored(self, candidates: list[Candidate], likeness: Mapping[int, float]) -> list[Scored]:
        """Neighbours of the candidates may be added. `likeness` says, from 0 to 1, how near a message's meaning is."""
        holders, chunks = self._holders, {each.id: each for each in candidates}
        names = _union(set(map(self._speaker, candidates)))
        # A speaker's name says whose words are wanted, and little where it is only mentioned.
        topic = holders.every & ~names or holders.every
        own = {each.id: self._bm25(each, topic) for each in candidates}
        around, conversations = (
            self._from_neighbours(chunks, own, topic),
            self._from_conversations(candidates, own, topic),
        )
        all_words, scored = holders.weight(topic), []
        for chunk in chunks.values():
            held, speaker = holders.held.get(chunk.id, 0), self._speaker(chunk)
            score = own.get(chunk.id, 0) + around.get(chunk.id, 0) + conversations.get(chunk.session_id, 0)
            if chunk.tool_call is None:
                score += _FROM_MEANING * all_words * likeness.get(chunk.owner_id, 0)
            score *= _place_weight(chunk) * (_BY_NAMED_SPEAKER if speaker and topic & ~names else 1)
            if self._date and self._date.covers(chunk.at, self._index.view.zone):
                score *= _ON_NAMED_DATE
            if holders.every == 1 and speaker:  # What mentions a name goes before all that its bearer said.
                score /= 2
            scored.append(Scored(chunk, score, held | speaker != holders.every, held))
        return scored

    def _bm25(self, chunk: Candidate, topic: int) -> float:
        """The index says whether a chunk holds a word and not how often, so each counts once."""
        weight = self._holders.weight(self._holders.held.get(chunk.id, 0) & topic)
        length = max(chunk.length or 0, _USUAL_LENGTH) / _USUAL_LENGTH
        return weight * (_K1 + 1) / (1 + _K1 * (1 - _B + _B * math.sqrt(length)))

    def _from_neighbours(self, chunks: dict[int, Candidate], own: dict[int, float], topic: int) -> dict[int, float]:
        """For a sentence, the neighbours are added to `chunks`."""
        if len(self._question.keywords) == 1 and self._question.is_exact:
            return {}
        said = [each for each in chunks.values() if tier_of(each.id) == SAID_TIER and own[each.id]]
        seeds = {each.owner_id: each for each in sorted(said, key=lambda each: own[each.id])[-_SEEDS:]}
        neighbours = self._index.neighbours(seeds)
        by_message = {each.owner_id: each for each in said}
        if self._question.is_sentence and not self._question.is_exact:
            others = {each for around in neighbours.values() for each in around if each and each not in by_message}
            for each in self._index.said_in(others):
                by_message[each.owner_id] = chunks.setdefault(each.id, each)
                own.setdefault(each.id, self._bm25(each, topic))
        given = defaultdict[int, float](float)
        for seed, around in neighbours.items():
            for message, share in zip(around, _TO_NEIGHBOURS, strict=True):
                if message in by_message:
                    given[by_message[message].id] += share * own[seeds[seed].id]
        return given

    def _from_conversations(
        self, candidates: list[Candidate], own: dict[int, float], topic: int
    ) -> dict[int | None, float]:
        """Half for a session's best hit, and half for all the words that it holds, in its title too."""
        if self._holders.every == 1:
            return {}
        best, held = defaultdict[int, float](float), defaultdict[int, int](int)
        for each in candidates:
            if each.session_id and each.kind != "tool":
                best[each.session_id] = max(best[each.session_id], own[each.id])
                held[each.session_id] |= self._holders.held.get(each.id, 0) & topic
        return {key: _FROM_CONVERSATION * (best[key] + self._holders.weight(held[key])) / 2 for key in best}

    def _speaker(self, chunk: Candidate) -> int:
        """The keywords that name whoever said it."""
        name = self._bot_names.get(chunk.bot_id) if chunk.kind == "bot" else chunk.sender
        return self._naming(name, chunk.kind == "bot") if name else 0

    def _keywords_naming(self, name: str, is_bot: bool) -> int:
        """A bot's name is often a common word too, so it counts only with a capital or in a sentence."""
        words, question = set(words_of(fold(name))), self._question
        return _union(
            1 << at
            for at, each in enumerate(question.keywords)
            if not each.required
            and words.issuperset(each.typed.words)
            and (each.capitalised or question.is_sentence or not is_bot)
        )


def _place_weight(chunk: Candidate) -> float:
    in_background = chunk.channel == "cron" or chunk.relation == "subagent"
    return min(TIER_WEIGHTS[tier_of(chunk.id)], TIER_WEIGHTS[CRON_TIER] if in_background else 1)


def _union(sets: Iterable[int]) -> int:
    union = 0
    for each in sets:
        union |= each
    return union
