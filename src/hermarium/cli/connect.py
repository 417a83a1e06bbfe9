"""The command that signs in to `hermes serve`."""

import sys

import click

from hermarium.bridge import connections
from hermarium.bridge.connections import Health
from hermarium.cli.console import Console, with_console
from hermarium.errors import BadRequest
from hermarium.harnesses.hermes.serve.rest import Credential
from hermarium.settings import data_folder


@click.command()
@click.argument("url", required=False)
@click.option("--local", is_flag=True, help="Use this machine's Hermes, and start `hermes serve` when it is needed.")
@click.option("--token-stdin", is_flag=True, help="Read the server's session token from standard input.")
@click.option("--username", help="Sign in with this name and a password.")
@click.option("--password-stdin", is_flag=True, help="Read the password from standard input.")
@click.option("--profile", help="One of Hermes' named profiles.")
@click.option("--name", help="What to call the connection. Default: its address.")
@click.option("--remove", metavar="NAME", help="Forget a connection. The last local one takes its server with it.")
@with_console
def connect(
    console: Console,
    url: str | None,
    local: bool,
    token_stdin: bool,
    username: str | None,
    password_stdin: bool,
    profile: str | None,
    name: str | None,
    remove: str | None,
) -> None:
    """Sign in to a `hermes serve`, so that coding agents can ask it things. Alone, it tests each connection.

    Example: hermarium connect http://127.0.0.1:9119 --token-stdin < token.txt
    """
    folder, profile = data_folder(), profile and profile.strip().lower()
    if sum(map(bool, (url, local, remove))) > 1:
        raise BadRequest("Give one of URL, --local and --remove.")
    if (not url and (token_stdin or username or password_stdin)) or (not (url or local) and (profile or name)):
        raise BadRequest("Those options need the server's URL.")
    if remove:
        removed = connections.remove(folder, remove)
        return console.answer({"removed": removed}, lambda _: console.say(f"Removed {removed}."))
    if url:
        made = connections.connect(folder, url, _credential(url, token_stdin, username, password_stdin), profile, name)
    elif local:
        made = connections.connect_locally(folder, profile, name)
    else:
        return _list(console, connections.check_connections(folder))
    hint = f"Give it to an agent with `hermarium mcp config CLIENT --connection {made.name}`."
    return console.answer(made, lambda _: console.say(f"{made.summary} {hint}"))


def _credential(url: str, token_stdin: bool, username: str | None, password_stdin: bool) -> Credential:
    if token_stdin and (username or password_stdin):
        raise BadRequest("Give a token or a password, not both.")
    if password_stdin and not username:
        raise BadRequest("A password needs --username.")
    if token_stdin:
        return Credential(token=_piped().strip())
    if username and password_stdin:
        return Credential(username=username, password=_piped().rstrip("\r\n"))
    gated = connections.needs_password(url)
    if not sys.stdin.isatty():
        raise BadRequest(f"This server needs {'--username and --password-stdin' if gated else '--token-stdin'}.")
    if gated:
        username = username or click.prompt("User name", err=True)
        return Credential(username=username, password=click.prompt("Password", hide_input=True, err=True))
    return Credential(token=click.prompt("HERMES_DASHBOARD_SESSION_TOKEN", hide_input=True, err=True).strip())


def _piped() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        raise BadRequest("Standard input is not UTF-8 text.") from None


def _list(console: Console, checked: list[Health]) -> None:
    def show(_: object) -> None:
        if checked:
            console.table(["Name", "Address", "State"], [(each.name, each.url, each.summary) for each in checked])
        else:
            console.say("There is no connection. Make one with `hermarium connect --local` or `hermarium connect URL`.")

    console.failed = not all(each.ok for each in checked)
    console.answer(checked, show)
