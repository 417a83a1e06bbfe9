"""The command that reports tokens and cost."""

from datetime import datetime
from typing import get_args

import click

from hermarium.cli.console import Console, bot_option, with_console
from hermarium.usage.report import Period, UsageReport, days_of, usage_report
from hermarium.usage.totals import Totals

_DAY = click.DateTime(["%Y-%m-%d"])
_FIGURES = ["Calls", "Input", "Cache read", "Cache write", "Output", "Cache hits", "Cost"]


@click.command()
@click.option("--period", type=click.Choice(get_args(Period)), default="30-days", show_default=True)
@click.option("--since", type=_DAY, help="The first day, instead of the period's.")
@click.option("--until", type=_DAY, help="The last day, instead of today.")
@bot_option
@with_console
def usage(console: Console, period: Period, since: datetime | None, until: datetime | None, bot: str | None) -> None:
    """Print tokens, cache hits and cost by day, bot, model and channel.

    Example: hermarium usage --period this-month --bot piccolo
    """
    with console.read() as view:
        first, last = days_of(view, period, since.date() if since else None, until.date() if until else None)
        console.answer(usage_report(view, first, last, bot), lambda report: _print(console, report))


def _print(console: Console, report: UsageReport) -> None:
    if not report.by_day:
        return console.say(f"No model calls from {report.since} to {report.until}.")
    totals = report.totals
    console.say(f"{report.since} to {report.until}: {totals.tokens:,} tokens, cost {_cost(totals)}", bold=True)
    by_day = {f"{day}{' ~est' * totals.apportioned}": totals for day, totals in report.by_day.items()}
    dearest = {f"{each.bot} {each.id} {each.title or ''}": each.totals for each in report.conversations}
    tables = {"Day": by_day, "Bot": report.by_bot, "Model": report.by_model, "Channel": report.by_channel}
    for heading, table in (tables | {"Dearest conversations": dearest}).items():
        console.say()
        console.table([heading, *_FIGURES], ([name, *_figures(totals)] for name, totals in table.items()))
    for heading, tools in {"Most used tools": report.tools, "Most failing tools": report.failing_tools}.items():
        if tools:
            console.say()
            console.table([heading, "Calls", "Failed"], ((tool.name, tool.calls, tool.failed) for tool in tools))
    return None


def _figures(totals: Totals) -> list[object]:
    rate = None if totals.cache_hit_rate is None else f"{totals.cache_hit_rate:.0%}"
    return [totals.calls, totals.input, totals.cache_read, totals.cache_write, totals.output, rate, _cost(totals)]


def _cost(totals: Totals) -> str:
    if totals.cost is None:
        return "unknown"
    amount = f"{max(totals.cost, 0.0001):.4f}" if 0 < totals.cost < 0.01 else f"{totals.cost:,.2f}"
    return f"${amount}{' ~est' * totals.estimated}{' + unknown' * totals.unpriced}"
