"""The command that imports history."""

import click

from hermarium.cli.console import Console, with_console
from hermarium.errors import HermariumError
from hermarium.model import Problem, SyncReport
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
            _embed(console, done)
        if not done.errors:
            unchanged.remember()
    counts = f"{done.sessions:,} sessions, {done.messages:,} messages, {done.files:,} files"
    console.answer(done, lambda _: console.say(f"New or changed: {counts}."))


def _embed(console: Console, done: SyncReport) -> None:
    from hermarium.sync.enrichment.embeddings import embed_messages

    try:
        with console.progress("Embedding") as progress:
            embed_messages(console.vault, progress)
    except HermariumError as error:
        done.errors.append(Problem("embeddings", str(error)))
        console.fail(done.errors[-1])
