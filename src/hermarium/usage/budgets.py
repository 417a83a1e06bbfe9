"""How the spending of today and of this month stands against the budgets in the settings."""

from datetime import date
from typing import Literal

from msgspec import Struct

from hermarium.errors import NotFound
from hermarium.history.calendar import today
from hermarium.usage.report import bot_totals
from hermarium.usage.totals import Totals, summed
from hermarium.vault import View
from hermarium.vault.queries.bots import all_bots, find_bot


class BudgetState(Struct, kw_only=True):
    bot: str | None  # None is all bots together.
    period: Literal["day", "month"]
    since: date
    limit: float
    spent: Totals | None  # None if the settings name a bot that doesn't exist.
    passed: bool = False


def budgets(view: View) -> list[BudgetState]:
    """They are the owner's, so any other caller gets none."""
    now, states = today(view), []
    for budget in view.vault.settings.budgets if view.scope.owner else ():
        try:
            bots = [find_bot(view, budget.bot)] if budget.bot else all_bots(view)
        except NotFound:
            bots = []
        name, first = bots[0].id if budget.bot and bots else budget.bot, now.replace(day=1)
        days = [day for bot in bots for day in bot_totals(view, bot.row_id, "day", first, now).items()]
        periods: list[tuple[Literal["day", "month"], date]] = [("day", now), ("month", first)]
        for period, since in periods:
            if (limit := getattr(budget, period)) is not None:
                spent = summed(totals for day, totals in days if day >= since) if bots or not name else None
                passed = spent is not None and (spent.cost or 0) > limit
                states.append(
                    BudgetState(bot=name, period=period, since=since, limit=limit, spent=spent, passed=passed)
                )
    return states
