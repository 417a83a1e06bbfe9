"""Finds forks in harnesses that copy a conversation and record no link to it."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cache
from itertools import takewhile
from typing import NamedTuple

Mark = tuple[float, int]  # A record's time and checksum, which its copy shares.
Marks = Callable[[str], Sequence[Mark]]
_CANDIDATES = 50


class Origin(NamedTuple):
    session: str
    copied: int  # How many of the fork's first records are that session's.


def copied(own: Iterable[Mark], theirs: Iterable[Mark]) -> int:
    return sum(1 for _ in takewhile(set(theirs).__contains__, own))


def families(openings: Mapping[str, Hashable]) -> list[list[str]]:
    """The sessions that begin alike, in the order given."""
    found: defaultdict[Hashable, list[str]] = defaultdict(list)
    for session, opening in openings.items():
        if opening:
            found[opening].append(session)
    return [family for family in found.values() if len(family) > 1]


def origin_of(session: str, earlier: Sequence[str], marks: Marks) -> Origin | None:
    """The oldest of those that it repeats the furthest. One record alone may be alike by chance."""
    own = marks(session)
    candidates = (Origin(other, copied(own, marks(other))) for other in earlier[:_CANDIDATES])
    best = max(candidates, key=lambda each: each.copied, default=None)
    return best if best and best.copied >= (1 if len(own) == 1 else 2) else None


def origins(openings: Mapping[str, Hashable], marks: Marks) -> dict[str, Origin]:
    """For sessions given oldest first."""
    marks = cache(marks)
    return {
        session: origin
        for family in families(openings)
        for index, session in enumerate(family)
        if (origin := origin_of(session, family[:index], marks))
    }
