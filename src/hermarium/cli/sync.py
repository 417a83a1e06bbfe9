"""The command that imports history."""

import click

from hermarium.cli.console import Console, with_console
from hermarium.model import SyncReport
from hermarium.ops.unchanged import Unchanged
from hermarium.settings import data_folder


@click.command()
@click.option("--full", is_flag=True, help="Reread every session, to find edits in place and files that were missing.")
@with_console
def sync(console: Console, full: bool) -> None:
    """Copy new history into the vault.

    Example: hermarium sync
    """
    unchanged, done = Unchanged(data_folder()), SyncReport()
    if full or not unchanged.holds():
        with console.vault:
            done = console.catch_up(patient=True, full=full)
        if not done.errors:
            unchanged.remember()
    counts = f"{done.sessions:,} sessions, {done.messages:,} messages, {done.files:,} files"
    console.answer(done, lambda _: console.say(f"New or changed: {counts}."))
