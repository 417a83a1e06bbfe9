"""Puts the chunks that a question finds in order. Both orders go on only as far as they are read."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import count

from hermarium.search.holders import Holders
from hermarium.search.questions import Question
from hermarium.search.scoring import Scored, Scorer
from hermarium.vault.index import chunks as ranks
from hermarium.vault.queries.search import Candidate, Index
from hermarium.vault.sql import in_groups

_A_ROUND = 200  # How many candidates are scored against each other.
_IN_FULL = 4  # How many hits of one conversation keep their whole score.
_FADING = 0.9
_MOST_REPEATS = 3  # Equal lines, or cron runs of one bot, beyond these wait for all other hits.
_NEWEST_FIRST = (
    (ranks.NAME_TIER,),
    (ranks.SAID_TIER, ranks.CRON_TIER),
    (ranks.EXTRA_TIER, ranks.OWNER_TIER),
    (ranks.NOTICE_TIER,),
    (ranks.TOOL_TIER,),
)


def by_relevance(index: Index, question: Question, likeness: Mapping[int, float]) -> Iterator[Scored]:
    """`likeness` has the messages that are nearest in meaning."""
    return _once_each(_rounds(index, question, likeness))


def newest_first(index: Index, question: Question) -> Iterator[Scored]:
    """Titles and file names, then what was said, extra texts, notices and tool calls."""
    chunks = (chunk for tiers in _NEWEST_FIRST for chunk in _newest_in(index, question, tiers))
    return _once_each(Scored(chunk, 0, close=False, held=0) for chunk in chunks)


def _once_each(found: Iterable[Scored]) -> Iterator[Scored]:
    """A long text has many chunks, and is one hit. So are a file's name and its text."""
    seen = set()
    for each in found:
        if (text := (each.chunk.owner_id, each.chunk.tool_call)) not in seen:
            seen.add(text)
            yield each


def _rounds(index: Index, question: Question, likeness: Mapping[int, float]) -> Iterator[Scored]:
    done, repeats, repeated = set[int](), Counter[Hashable](), list[Scored]()
    for depth in (8**power for power in count()):
        holders = Holders(index, question.keywords, depth)
        scorer, close = Scorer(index, question, holders), list[Scored]()
        alike = index.said_in(likeness) if depth == 1 else []
        rounds = in_groups((each for each in holders.best_first() if each not in done), _A_ROUND)
        for ids in rounds if holders.held else [[]]:
            done.update(ids)
            for each in _in_order(scorer.scored([*index.candidates(ids), *alike], likeness)):
                repeats[line := _line_of(each)] += 1
                if repeats[line] > _MOST_REPEATS:
                    repeated.append(each)
                elif each.close:
                    close.append(each)
                else:
                    yield each
            alike = []
            if not ids or holders.held[ids[-1]] != holders.every:
                yield from close
                close.clear()
        yield from close
        yield from repeated
        repeated.clear()
        if holders.are_all:
            return


def _in_order(scored: list[Scored]) -> list[Scored]:
    """A conversation's later hits fade, so that others get their turn."""

    def place(each: Scored) -> tuple[bool, float, float, int]:
        return each.close, -each.score, -each.chunk.at, each.chunk.id

    hits, distinct = defaultdict[int | None, int](int), list(_once_each(sorted(scored, key=place)))
    for each in distinct:
        beyond = hits[session := each.chunk.session_id] + 1 - _IN_FULL
        hits[session] += session is not None
        if beyond > 0:
            each.score *= _FADING**beyond
    return sorted(distinct, key=place)


def _line_of(scored: Scored) -> Hashable:
    """Noise that comes from one place with the same words is taken to be the same line. Nothing else is."""
    chunk = scored.chunk
    if chunk.channel == "cron":
        return chunk.bot_id, chunk.kind, scored.held
    if chunk.kind in ("tool", "notice"):
        return chunk.bot_id, chunk.kind, scored.held, chunk.length
    return chunk.id


def _newest_in(index: Index, question: Question, tiers: Iterable[int]) -> Iterator[Candidate]:
    """Ids order chunks by day only, so each step takes whole days, and sorts them."""
    clauses, tiers = [each.terms for each in question.keywords], [each for each in tiers if each in index.tiers]
    before, step = ranks.first_of_tier(1), 25
    while before:
        starts = [ranks.first_of_tier(tier) for tier in tiers]
        pages = [(start, index.between(clauses, start, start + before - 1, step)) for start in starts]
        day = max((ranks.day_of(page[-1]) for _, page in pages if len(page) == step), default=0)
        before, ids = day << ranks.COUNTER_BITS, list[int]()
        for start, page in pages:
            ids += [each for each in page if each >= start + before]
            if len(page) == step and ranks.day_of(page[-1]) == day:
                ids += index.between(clauses, start + before, page[-1] - 1, 1 << ranks.COUNTER_BITS)
        yield from sorted(index.candidates(ids), key=lambda each: (-each.at, each.id))
        step *= 4
