"""Commands that run the web app."""

import logging
import os
import signal
import tempfile
import threading
import time
import webbrowser
from contextlib import suppress
from pathlib import Path

import click

from hermarium.cli.console import Console, with_console
from hermarium.history.links import base_url, sign_in
from hermarium.ops.tokens import owner_token
from hermarium.vault import Vault
from hermarium.web import server
lazy from hermarium.ops.demo import write_demo
lazy from hermarium.sync.freshness import nothing_found
lazy from hermarium.trace.capture import first_run_notice
lazy from hermarium.web.pages import warm_up

_FIRST_PAGE_SECONDS = 3  # Until then the processor belongs to starting up.

port_option = click.option("--port", type=click.IntRange(0, 65535), help="Instead of the `port` setting; 0 takes any.")
browser_option = click.option("--no-browser", is_flag=True, help="Only print the link.")


@click.command()
@port_option
@browser_option
@click.option("--quiet", is_flag=True, help="Leave the token out of the link, for output that goes to a log.")
@with_console
def serve(console: Console, port: int | None, no_browser: bool, quiet: bool) -> None:
    """Open the app, import in the background, and follow changes.

    Example: hermarium serve --port 8080 --no-browser
    """
    _serve(console, console.vault, port, no_browser, quiet=quiet, advise=True)


@click.command()
@port_option
@browser_option
@with_console
def demo(console: Console, port: int | None, no_browser: bool) -> None:
    """Open the app on six made-up bots. It reads none of your data, and leaves nothing behind.

    Example: hermarium demo --port 8080
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that being stopped still clears the folder.
    with tempfile.TemporaryDirectory(prefix="hermarium-demo-", ignore_cleanup_errors=True) as scratch:
        hermes, data = Path(scratch, "hermes"), Path(scratch, "data")
        # These outrank any setting, so they are what keeps every feature away from the real folders.
        os.environ.update(HERMES_HOME=str(hermes), HERMARIUM_HOME=str(data), STATE_DB="")
        write_demo(hermes, data)
        with console.vault as vault:
            console.catch_up()
            _serve(console, vault, port, no_browser)


def _serve(
    console: Console, vault: Vault, port: int | None, no_browser: bool, *, quiet: bool = False, advise: bool = False
) -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    listener = server.listen(vault.settings.host, vault.settings.port if port is None else port)
    vault.settings.port = listener.getsockname()[1]
    link = sign_in(vault.settings, owner_token(vault))
    shown = base_url(vault.settings) if quiet else link
    console.answer({"url": shown}, lambda _: console.say(f"Hermarium is at {shown}"))
    if not no_browser:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    threading.Thread(target=_once_started, args=[console, vault, advise], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run(vault, listener)


def _once_started(console: Console, vault: Vault, advise: bool) -> None:
    time.sleep(_FIRST_PAGE_SECONDS)

    if advise:
        for problem in nothing_found(vault):
            console.note(problem.message)
        if notice := first_run_notice(vault):
            console.note(notice)
    warm_up()
