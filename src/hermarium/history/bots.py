"""Each bot with the totals of its history."""

from datetime import date

from msgspec import Struct

from hermarium.history.calendar import daily_counts
from hermarium.model import Problem
from hermarium.vault import View
from hermarium.vault.queries.activity import file_counts
from hermarium.vault.queries.bots import all_bots, find_bot, problems_by_bot


class BotSummary(Struct, kw_only=True):
    id: str
    name: str
    harness: str
    machine: str
    home: str
    model: str | None
    provider: str | None
    messages: int
    days: int
    files: int
    last_day: date | None
    errors: list[Problem]


def bot_summaries(view: View, only: str | None = None) -> list[BotSummary]:
    bots, files, problems = [find_bot(view, only)] if only else all_bots(view), file_counts(view), problems_by_bot(view)
    by_day = {bot.row_id: daily_counts(view, bot.row_id) for bot in bots}
    return [
        BotSummary(
            id=bot.id,
            name=bot.name,
            harness=bot.harness,
            machine=bot.machine_name,
            home=bot.home,
            model=bot.model,
            provider=bot.provider,
            messages=sum(by_day[bot.row_id].values()),
            days=len(by_day[bot.row_id]),
            files=files.get(bot.row_id, 0),
            last_day=max(by_day[bot.row_id], default=None),
            errors=problems.get(bot.row_id, []),
        )
        for bot in bots
    ]


def bot_row_id(view: View, name: str | None) -> int | None:
    """For the `bot` argument that narrows most jobs."""
    return find_bot(view, name).row_id if name else None
