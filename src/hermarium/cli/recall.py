"""Commands for the tool with which Hermes searches its own history."""

import sys

import click

from hermarium.bridge import recall_setup
from hermarium.bridge.recall_setup import RecallState
from hermarium.cli.console import Console, bot_option, with_console
from hermarium.codec import dumps
from hermarium.settings import data_folder
lazy from hermarium.bridge.recall import answer


@click.group()
def recall() -> None:
    """Let Hermes itself search what it has compressed or pruned.

    Example: hermarium recall install
    """


@recall.command()
@click.option("--own-chat", multiple=True, metavar="CHANNEL:ID", help="Your own chat, which may see everything.")
@bot_option
@with_console
def install(console: Console, own_chat: tuple[str, ...], bot: str | None) -> None:
    """Give each Hermes profile the recall tool. In a chat it sees only that chat; at the terminal, the whole bot.

    Example: hermarium recall install --own-chat telegram:1001
    """
    with console.read() as view:
        states = recall_setup.install(view, bot, own_chat)
    own = ", ".join(recall_setup.own_chats_in(console.vault.folder)) or "none; name yours with --own-chat"
    _report(console, states, "can now recall", f"Chats that see the whole bot: {own}.")


@recall.command()
@bot_option
@with_console
def uninstall(console: Console, bot: str | None) -> None:
    """Take the recall tool out of each Hermes profile.

    Example: hermarium recall uninstall --bot piccolo
    """
    with console.read() as view:
        _report(console, recall_setup.uninstall(view, bot), "no longer has the recall tool")


@recall.command("answer", hidden=True)
def answer_plugin() -> None:
    """Answer one request of the plugin, from standard input.

    Example: hermarium recall answer < request.json
    """
    click.echo(dumps(answer(data_folder(), sys.stdin.buffer.read())).encode())


def _report(console: Console, states: list[RecallState], outcome: str, *notes: str) -> None:
    def render(_: object) -> None:
        if done := [f"{state.bot} {outcome}." for state in states if not state.error]:
            console.say("\n".join([*done, *notes, "Restart a running gateway: hermes gateway restart"]))

    console.fail(*(f"{state.bot}: {state.error}" for state in states if state.error))
    console.answer(states, render)
