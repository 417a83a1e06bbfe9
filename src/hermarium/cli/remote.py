"""Commands for a history that several machines share."""

import sys
from contextlib import closing, suppress

import click

from hermarium.cli.console import Console, with_console
from hermarium.errors import HermariumError
from hermarium.ops import tokens
from hermarium.remote import fetch as fetching
from hermarium.remote import push as pushing
from hermarium.remote.client import Outage, Server
from hermarium.remote.follow import keep_pushing
from hermarium.sync.follow import Follower
from hermarium.vault.owner.tokens import remove_token


@click.command()
@click.argument("url", required=False)
@click.option("--token-stdin", is_flag=True, help="Read the server's token from standard input, and remember it.")
@click.option("--follow", is_flag=True, help="Keep syncing and pushing, through outages, until stopped.")
@with_console
def push(console: Console, url: str | None, token_stdin: bool, follow: bool) -> None:
    """Send a Hermarium server what it lacks of this machine's history. URL is `push.url` if you leave it out.

    Example: hermarium push https://history.example.org --token-stdin < token.txt
    """
    with closing(pushing.connect(console.vault, url, sys.stdin.read().strip() if token_stdin else None)) as server:
        if follow:
            return _follow(console, url)
        errors = console.catch_up(patient=True).errors
        pushed = pushing.push(console.vault, server)
    console.fail(*pushed.errors)
    pushed.errors += errors
    return console.answer(pushed, lambda done: console.say(_described(done)))


@click.command()
@click.argument("url")
@click.option("--token-stdin", is_flag=True, required=True, help="Read the server owner's token from standard input.")
@click.option("--machine", help="The name of the machine whose history it is, if this one is called otherwise.")
@with_console
def fetch(console: Console, url: str, token_stdin: bool, machine: str | None) -> None:
    """Get a machine's history back from the server that it pushed to. The token is not remembered.

    Example: hermarium fetch https://history.example.org --machine old-laptop --token-stdin < token.txt
    """

    def render(done: fetching.Fetched) -> None:
        console.say(f"Fetched {done.messages:,} messages and {done.files:,} files of {', '.join(done.bots)}.")

    with closing(Server(url, sys.stdin.read().strip())) as server:
        fetched = fetching.fetch(console.vault, server, machine)
    console.fail(*fetched.errors)
    console.answer(fetched, render)


def _follow(console: Console, url: str | None) -> None:
    follower, last = Follower(console.vault), ""
    follower.start()
    try:
        with suppress(KeyboardInterrupt):
            for outcome in keep_pushing(console.vault, url):
                if isinstance(outcome, HermariumError) and not isinstance(outcome, Outage):
                    raise outcome
                line = f"{outcome} Trying again." if isinstance(outcome, Outage) else _described(outcome)
                if line != last:
                    console.note(last := line)
                    console.fail(*getattr(outcome, "errors", ()))
    finally:
        follower.stop()


def _described(done: pushing.Pushed) -> str:
    return f"Sent {done.sessions:,} sessions, {done.messages:,} messages and {done.files:,} files."


@click.group()
def token() -> None:
    """Manage the tokens that may only read some bots or only push, and the signed-in browsers.

    Example: hermarium token create ana --bot piccolo
    """


@token.command()
@click.argument("name")
@click.option("--bot", "bots", multiple=True, metavar="BOT", help="It may read this bot. Repeat for more.")
@click.option("--push", "pushes", is_flag=True, help="It may push, for the first new machine that uses it.")
@click.option("--machine", help="It may push for this machine, which has pushed before.")
@with_console
def create(console: Console, name: str, bots: tuple[str, ...], pushes: bool, machine: str | None) -> None:
    """Make a token and print it, once.

    Example: hermarium token create laptop --push
    """
    if bots:
        console.catch_up()
    secret = tokens.create_token(console.vault, name, bots, pushes=pushes, machine=machine)
    console.answer({"name": name, "token": secret}, lambda _: console.say(secret))


@token.command("list")
@with_console
def list_tokens(console: Console) -> None:
    """List the tokens and the signed-in browsers, without their secrets.

    Example: hermarium token list
    """
    found = tokens.list_tokens(console.vault)
    rows = [
        (
            each.name,
            f"as {each.signed_in_with}" if each.device else "push" if each.pushes else "read",
            ", ".join(each.bots) or None,
            each.device or each.machine,
            each.created_at,
        )
        for each in found
    ]
    console.answer(found, lambda _: console.table(["Name", "May", "Bots", "Machine", "Created"], rows))


@token.command()
@with_console
def rotate(console: Console) -> None:
    """Replace the owner's token and print the new one. A running server follows at once.

    Example: hermarium token rotate
    """
    secret = tokens.change_owner_token(console.vault)
    console.answer({"token": secret}, lambda _: console.say(secret))


@token.command()
@click.argument("name")
@with_console
def revoke(console: Console, name: str) -> None:
    """End a token, or a browser's sign-in, at once.

    Example: hermarium token revoke laptop
    """
    remove_token(console.vault, name)
    console.answer({"revoked": name}, lambda _: console.say(f"Revoked {name}."))
