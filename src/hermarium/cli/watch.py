"""Commands that say what the bots run and remember, and what is wrong."""

import click

from hermarium.cli.console import Console, bot_option, with_console
from hermarium.history.links import base_url
from hermarium.usage.totals import cost_in_words
from hermarium.vault import OWNER
from hermarium.watch import notices
from hermarium.watch.alerts import Alert, dismiss, list_alerts
from hermarium.watch.jobs import Job, list_jobs
from hermarium.watch.memory.history import Entry, list_memory

_MARKS = {"completed": ".", "failed": "x", "undelivered": "!", "running": ">", "unrecorded": "?"}
_MARKED = 12


@click.command()
@bot_option
@with_console
def jobs(console: Console, bot: str | None) -> None:
    """List the cron jobs, and how their runs went: "." is well, "x" failed and "!" was not delivered.

    Example: hermarium jobs --bot piccolo
    """
    with console.read() as view:
        console.answer(list_jobs(view, bot), lambda found: _print_jobs(console, found))


def _print_jobs(console: Console, found: list[Job]) -> None:
    if not found:
        return console.say("No cron jobs.")
    console.table(
        ["Bot", "Job", "State", "Schedule", "Latest", "Runs", "Failed", "Next run", "Cost"],
        (
            (
                job.bot,
                job.name,
                job.state,
                job.schedule or None,
                _strip(job),
                job.runs,
                job.failed,
                job.next_run_at,
                cost,
            )
            for job in found
            for cost in [cost_in_words(job.totals) if job.totals else "unknown" if job.cost is None else None]
        ),
    )
    troubled = [(job, job.last_error_at) for job in found if job.last_error_at]
    if troubled:
        console.say()
    for job, at in troubled:
        streak = f", {job.streak} in a row" if job.streak > 1 else ""
        console.say(f"{job.name} ({console.local(at)}{streak}): {job.last_error}")
    return None


def _strip(job: Job) -> str:
    return "".join(_MARKS[run.outcome] for run in reversed(job.latest[:_MARKED]))


@click.command()
@bot_option
@with_console
def memory(console: Console, bot: str | None) -> None:
    """Print what each bot remembers, and once did, with since when and at whose word.

    Example: hermarium memory --bot piccolo
    """
    with console.read() as view:
        console.answer(list_memory(view, bot), lambda found: _print_memory(console, found))


def _print_memory(console: Console, found: list[Entry]) -> None:
    if not found:
        return console.say("Nothing is remembered yet.")
    console.table(
        ["Bot", "File", "Since", "Until", "From", "Text"],
        (
            (each.bot, each.file, each.added_at, each.removed_at or "now", _source_of(each), _start_of(each.text))
            for each in sorted(found, key=lambda each: (each.bot, not each.current, each.file))
        ),
    )
    return None


def _source_of(entry: Entry) -> str:
    if (cause := entry.cause) is None:
        return "unknown"
    if cause.kind != "message":
        return {"cron": "a cron job", "review": "its own review"}[cause.kind]
    return f"{cause.sender or 'a message'}{f' in {cause.group}' if cause.group else ''}"


def _start_of(text: str) -> str:
    return text if len(text) <= 100 else f"{text[:100]}…"


@click.command()
@click.option("--all", "everything", is_flag=True, help="List the dismissed ones too.")
@click.option("--dismiss", "dismissed", metavar="ID", help="Hide this alert for as long as it lasts.")
@click.option("--notify", is_flag=True, help="Also send the notices that are due, as a running server does.")
@click.option("--test", is_flag=True, help="Only send a test notice to the addresses in the settings.")
@bot_option
@with_console
def alerts(
    console: Console, everything: bool, dismissed: str | None, notify: bool, test: bool, bot: str | None
) -> None:
    """List what needs your attention. The exit status is 1 if anything does.

    Example: hermarium alerts --notify
    """
    if test:
        console.fail(*(problems := notices.send_test(console.vault)))
        sent = len(console.vault.settings.alerts.notify) - len(problems)
        return console.answer({"sent": sent}, lambda _: console.say(f"Test notices sent: {sent}."))
    with console.read() as view:
        if dismissed:
            return console.answer(dismiss(console.vault, OWNER, dismissed), lambda _: console.say("Dismissed."))
        found = list_alerts(view, bot, everything=everything)
    console.answer(found, lambda _: _print_alerts(console, found))
    console.fail(*(notices.notify(console.vault) if notify else ()))
    console.failed |= any(not alert.dismissed for alert in found)
    return None


def _print_alerts(console: Console, found: list[Alert]) -> None:
    for alert in found:
        console.say(f"{alert.id}  {'(dismissed) ' * alert.dismissed}{alert.message}", bold=True)
        console.say(f"  {alert.advice}\n  {base_url(console.vault.settings)}{alert.url}")
    if not found:
        console.say("All is well.")
