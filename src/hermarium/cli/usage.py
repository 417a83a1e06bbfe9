"""The command that reports tokens and cost."""

from datetime import datetime
from typing import get_args

import click

from hermarium.cli.console import Console, bot_option, with_console
from hermarium.errors import BadRequest
from hermarium.usage.budgets import BudgetState, budgets
from hermarium.usage.ledger import NONE
from hermarium.usage.report import Period, UsageReport, days_of, usage_report
from hermarium.usage.spreadsheet import as_csv
from hermarium.usage.totals import Totals, cost_in_words

_DAY = click.DateTime(["%Y-%m-%d"])
_FIGURES = ["Calls", "Input", "Cache read", "Cache write", "Output", "Cache hits", "Cost"]


@click.command()
@click.option("--period", type=click.Choice(get_args(Period)), default="30-days", show_default=True)
@click.option("--since", type=_DAY, help="The first day, instead of the period's.")
@click.option("--until", type=_DAY, help="The last day, instead of today.")
@click.option("--csv", is_flag=True, help="Print every table as CSV, for a spreadsheet.")
@bot_option
@with_console
def usage(
    console: Console, period: Period, since: datetime | None, until: datetime | None, csv: bool, bot: str | None
) -> None:
    """Print tokens, cache hits and cost by day, bot, model, channel, cron job, chat, sender and project.

    Example: hermarium usage --period this-month --bot piccolo
    """
    if csv and console.as_json:
        raise BadRequest("Choose either --csv or --json.")
    with console.read() as view:
        first, last = days_of(view, period, since.date() if since else None, until.date() if until else None)
        report = usage_report(view, first, last, bot)
        if csv:
            click.echo(as_csv(report), nl=False)
        else:
            console.answer(report, lambda report: _print(console, report, budgets(view)))


def _print(console: Console, report: UsageReport, limits: list[BudgetState]) -> None:
    if not report.by_day:
        return console.say(f"No model calls from {report.since} to {report.until}.")
    totals = report.totals
    console.say(f"{report.since} to {report.until}: {totals.tokens:,} tokens, cost {cost_in_words(totals)}", bold=True)
    for each in limits:
        spent = cost_in_words(each.spent) if each.spent and each.spent.calls else "nothing"
        console.say(f"Budget of {each.bot or 'all bots'} for the {each.period}: {spent} of ${each.limit:,.2f}")
    tables = {
        "Day": {f"{day}{' ~est' * totals.apportioned}": totals for day, totals in report.by_day.items()},
        "Bot": report.by_bot,
        "Model": report.by_model,
        "Channel": report.by_channel,
        "Cron job": report.by_job,
        "Chat": report.by_chat,
        "Sender": report.by_sender,
        "Project": report.by_project,
        "Dearest conversations": {f"{x.bot} {x.id} {x.label or ''}": x.totals for x in report.conversations},
    }
    for heading, table in tables.items():
        if table.keys() - {NONE}:
            console.say()
            console.table([heading, *_FIGURES], ([name, *_figures(totals)] for name, totals in table.items()))
    for heading, tools in {"Most used tools": report.tools, "Most failing tools": report.failing_tools}.items():
        if tools:
            console.say()
            console.table([heading, "Calls", "Failed"], ((tool.name, tool.calls, tool.failed) for tool in tools))
    return None


def _figures(totals: Totals) -> list[object]:
    rate = None if totals.cache_hit_rate is None else f"{totals.cache_hit_rate:.0%}"
    counts = [totals.calls, totals.input, totals.cache_read, totals.cache_write, totals.output]
    return [*counts, rate, cost_in_words(totals)]
