"""Commands that run the web app."""

import logging
import threading
import webbrowser
from contextlib import suppress
from urllib.parse import quote

import click

from hermarium.cli.console import Console, with_console
from hermarium.history.links import base_url
from hermarium.ops.tokens import owner_token
from hermarium.vault import Vault
from hermarium.web import server

port_option = click.option("--port", type=click.IntRange(0, 65535), help="Instead of the `port` setting; 0 takes any.")
browser_option = click.option("--no-browser", is_flag=True, help="Only print the link.")


@click.command()
@port_option
@browser_option
@with_console
def serve(console: Console, port: int | None, no_browser: bool) -> None:
    """Open the app, import in the background, and follow changes.

    Example: hermarium serve --port 8080 --no-browser
    """
    _serve(console, console.vault, port, no_browser)


def _serve(console: Console, vault: Vault, port: int | None, no_browser: bool) -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    listener = server.listen(vault.settings.host, vault.settings.port if port is None else port)
    vault.settings.port = listener.getsockname()[1]
    link = f"{base_url(vault.settings)}/?token={quote(owner_token(vault))}"
    console.answer({"url": link}, lambda _: console.say(f"Hermarium is at {link}"))
    if not no_browser:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    with suppress(KeyboardInterrupt):
        server.run(vault, listener)
