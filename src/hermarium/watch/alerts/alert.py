"""An alert, and what each kind says."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from hermarium.codec import plain, stable_id
from hermarium.history.sessions import moment
from hermarium.redact import mask
from hermarium.vault import View
from hermarium.vault.queries.bots import StoredBot


class Wording(NamedTuple):
    """Pages translate these."""

    happened: str
    advice: str
    grave: bool = True


WORDINGS = {
    "source": Wording(
        "Part of %(bot)s's home can't be read.",
        "What is new there isn't being kept. Mend the cause, and `hermarium doctor` will confirm it.",
    ),
    "gateway_down": Wording(
        "%(bot)s's gateway has been down since %(since)s.",
        "It answers no chats and runs no jobs. Start it with `hermes gateway start`.",
    ),
    "unanswered": Wording(
        "%(bot)s has left a message on %(channel)s unanswered since %(since)s.",
        "Check the model's key and credit, and Hermes' log, then send the message again.",
    ),
    "job_failing": Wording(
        "%(bot)s's job “%(job)s” has been failing since %(since)s. Failed runs: %(count)s.",
        "Mend the cause, or pause the job with `hermes cron pause`.",
    ),
    "delivery_failing": Wording(
        "%(bot)s's job “%(job)s” runs, but has not been delivered since %(since)s.",
        "Check where it delivers to, and that the bot is still in that chat.",
    ),
    "job_overdue": Wording(
        "%(bot)s has jobs that are overdue since %(since)s: %(job)s.",
        "Jobs run only while the gateway does. Check it with `hermes cron status`.",
    ),
    "tool_loop": Wording(
        "%(bot)s's tool %(tool)s has failed %(count)s times in a row.",
        "Read its errors in the conversation, and stop the bot if it is still trying.",
    ),
    "memory_changed": Wording(
        "%(bot)s changed %(file)s at the word of %(sender)s, in a group chat.",
        "All of its chats go by that. Read the change, and have the bot undo it if it is wrong.",
        grave=False,
    ),
    "capture": Wording(
        "Capture has stopped for %(bot)s.",
        "The bot is not affected. `hermarium capture status` says what to do.",
        grave=False,
    ),
    "spike": Wording(
        "%(bot)s spent %(cost)s on %(day)s, against a usual %(usual)s a day.",
        "Usage shows which job, chat or model it went on.",
        grave=False,
    ),
    "silent": Wording(
        "%(bot)s is usually busy, but has been silent since %(day)s.",
        "Send it a message to see whether it answers.",
        grave=False,
    ),
    "budget": Wording(
        "%(bot)s: %(cost)s spent since %(day)s, over the budget of %(limit)s.",
        "Usage shows which job, chat or model it went on.",
        grave=False,
    ),
    "budget_unknown": Wording(
        "A budget names the bot %(bot)s, which doesn't exist.",
        "Correct `budgets` in the settings. `hermarium bots` lists the bots.",
        grave=False,
    ),
    "push_behind": Wording(
        "The push to %(server)s is behind.",
        "The server lacks what is new here. Run `hermarium push` to catch up, or to see why it fails.",
        grave=False,
    ),
}


class Alert(Struct, kw_only=True):
    id: str  # Of this occasion.
    topic: str  # The same for as long as the trouble lasts.
    kind: str
    bot: str | None
    message: str  # What happened, with the error.
    advice: str
    url: str
    since: datetime | None
    error: str | None
    values: dict[str, str]  # What fills the wording.
    dismissed: bool = False


def alert_of(
    view: View,
    kind: str,
    bot: StoredBot | None,
    url: str,
    since: float,
    /,
    *,
    about: object = "",
    error: str | None = None,
    **values: object,
) -> Alert:
    """`about` tells apart one bot's alerts of one kind. `since` is 0 where it isn't known."""
    named = {"bot": bot.name if bot else "", "since": f"{datetime.fromtimestamp(since, view.zone):%Y-%m-%d %H:%M}"}
    filled = {name: " ".join(mask(plain(str(value))).split())[:200] for name, value in (named | values).items()}
    wording, topic = WORDINGS[kind], stable_id(kind, bot and bot.key, about)
    return Alert(
        id=stable_id(topic, since or error)[:10],
        topic=topic,
        kind=kind,
        bot=bot.id if bot else None,
        message=wording.happened % filled + (f" {error}" if error else ""),
        advice=wording.advice,
        url=url,
        since=moment(since) if since else None,
        error=error,
        values=filled,
    )


class Subject(NamedTuple):
    """The bot that a check looks at."""

    view: View
    bot: StoredBot
    now: float
