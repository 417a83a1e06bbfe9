"""How each bot is doing."""

import time
from collections import Counter
from datetime import timedelta
from typing import Literal

from msgspec import Struct

from hermarium.history.calendar import daily_counts, today
from hermarium.history.memo import settled_and_live, until_changed, until_sessions_change
from hermarium.model import File, Problem
from hermarium.redact import mask
from hermarium.vault import View
from hermarium.vault.queries import activity, files
from hermarium.vault.queries.bots import StoredBot, all_bots, problems_by_bot
from hermarium.vault.queries.sessions import StoredSession, recent_sessions

_DAY = 86_400
_SPARKLINE_DAYS = 30


class BotCard(Struct, kw_only=True):
    bot: StoredBot
    status: Literal["error", "active", "idle", "empty"]
    last_at: float | None
    messages: int
    days: int
    recent: list[int]  # Messages on each of the last days, today last.
    problems: list[Problem]


class Centre(Struct, kw_only=True):
    card: BotCard
    storage: files.Storage
    latest_conversation: StoredSession | None
    latest_file: File | None


def is_picture(avatar: str | None) -> bool:
    """Any other avatar is shown as text."""
    return (avatar or "").lower().endswith((".png", ".jpg", ".jpeg", ".gif", ".webp"))


def source_problems(view: View, only: StoredBot | None = None) -> list[tuple[StoredBot, list[Problem]]]:
    found = problems_by_bot(view)
    return [
        (bot, [Problem(mask(each.source), mask(each.message)) for each in found[bot.row_id]])
        for bot in ([only] if only else all_bots(view) if found else [])
        if bot.row_id in found
    ]


def bot_cards(view: View, only: StoredBot | None = None) -> list[BotCard]:
    problems, now, cards = dict(source_problems(view, only)), today(view), []
    for bot in [only] if only else all_bots(view):
        counts, last_at = daily_counts(view, bot.row_id), activity.last_active(view, bot.row_id)
        fresh = last_at is not None and time.time() - last_at < _DAY
        cards.append(
            BotCard(
                bot=bot,
                status="error" if bot in problems else "active" if fresh else "idle" if last_at else "empty",
                last_at=last_at,
                messages=sum(counts.values()),
                days=len(counts),
                recent=[counts.get(now - timedelta(days=ago), 0) for ago in reversed(range(_SPARKLINE_DAYS))],
                problems=problems.get(bot, []),
            )
        )
    return sorted(cards, key=lambda card: card.bot.name.casefold())


def command_centre(view: View, bot: StoredBot) -> Centre:
    return Centre(
        card=bot_cards(view, bot)[0],
        storage=_storage(view, bot.row_id),
        latest_conversation=next(iter(recent_sessions(view, bot_id=bot.row_id, limit=1)), None),
        latest_file=next(iter(files.newest_files(view, *files.matching(view, bot.row_id), limit=1)), None),
    )


@until_changed
def channel_counts(view: View, bot_id: int | None) -> dict[str, int]:
    """Messages by channel, the busiest first."""
    counts = Counter[str]()
    if bot_id is None:
        for bot in all_bots(view):
            counts.update(channel_counts(view, bot.row_id))
    else:
        for sessions in settled_and_live(bot_id):
            counts.update(_messages_by_channel(view, sessions))
    return dict(counts.most_common())


_storage = until_changed(files.storage_of)
_messages_by_channel = until_sessions_change(activity.messages_by_channel)
