"""The command that imports history."""

import click

from hermarium.cli.console import Console, with_console
from hermarium.errors import HermariumError
from hermarium.harnesses import missing_places
from hermarium.model import Problem, SyncReport
lazy from hermarium.sync.enrichment.embeddings import embed_messages


@click.command()
@click.option("--full", is_flag=True, help="Read and derive every session again, to find edits and missing files.")
@with_console
def sync(console: Console, full: bool) -> None:
    """Copy new history into the vault.

    Example: hermarium sync
    """
    done = console.catch_up(patient=True, full=full)
    mistyped = [each for each in missing_places(console.vault.settings) if each not in done.errors]
    console.fail(*mistyped)
    done.errors += mistyped
    _embed(console, done)
    counts = f"{done.sessions:,} sessions, {done.messages:,} messages, {done.files:,} files"
    console.answer(done, lambda _: console.say(f"New or changed: {counts}."))


def _embed(console: Console, done: SyncReport) -> None:
    try:
        with console.progress("Embedding") as progress:
            embed_messages(console.vault, progress)
    except HermariumError as error:
        done.errors.append(Problem("embeddings", str(error)))
        console.fail(done.errors[-1])
