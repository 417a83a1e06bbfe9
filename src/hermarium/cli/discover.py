"""The command that looks at the sources themselves."""

import json

import click

from hermarium.cli.console import Console, with_console
from hermarium.ops import discover as discovering
from hermarium.settings import data_folder
from hermarium.settings.loading import load_settings


@click.command()
@click.option("--inspect", "source", metavar="SOURCE", help="Show its raw records beside what is read from them.")
@click.option("--limit", type=click.IntRange(1), default=3, show_default=True, help="How many of its newest sessions.")
@click.option("--records", type=click.IntRange(1), default=20, show_default=True, help="How many records of each.")
@with_console
def discover(console: Console, source: str | None, limit: int, records: int) -> None:
    """List each source with its path, state and counts. Nothing is stored.

    Example: hermarium discover --inspect opencode --limit 2
    """
    settings = load_settings(data_folder())
    if source is None:
        found = discovering.discover(settings)
        console.answer(found, lambda _: _list(console, found))
        console.fail(*(problem for each in found for problem in each.problems))
    else:
        inspection = discovering.inspect(settings, source, limit=limit, records=records)
        console.answer(inspection, lambda _: _show(console, inspection))
        console.fail(
            *inspection.problems, *(f"{each.id}: {each.problem}" for each in inspection.sessions if each.problem)
        )


def _list(console: Console, found: list[discovering.Discovered]) -> None:
    def state(each: discovering.Discovered) -> str:
        return f"off, {'found' if each.exists else 'not found'}" if each.state == "off" else each.state

    rows = [(each.source, state(each), each.sessions, each.records, each.path) for each in found]
    console.table(("Source", "State", "Sessions", "Records (about)", "Path"), rows)
    console.say()
    for each in found:
        if each.hint:
            console.say(f"{each.source}: {each.hint}")
    console.say(f"The settings are in {data_folder() / 'config.yaml'}")


def _show(console: Console, inspection: discovering.Inspection) -> None:
    def line(label: str, value: object) -> None:
        console.say(f"  {label:8}{json.dumps(value, ensure_ascii=False)}")

    for inspected in inspection.sessions:
        console.say(f"Session {inspected.id}", bold=True)
        line("session", inspected.session)
        for record in inspected.records:
            console.say()
            line("raw", record["raw"])
            for read in record["read"] or [record["flaw"] or "nothing said"]:
                line("copy" if record["inherited"] else "read", read)
        console.say()
    if not inspection.sessions:
        console.say(f"{inspection.source} has no sessions.")
