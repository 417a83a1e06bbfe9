"""The MCP server's command. It avoids `console`, whose imports would delay every client's start."""

import json
from collections.abc import Callable
from typing import Any

import click

from hermarium.mcp.clients import CLIENTS, setup_for
lazy from hermarium.bridge.access import Access
lazy from hermarium.mcp.server import serve
lazy from hermarium.settings import data_folder


def _server_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--read-only", is_flag=True, help="Leave out the tool that sends."),
        click.option("--agent", metavar="NAME", help="Who is asking. Default: the client's name and working folder."),
        click.option("--all-bots", is_flag=True, help="Read every bot."),
        click.option("--bot", multiple=True, metavar="BOT", help="Also read this bot. Repeat for more."),
        click.option(
            "--connection", metavar="NAME", help="Only this connection. Sending needs it where there are several."
        ),
    ):
        command = option(command)
    return command


@click.group(invoke_without_command=True)
@_server_options
@click.pass_context
def mcp(
    context: click.Context,
    connection: str | None,
    bot: tuple[str, ...],
    all_bots: bool,
    agent: str | None,
    read_only: bool,
) -> None:
    """Let a coding agent read Hermes and ask it things. The agent's client runs this, over stdio.

    Example: hermarium mcp --read-only --bot piccolo
    """
    if context.invoked_subcommand is None:
        serve(
            Access(
                folder=data_folder(),
                connection=connection,
                bots=bot,
                all_bots=all_bots,
                agent_name=agent,
                read_only=read_only,
            )
        )


@mcp.command()
@click.argument("client", type=click.Choice(list(CLIENTS), case_sensitive=False))
@_server_options
@click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")
@click.pass_context
def config(context: click.Context, /, client: str, as_json: bool, **options: Any) -> None:
    """Print the set-up that gives a client this server, with the options given here.

    Example: hermarium mcp config claude-code
    """
    setup = setup_for(client, [*_as_words(context.parent.params if context.parent else {}), *_as_words(options)])
    if as_json:
        click.echo(json.dumps(setup._asdict()))
    else:
        click.echo(setup.where, err=True)
        click.echo(setup.text)


def _as_words(options: dict[str, Any]) -> list[str]:
    pairs = [("--connection", options.get("connection")), ("--agent", options.get("agent"))]
    pairs += [("--bot", bot) for bot in options.get("bot", ())]
    switches = [f"--{name.replace('_', '-')}" for name in ("all_bots", "read_only") if options.get(name)]
    return [str(word) for pair in pairs if pair[1] for word in pair] + switches
