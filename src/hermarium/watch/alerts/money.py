"""Alerts about spending."""

from collections.abc import Iterator
from datetime import timedelta

from hermarium import days
from hermarium.history import links
from hermarium.history.calendar import today
from hermarium.usage.budgets import budgets
from hermarium.usage.report import bot_totals
from hermarium.usage.totals import cost_in_words
from hermarium.vault import View
from hermarium.vault.queries.activity import last_active
from hermarium.vault.queries.bots import find_bot
from hermarium.watch.alerts.alert import Alert, Subject, alert_of

_USUAL_DAYS = 14
_SPIKE_FACTOR, _SPIKE_DOLLARS = 3, 1.0


def spike(subject: Subject) -> Iterator[Alert]:
    view, bot, _ = subject
    now = today(view)
    yesterday, first = now - timedelta(days=1), now - timedelta(days=_USUAL_DAYS + 1)
    if (last_active(view, bot.row_id) or 0) < days.start_of(yesterday, view.zone):
        return
    spent = bot_totals(view, bot.row_id, "day", first, now)
    if not (before := [totals.cost for day, totals in spent.items() if day < yesterday and totals.cost is not None]):
        return
    usual = sum(before) / len(before)
    for day in (now, yesterday):
        if day in spent and (spent[day].cost or 0) >= max(usual * _SPIKE_FACTOR, usual + _SPIKE_DOLLARS):
            url, since = links.usage_page(bot.id, since=day, until=day), days.start_of(day, view.zone)
            cost = cost_in_words(spent[day])
            yield alert_of(view, "spike", bot, url, since, day=day, cost=cost, usual=f"${usual:,.2f}")
            return


def passed_budgets(view: View) -> Iterator[Alert]:
    for each in budgets(view):
        if each.spent is None:
            yield alert_of(view, "budget_unknown", None, links.usage_page(), 0, about=each.bot, bot=each.bot)
        elif each.passed:
            bot = find_bot(view, each.bot) if each.bot else None
            yield alert_of(
                view,
                "budget",
                bot,
                links.usage_page(each.bot, since=each.since),
                days.start_of(each.since, view.zone),
                about=(each.period, each.limit, each.since),
                bot=bot.name if bot else "All bots",
                day=each.since,
                cost=cost_in_words(each.spent),
                limit=f"${each.limit:,.2f}",
            )
