"""Remembers answers that take a pass over a bot's history, until that history changes. Don't alter the answers."""

import functools
import time
from collections.abc import Callable, Hashable
from typing import Any, Concatenate
from weakref import WeakKeyDictionary

from hermarium.days import DAY
from hermarium.vault import Vault, View
from hermarium.vault.queries.activity import Sessions, change_of, version_of
from hermarium.vault.queries.bots import last_change

_MOST = 128  # For each function and vault.


def until_changed[B: int | None, **P, T](
    function: Callable[Concatenate[View, B, P], T],
) -> Callable[Concatenate[View, B, P], T]:
    """For a function of a view and a bot's row id, where None is all that the view shows."""
    return _remembered(function, lambda view, bot_id: last_change(view) if bot_id is None else change_of(view, bot_id))


def until_sessions_change[**P, T](
    function: Callable[Concatenate[View, Sessions, P], T],
) -> Callable[Concatenate[View, Sessions, P], T]:
    return _remembered(function, version_of)


def settled_and_live(bot_id: int) -> tuple[Sessions, Sessions]:
    """Nearly every change is to a session of the last days, so what the older ones add up to keeps for long."""
    yesterday = (time.time() // DAY - 1) * DAY
    return Sessions(bot_id, yesterday, later=False), Sessions(bot_id, yesterday, later=True)


def _remembered[T](function: Callable[..., T], version: Callable[[View, Any], Hashable]) -> Callable[..., T]:
    by_vault = WeakKeyDictionary[Vault, dict[Hashable, tuple[Hashable, T]]]()

    @functools.wraps(function)
    def remembered(view: View, subject: Hashable, /, *arguments: Hashable, **options: Hashable) -> T:
        answers, current = by_vault.setdefault(view.vault, {}), version(view, subject)
        key = (view.scope, subject, view.zone, arguments, *options.items())
        known = answers.get(key)
        if known is None or known[0] != current:
            if len(answers) >= _MOST:
                answers.clear()
            known = answers[key] = current, function(view, subject, *arguments, **options)
        return known[1]

    return remembered
