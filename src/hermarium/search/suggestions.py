"""What to offer while a query is being typed."""

from hermarium.search.hits import Hit, Search
from hermarium.vault import View
from hermarium.vault.index.words import contains
from hermarium.vault.queries.bots import StoredBot, all_bots

_MOST = 8


def suggested(view: View, typed: str) -> tuple[str, list[Hit]]:
    """The query that was run, and its first hits. The last word may be half typed."""
    if len(typed) > 1 and typed[-2:].isalnum() and not _occurs(view, last := typed.split()[-1]):
        typed += "*" * _occurs(view, f"{last}*")
    return typed, Search(view, typed, by_meaning=False).hits(_MOST)


def bots_named(view: View, typed: str) -> list[StoredBot]:
    return [bot for bot in all_bots(view) if contains(bot.name, typed)][:_MOST]


def _occurs(view: View, word: str) -> bool:
    return any(Search(view, word, order="newest").ranked())
