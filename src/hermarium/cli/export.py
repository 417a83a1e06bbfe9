"""The command that exports history."""

from datetime import datetime
from pathlib import Path
from typing import Any, get_args

import click

from hermarium.cli.console import Console, with_console
from hermarium.errors import BadRequest
from hermarium.history.datasets import write_jsonl
from hermarium.history.export import Format, Selection, filter_of, select_history, write_bundle
from hermarium.history.transcripts import file_name, markdown_tree, write_tree, write_zip
from hermarium.model import Lane
from hermarium.vault import View
lazy from hermarium.web.language import reader_of
lazy from hermarium.web.sharing import write_page

_PRINTABLE = {"bundle": write_bundle, "jsonl": write_jsonl}


@click.command()
@click.argument("bot")
@click.option("--format", "form", type=click.Choice(get_args(Format)), default="bundle", show_default=True)
@click.option("--out", type=click.Path(path_type=Path), help="A file. For markdown, a folder or a .zip.")
@click.option("--day", type=click.DateTime(["%Y-%m-%d"]), help="Only this day.")
@click.option("--session", metavar="ID", help="Only this session's conversation.")
@click.option("--lane", type=click.Choice(get_args(Lane)), help="Only chats, cron runs or subagents.")
@click.option("--channel", help="Only chats on this channel, such as telegram.")
@click.option("--chat", metavar="ID", help="Only this chat, by its id in `sessions --json`.")
@with_console
def export(
    console: Console, bot: str, form: Format, out: Path | None, day: datetime | None, session: str | None, **only: Any
) -> None:
    """Export a bot's history as JSON, as Markdown with its files, as a page for sharing, or as a dataset.

    Secrets are masked in the page, and only there.

    Example: hermarium export piccolo --format markdown --out piccolo --day 2026-06-22
    """
    if out is None and form not in _PRINTABLE:
        raise BadRequest(f"--format {form} needs --out.")
    console.as_json |= out is None
    with console.read() as view:
        selection = select_history(view, bot, day.date() if day else None, session, filter_of(**only))
        if out is None:
            with console.long_answer() as target:
                _PRINTABLE[form](view, selection, target)
        else:
            written = _write(console, view, selection, form, out.expanduser().absolute())
            console.answer({"out": str(written)}, lambda _: console.say(f"Wrote {written}"))


def _write(console: Console, view: View, selection: Selection, form: Format, out: Path) -> Path:
    if form == "markdown" and out.suffix.lower() != ".zip":
        write_tree(markdown_tree(view, selection, console.fail), out)
        return out
    if out.is_dir():
        out /= file_name(selection, form)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.touch(0o600)
    with out.open("wb") as target:
        if form == "markdown":
            write_zip(markdown_tree(view, selection, console.fail), target)
        elif form in _PRINTABLE:
            _PRINTABLE[form](view, selection, target)
        else:
            write_page(view, selection, reader_of("en", view.zone), target)
    return out
