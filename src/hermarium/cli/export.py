"""The command that exports history."""

import click

from hermarium.cli.console import Console, with_console
from hermarium.history.bundle import bot_bundle


@click.command()
@click.argument("bot")
@click.option("--format", "form", type=click.Choice(["bundle"]), default="bundle", show_default=True)
@with_console
def export(console: Console, bot: str, form: str) -> None:
    """Export a bot's history.

    Example: hermarium export piccolo --format bundle
    """
    console.as_json = True
    with console.read() as view:
        console.answer(bot_bundle(view, bot), print)
