"""Commands that read history."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Any

import click

from hermarium.cli.console import Console, bot_option, with_console
from hermarium.codec import dumps
from hermarium.errors import BadRequest
from hermarium.history import links
from hermarium.history.bots import bot_summaries
from hermarium.history.handoff import markdown_of
from hermarium.history.sessions import RECENT, ShownMessage, ShownSession, list_sessions, show_session
from hermarium.search.hits import Hit, Order, Search, filters_for, notes_on


def _as_day(_context: click.Context, _option: click.Parameter, value: datetime | None) -> date | None:
    return value.date() if value else None


def _period_and_channel(command: Callable[..., None]) -> Callable[..., None]:
    day = click.DateTime(["%Y-%m-%d"])
    for option in (
        click.option("--channel", help="Only this channel, such as telegram."),
        click.option("--until", type=day, callback=_as_day, help="The last day."),
        click.option("--since", type=day, callback=_as_day, help="The first day."),
    ):
        command = option(command)
    return command


@click.command()
@bot_option
@with_console
def bots(console: Console, bot: str | None) -> None:
    """List the bots.

    Example: hermarium bots --json
    """
    with console.read() as view:
        found = bot_summaries(view, bot)
    headings = ["Bot", "Name", "Model", "Provider", "Messages", "Days", "Files", "Last active", "Machine"]
    rows = [(b.id, b.name, b.model, b.provider, b.messages, b.days, b.files, b.last_day, b.machine) for b in found]
    console.answer(found, lambda _: console.table(headings, rows))


@click.command()
@click.option(
    "--all", "everything", is_flag=True, help=f"Not only the last {RECENT}; cron runs, subagents and merged ones too."
)
@_period_and_channel
@bot_option
@with_console
def sessions(
    console: Console, everything: bool, since: date | None, until: date | None, channel: str | None, bot: str | None
) -> None:
    """List sessions, most recently active first.

    Example: hermarium sessions --bot piccolo --channel telegram --since 2026-06-01
    """
    with console.read() as view:
        found = list_sessions(view, bot, everything=everything, since=since, until=until, channel=channel)
    rows = [
        (s.id, s.bot, s.channel, s.last_at, s.message_count, f"{s.label or '-'}{' (gone)' * s.gone}") for s in found
    ]
    console.answer(
        found, lambda _: console.table(["Session", "Bot", "Channel", "Last active", "Messages", "Title"], rows)
    )


@click.command()
@click.argument("session_id", metavar="ID")
@click.option("--markdown", is_flag=True, help="The whole conversation with its tool calls, masked, for another agent.")
@bot_option
@with_console
def show(console: Console, session_id: str, markdown: bool, bot: str | None) -> None:
    """Print what was said in a session. The start of its id will do.

    Example: hermarium show 20260622_090000
    """

    def render(session: ShownSession) -> None:
        console.say(session.label or session.id, bold=True)
        lineage = f", {session.relation} of {session.parent}" if session.parent else ""
        console.say(
            f"{session.id} of {session.bot}, {session.channel}{lineage}{', gone from its source' * session.gone}"
        )
        if session.resume:
            console.say(f"Resume: {session.resume}")
        elif session.gone:
            console.say(f"If Hermes has pruned it, `hermarium revive {session.id}` puts it back.")
        for message in session.messages:
            _print_message(console, message)

    if markdown and console.as_json:
        raise BadRequest("Choose either --markdown or --json.")
    with console.read() as view:
        if markdown:
            console.answer(markdown_of(view, session_id, bot), console.say)
        else:
            console.answer(show_session(view, session_id, bot), render)


def _print_message(console: Console, message: ShownMessage) -> None:
    marks = " (undone)" * (message.state == "undone") + " (gone)" * message.gone
    colour = {"human": "cyan", "bot": "green"}.get(message.role, "yellow")
    console.say(f"\n{console.local(message.at)}  {message.sender or message.kind or message.role}{marks}", fg=colour)
    if message.text:
        console.say(message.text)
    for call in message.tool_calls:
        console.say(f"  > {call.name} {dumps(call.arguments)[:120]}{' (failed)' * call.failed}", dim=True)
    for file in message.files:
        console.say(f"  + {file.name} ({file.missing or f'{file.size:,} bytes'})", dim=True)


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("query", nargs=-1, required=True)
@click.option("--limit", type=click.IntRange(1, 1_000_000), default=20, show_default=True, help="How many hits.")
@click.option(
    "--order",
    type=click.Choice(["relevance", "newest"]),
    default="relevance",
    show_default=True,
    help="With newest, every word must match as it is written.",
)
@_period_and_channel
@click.option("--role", type=click.Choice(["human", "bot", "notice", "tool"]), help="Only this one's words.")
@click.option("--no-tools", is_flag=True, help="Leave out tool arguments and output.")
@bot_option
@with_console
def search(
    console: Console, /, query: tuple[str, ...], limit: int, order: Order, no_tools: bool, **filters: Any
) -> None:
    """Find what was said, in your own words. Titles, tool calls and documents are searched too.

    "Quotes" make a phrase, and a closing * a prefix.

    Example: hermarium search what did we decide about the warehouse lease
    """

    def render(hits: list[Hit]) -> None:
        for hit in hits:
            source = f"{hit.tool or hit.name or hit.sender or hit.kind}{'  (close)' * hit.close}"
            console.say(f"{console.local(hit.at)}  {hit.bot}  {hit.session or ''}  {source}", bold=True)
            console.say(f"  {hit.snippet}")
            console.say(f"  {links.base_url(console.vault.settings)}{hit.url}", dim=True)
        if not hits:
            console.say("Nothing matches.")

    with console.read() as view:
        asked = Search(view, " ".join(query), filters_for(view, tools=not no_tools, **filters), order)
        hits = asked.hits(limit)
    for note in notes_on(asked, hits):
        console.note(note)
    console.answer(hits, render)
