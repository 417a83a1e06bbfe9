"""The one list of what needs a bot's owner. An alert is worked out from the vault, so it clears by itself."""

import time
from collections.abc import Iterable
from typing import Literal

from hermarium.errors import NotFound
from hermarium.vault import Scope, Vault, View
from hermarium.vault.owner.dismissals import set_dismissed
from hermarium.vault.queries.bots import all_bots, find_bot
from hermarium.vault.queries.health import dismissed
from hermarium.watch.alerts import chats, cron, money, upkeep
from hermarium.watch.alerts.alert import Alert, Subject

__all__ = ["Alert", "dismiss", "list_alerts", "state_of"]

State = Literal["down", "failing", "silent", "well"]

_CHECKS = (  # The gravest first.
    upkeep.source,
    chats.gateway_down,
    chats.unanswered,
    cron.failing,
    cron.overdue,
    chats.tool_loop,
    chats.memory_changed,
    upkeep.capture,
    money.spike,
    chats.silent,
)
_STATES: dict[State, tuple[str, ...]] = {
    "down": ("gateway_down",),
    "failing": ("unanswered", "job_failing", "job_overdue", "delivery_failing", "tool_loop"),
    "silent": ("silent",),
}


def list_alerts(view: View, bot: str | None = None, *, everything: bool = False) -> list[Alert]:
    """With `everything`, the dismissed ones too."""
    bots, now = [find_bot(view, bot)] if bot else all_bots(view), time.time()
    subjects = [Subject(view, each, now) for each in bots]
    found = [alert for check in _CHECKS for subject in subjects for alert in check(subject)]
    shared = [*money.passed_budgets(view), *upkeep.push_behind(view)]
    found += [alert for alert in shared if not bot or alert.bot == bots[0].id]
    hidden = dismissed(view) if found else set()
    for alert in found:
        alert.dismissed = alert.id in hidden
    return [alert for alert in found if everything or not alert.dismissed]


def state_of(bot: str, alerts: Iterable[Alert]) -> State:
    """Give it the dismissed alerts too: dismissing one mends nothing."""
    kinds = {alert.kind for alert in alerts if alert.bot == bot}
    return next((state for state, signs in _STATES.items() if kinds.intersection(signs)), "well")


def dismiss(vault: Vault, scope: Scope, alert_id: str, *, undo: bool = False) -> Alert:
    """It stays hidden for as long as it lasts. The same trouble on another occasion is a new alert."""
    scope.require_owner()
    with vault.read(scope) as view:
        alert = next((each for each in list_alerts(view, everything=True) if each.id == alert_id), None)
    if alert is None:
        raise NotFound(f"There is no alert {alert_id!r}. It may have cleared.")
    alert.dismissed = not undo
    set_dismissed(vault, scope, alert.id, dismissed=alert.dismissed)
    return alert
