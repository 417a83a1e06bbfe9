"""Commands that look after an installation."""

from datetime import datetime
from pathlib import Path

import click

from hermarium.cli.console import Console, bot_option, with_console
from hermarium.history.links import sign_in
from hermarium.ops import backup as backing_up
from hermarium.ops import check as checking
from hermarium.ops import forget as forgetting
from hermarium.ops.doctor import Finding, examine
from hermarium.ops.secrets import FoundSecret, secrets_in_history
from hermarium.ops.service import Status, service_for
from hermarium.ops.tokens import stored_token


@click.command()
@with_console
def doctor(console: Console) -> None:
    """Look for faults in the sources, syncing, capture, the model, the connection and the vault.

    Example: hermarium doctor
    """

    def render(findings: list[Finding]) -> None:
        for finding in findings:
            colour = {"warning": "yellow", "error": "red"}.get(finding.status)
            console.say(f"{finding.status:8}{finding.area:12}{finding.message}", fg=colour)
            if finding.remedy:
                console.say(f"{'':20}{finding.remedy}")

    findings = examine()
    console.failed = any(finding.status == "error" for finding in findings)
    console.answer(findings, render)


@click.command()
@click.option("--rebuild", is_flag=True, help="First derive every message again from the kept rows, and index it.")
@with_console
def check(console: Console, rebuild: bool) -> None:
    """Verify the vault's records, files and search index.

    Example: hermarium check --rebuild
    """
    with console.progress("Rebuilding") as progress:
        checked = checking.check(console.vault, rebuild=rebuild, progress=progress)
    console.fail(*(f"{fault.message}. {fault.remedy}" for fault in checked.faults))
    console.answer(checked, lambda _: console.say("The vault is whole." if checked.ok else "The vault has faults."))


@click.command()
@click.argument("destination", type=click.Path(path_type=Path))
@with_console
def backup(console: Console, destination: Path) -> None:
    """Write a consistent copy of the vault and its settings into a new folder. A server may be running.

    Example: hermarium backup ~/backups/hermarium-june
    """
    console.catch_up()
    done = backing_up.back_up(console.vault, destination)
    _name_lost(console, done.lost)
    console.answer(
        done, lambda _: console.say(f"Wrote {done.size / 1e6:,.1f} MB. To open it, set HERMARIUM_HOME to {done.path}")
    )


@click.command()
@click.argument("backup", type=click.Path(path_type=Path))
@with_console
def load(console: Console, backup: Path) -> None:
    """Fill an empty vault from a backup, tokens included. This moves a vault between SQLite and PostgreSQL.

    Example: hermarium load ~/backups/hermarium-june
    """
    done = backing_up.load(console.vault, backup)
    _name_lost(console, done.lost)
    console.answer(done, lambda _: console.say(f"Loaded {done.bots:,} bots and the bytes of {done.blobs:,} files."))


def _name_lost(console: Console, names: list[str]) -> None:
    console.fail(*(f"The bytes of {name} are lost, so they were not copied. See `hermarium check`." for name in names))


@click.command()
@click.option("--message", metavar="ID", help="One message, by the id in `show --json` or in its link.")
@click.option("--session", metavar="ID", help="One session, and whatever is added to it later.")
@click.option("--before", type=click.DateTime(["%Y-%m-%d"]), help="Everything before this day.")
@click.option("--bot", metavar="BOT", help="Only in this bot. Alone: the whole bot, which is never synced again.")
@click.option("--confirm", is_flag=True, help="Do it. Without this, only say what would go.")
@with_console
def forget(
    console: Console, message: str | None, session: str | None, before: datetime | None, bot: str | None, confirm: bool
) -> None:
    """Remove history from the vault for good. No sync or push brings it back, and the source is not touched.

    Example: hermarium forget --before 2026-01-01 --bot piccolo --confirm
    """

    def render(done: forgetting.Forgotten) -> None:
        counts = f"{done.sessions:,} sessions, {done.messages:,} messages and {done.files:,} files"
        what = f"{', '.join(done.named) or 'nothing'} ({counts})"
        console.say(f"Forgot {what}." if done.confirmed else f"This would forget {what}. Add --confirm to do it.")
        for place in done.still_in:
            console.say(f"Some of it is also in {place}, which stays.")
        for file in done.remembered_in:
            console.say(
                f"{file} still holds some of it, so the bot knows it and the vault keeps that version of the file. "
                "Take it out of the file in the bot's home, and the next sync erases it from every version."
            )

    console.catch_up(patient=True)
    day = before.date() if before else None
    console.answer(
        forgetting.forget(console.vault, message=message, session=session, before=day, bot=bot, confirm=confirm), render
    )


@click.command()
@bot_option
@with_console
def secrets(console: Console, bot: str | None) -> None:
    """List the passwords, keys and tokens in the history, masked, with the messages that hold them.

    Example: hermarium secrets --bot piccolo
    """

    def render(found: list[FoundSecret]) -> None:
        rows = [
            (each.kind, each.masked, at.bot, at.session, at.part, at.message) for each in found for at in each.places
        ]
        if rows:
            console.table(["Kind", "Secret", "Bot", "Session", "In", "Message"], rows)
        advice = "Change each of them, then remove it with `hermarium forget --message ID --confirm`."
        console.say(advice if rows else "No secret was found.")

    with console.read() as view:
        console.answer(secrets_in_history(view, bot), render)


@click.group()
def service() -> None:
    """Keep the server running, with systemd, launchd or Task Scheduler.

    Example: hermarium service install
    """


@service.command()
@with_console
def install(console: Console) -> None:
    """Start the server now and at every sign-in, and restart it if it stops.

    Example: hermarium service install
    """
    _report(console, service_for(console.vault.folder).install())


@service.command()
@with_console
def status(console: Console) -> None:
    """Say whether the service is installed and running.

    Example: hermarium service status
    """
    _report(console, service_for(console.vault.folder).status())


@service.command()
@with_console
def uninstall(console: Console) -> None:
    """Stop and remove the service. The vault stays.

    Example: hermarium service uninstall
    """
    _report(console, service_for(console.vault.folder).uninstall())


def _report(console: Console, found: Status) -> None:
    state = "running" if found.running else "installed, but not running" if found.installed else "not installed"
    console.answer(found, lambda _: console.say(f"The {found.manager} service is {state} ({found.path})."))
    if found.installed:
        console.note(f"Hermarium is at {sign_in(console.vault.settings, stored_token(console.vault))}")
