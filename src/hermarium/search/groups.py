"""A query's hits by conversation, a page at a time."""

from itertools import islice
from typing import NamedTuple

from hermarium.search.hits import Hit, Search
from hermarium.search.scoring import Scored
from hermarium.vault import View
from hermarium.vault.queries.sessions import conversation_keys

_GROUPS, _OF_A_GROUP, _OF_ONE_CONVERSATION = 10, 3, 20  # On a page.
_COUNTED = 150  # Hits.


class Group(NamedTuple):
    hits: list[Hit]
    total: int


class GroupedHits(NamedTuple):
    groups: list[Group]
    hits: int
    conversations: int
    counted_all: bool  # Otherwise there are more than the counts say.
    more: bool  # There is a next page.


def grouped(view: View, search: Search, page: int, *, one_conversation: bool = False) -> GroupedHits:
    """Conversations come in the order of their best hits."""
    ranked, groups = search.ranked(), dict[int, list[Scored]]()
    wanted, counted_all = page * (_OF_ONE_CONVERSATION if one_conversation else _GROUPS), False
    while not counted_all and (sum(map(len, groups.values())) if one_conversation else len(groups)) <= wanted:
        found = list(islice(ranked, _COUNTED))
        counted_all = len(found) < _COUNTED
        keys = conversation_keys(view, {each.chunk.session_id for each in found if each.chunk.session_id})
        for each in found:
            groups.setdefault(keys.get(each.chunk.session_id or 0, each.chunk.owner_id), []).append(each)
    total = sum(map(len, groups.values()))
    if one_conversation:
        every = [each for group in groups.values() for each in group]
        shown, more = [(every[wanted - _OF_ONE_CONVERSATION : wanted], total)], total > wanted
    else:
        shown = [(group[:_OF_A_GROUP], len(group)) for group in list(groups.values())[wanted - _GROUPS : wanted]]
        more = len(groups) > wanted
    hits = search.described([each for first, _ in shown for each in first])
    described = (
        Group([hits[each.chunk.id] for each in first if each.chunk.id in hits], count) for first, count in shown
    )
    return GroupedHits([group for group in described if group.hits], total, len(groups), counted_all, more)
