"""Remembers answers that take a pass over a bot's history, until that history changes."""

import functools
from collections.abc import Callable, Hashable
from typing import Any, Concatenate, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from hermarium.vault import Vault, View
from hermarium.vault.queries.activity import change_of
from hermarium.vault.queries.bots import last_change

P = ParamSpec("P")
T = TypeVar("T")
B = TypeVar("B", bound=int | None)

_MOST = 128  # For each function and vault.


def until_changed(function: Callable[Concatenate[View, B, P], T]) -> Callable[Concatenate[View, B, P], T]:
    """For a function of a view and a bot's row id, where None is all that the view shows. Don't alter its answers."""
    by_vault = WeakKeyDictionary[Vault, dict[Hashable, tuple[int | None, Any]]]()

    @functools.wraps(function)
    def remembered(view: View, bot_id: B, /, *arguments: P.args, **options: P.kwargs) -> T:
        answers = by_vault.setdefault(view.vault, {})
        key = (view.scope.bots, bot_id, view.zone, arguments, *options.items())
        change = last_change(view) if bot_id is None else change_of(view, bot_id)
        known = answers.get(key)
        if known is None or known[0] != change:
            if len(answers) >= _MOST:
                answers.clear()
            known = answers[key] = change, function(view, bot_id, *arguments, **options)
        answer: T = known[1]
        return answer

    return remembered
