"""Commands that read history."""

from datetime import datetime

import click

from hermarium.cli.console import Console, bot_option, with_console
from hermarium.codec import dumps
from hermarium.history import links
from hermarium.history.bots import bot_summaries
from hermarium.history.sessions import RECENT, ShownMessage, ShownSession, list_sessions, show_session
from hermarium.search import hits as searching

_DAY = click.DateTime(["%Y-%m-%d"])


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
@bot_option
@with_console
def sessions(console: Console, everything: bool, bot: str | None) -> None:
    """List sessions, most recently active first.

    Example: hermarium sessions --bot piccolo
    """
    with console.read() as view:
        found = list_sessions(view, bot, everything=everything)
    rows = [
        (s.id, s.bot, s.channel, s.last_at, s.message_count, f"{s.title or '-'}{' (gone)' * s.gone}") for s in found
    ]
    console.answer(
        found, lambda _: console.table(["Session", "Bot", "Channel", "Last active", "Messages", "Title"], rows)
    )


@click.command()
@click.argument("session_id", metavar="ID")
@bot_option
@with_console
def show(console: Console, session_id: str, bot: str | None) -> None:
    """Print what was said in a session. The start of its id will do.

    Example: hermarium show 20260622_090000
    """

    def render(session: ShownSession) -> None:
        console.say(session.title or session.id, bold=True)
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

    with console.read() as view:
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
@click.option("--since", type=_DAY, help="The first day.")
@click.option("--until", type=_DAY, help="The last day.")
@click.option("--role", type=click.Choice(["human", "bot", "notice", "tool"]), help="Only this one's words.")
@click.option("--channel", help="Only this channel, such as telegram.")
@click.option("--no-tools", is_flag=True, help="Leave out tool arguments and output.")
@bot_option
@with_console
def search(
    console: Console,
    query: tuple[str, ...],
    limit: int,
    since: datetime | None,
    until: datetime | None,
    role: str | None,
    channel: str | None,
    no_tools: bool,
    bot: str | None,
) -> None:
    """Search every bot's text, titles, tool calls and file names.

    All words must match. "Quotes" make a phrase, and a closing * a prefix.

    Example: hermarium search '"warehouse lease" depos*' --limit 5
    """

    def render(hits: list[searching.Hit]) -> None:
        for hit in hits:
            console.say(f"{console.local(hit.at)}  {hit.bot}  {hit.session or ''}  {hit.tool or hit.kind}", bold=True)
            console.say(f"  {hit.snippet}")
            console.say(f"  {links.base_url(console.vault.settings)}{hit.url}", dim=True)
        if not hits:
            console.say("Nothing matches.")

    with console.read() as view:
        days = since.date() if since else None, until.date() if until else None
        hits = searching.search(
            view,
            " ".join(query),
            bot=bot,
            since=days[0],
            until=days[1],
            role=role,
            channel=channel,
            tools=not no_tools,
            limit=limit,
        )
    console.answer(hits, render)
