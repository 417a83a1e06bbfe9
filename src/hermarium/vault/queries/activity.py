"""How much was said, and on which days."""

from datetime import date

from sqlalchemy import ColumnElement, func, select

from hermarium import days
from hermarium.vault.scope import View
from hermarium.vault.sql import day_number


def messages_by_day(view: View, *conditions: ColumnElement[bool]) -> dict[int, dict[date, int]]:
    """For each bot, how many messages people and the bot exchanged on each day, oldest first."""
    activity, day = view.activity, day_number(view.zone)
    query = select(activity.c.bot_id, day, func.sum(activity.c.messages)).where(*conditions)
    counts: dict[int, dict[date, int]] = {}
    for bot_id, number, count in view.all(query.group_by(activity.c.bot_id, day).order_by(activity.c.bot_id, day)):
        counts.setdefault(bot_id, {})[days.from_number(number)] = int(count)
    return counts


def file_counts(view: View) -> dict[int, int]:
    counted = select(view.files.c.bot_id, func.count()).group_by(view.files.c.bot_id)
    return {bot_id: count for bot_id, count in view.all(counted)}
