"""Alerts about Hermarium's own work: reading, capturing and pushing."""

from collections.abc import Iterator

from hermarium.history import links
from hermarium.remote.status import last_push
from hermarium.trace.capture import is_capturable, status_of
from hermarium.vault import View
from hermarium.vault.queries.bots import standing_problems
from hermarium.vault.queries.health import health_of
from hermarium.watch.alerts.alert import Alert, Subject, alert_of
from hermarium.watch.errors import in_words


def source(subject: Subject) -> Iterator[Alert]:
    view, bot, _ = subject
    troubles = [each.message for each in standing_problems(view, bot.row_id)]
    if trouble := next(iter(troubles), None) or health_of(view, bot.row_id).trouble:
        yield alert_of(view, "source", bot, links.bot_page(bot.id), 0, error=in_words(trouble))


def capture(subject: Subject) -> Iterator[Alert]:
    view, bot, _ = subject
    if view.scope.owner and is_capturable(view.vault, bot):
        status = status_of(view.vault, bot)
        if status.state == "stopped" or (status.state == "unreadable" and status.installed):
            since = status.last_captured.timestamp() if status.last_captured else 0
            yield alert_of(view, "capture", bot, links.bot_page(bot.id), since, error=in_words(status.trouble or ""))


def push_behind(view: View) -> Iterator[Alert]:
    last = last_push(view.vault) if view.scope.owner else None
    # Until a first push has been tried, nothing says for how long it has been due.
    if last and (since := last.at or last.failing_since) and (trouble := last.trouble):
        since = 0 if last.left else since
        yield alert_of(view, "push_behind", None, "/apps/bots", since, error=in_words(trouble), server=last.url)
