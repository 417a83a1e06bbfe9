"""What every command shares: the vault, `--json`, safe printing, errors and the exit status."""

import functools
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import IO, Any

import click
lazy import rich.console
lazy import rich.progress
lazy from rich.cells import cell_len

from hermarium.codec import dumps, harmless, harmless_json
from hermarium.errors import BadRequest, HermariumError
from hermarium.model import Problem, SyncReport
from hermarium.redact import mask
lazy from hermarium.sync.freshness import catch_up
lazy from hermarium.sync.progress import ShowProgress
lazy from hermarium.vault import OWNER, Vault, View

bot_option = click.option("--bot", metavar="BOT", help="Only this bot.")


class Console:
    def __init__(self, as_json: bool, cleanup: ExitStack) -> None:
        self.as_json, self._cleanup = as_json, cleanup
        self.failed = self.answered = False

    @functools.cached_property
    def vault(self) -> Vault:
        return self._cleanup.enter_context(Vault())

    def catch_up(self, *, patient: bool = False, full: bool = False) -> SyncReport:
        with self.progress("Importing") as progress:
            freshness = catch_up(self.vault, progress, patient=patient, full=full)
        if freshness.behind:
            self.note("Another Hermarium process is still importing, so this answer is behind.")
        if freshness.unread_documents:
            self.note(f"{freshness.unread_documents:,} documents aren't searchable yet. `hermarium sync` reads them.")
        self.fail(*freshness.report.errors)
        return freshness.report

    @contextmanager
    def read(self) -> Iterator[View]:
        """The vault, brought up to date."""
        self.catch_up()
        with self.vault.read(OWNER) as view:
            yield view

    def answer[T](self, value: T, render: Callable[[T], None]) -> None:
        """Print the command's one result."""
        self.answered = True
        if self.as_json:
            click.echo(harmless_json(dumps(value)).encode())
        else:
            render(value)

    @contextmanager
    def long_answer(self) -> Iterator[IO[bytes]]:
        """A file for JSON that is too large for memory. It is printed only once it is whole."""
        with tempfile.TemporaryFile(dir=self.vault.folder) as draft:
            yield draft
            self.answered = True
            draft.seek(0)
            shutil.copyfileobj(draft, sys.stdout.buffer)

    def say(self, text: object = "", **style: Any) -> None:
        click.echo(click.style(harmless(text), **style) if style else harmless(text))

    def note(self, text: object) -> None:
        click.echo(harmless(text), err=True)

    def fail(self, *problems: Problem | str) -> None:
        """Name what failed and go on. The command will exit with 1."""
        for problem in problems:
            self.failed = True
            self.note(
                mask(f"Error: {problem}" if isinstance(problem, str) else f"Error: {problem.source}: {problem.message}")
            )

    def table(self, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Columns are never cut or wrapped, so that ids can be copied."""
        cells = [[" ".join(harmless(self._cell(value)).split()) for value in row] for row in (headings, *rows)]
        widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
        for index, row in enumerate(cells):
            line = "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
            click.echo(click.style(line.rstrip(), bold=True) if index == 0 else line.rstrip())

    def _cell(self, value: object) -> object:
        if isinstance(value, datetime):
            return self.local(value)
        return f"{value:,}" if type(value) is int else "-" if value is None else value

    def local(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.vault.settings.zone):%Y-%m-%d %H:%M}"

    @contextmanager
    def progress(self, label: str) -> Iterator[ShowProgress]:
        """A bar on a terminal, once there is enough work to watch."""
        with ExitStack() as stack:

            @functools.cache
            def bar() -> ShowProgress:
                shown = stack.enter_context(
                    rich.progress.Progress(console=rich.console.Console(stderr=True), transient=True)
                )
                task = shown.add_task(label)
                return lambda done, total: shown.update(task, completed=done, total=total)

            watched = sys.stderr.isatty()
            yield lambda done, total: bar()(done, total) if watched and total > 5000 else None


def with_console(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `--json` and a `Console` as its first argument."""

    @click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")
    @functools.wraps(function)
    def run(*, as_json: bool = False, **options: Any) -> None:
        for stream in (sys.stdout, sys.stderr):
            getattr(stream, "reconfigure", dict)(errors="replace")
        with ExitStack() as cleanup:
            console, status = Console(as_json, cleanup), 1
            try:
                function(console, **options)
            except BrokenPipeError:
                raise
            except (HermariumError, OSError) as error:
                console.fail(str(error))
                status = 2 if isinstance(error, BadRequest) else 1
                if as_json and not console.answered:
                    click.echo(harmless_json(dumps({"error": mask(str(error))})).encode())
        if console.failed:
            sys.exit(status)

    return run
