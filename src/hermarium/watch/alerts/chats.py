"""Alerts about how a bot does in its chats."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import takewhile
from typing import Any

import msgspec

from hermarium import days
from hermarium.days import DAY
from hermarium.harnesses.hermes.surfaces import surface_of
from hermarium.history import links
from hermarium.history.calendar import daily_counts, today
from hermarium.model import Health, Message
from hermarium.sync.capture.calls import Details
from hermarium.vault import View
from hermarium.vault.queries import health, records
from hermarium.vault.queries.bots import problems_by_bot
from hermarium.vault.queries.cron import jobs_of
from hermarium.vault.queries.memory import latest_versions
from hermarium.vault.queries.sessions import StoredSession, lane_of, sessions_matching
from hermarium.watch.alerts.alert import Alert, Subject, alert_of
from hermarium.watch.errors import in_words
from hermarium.watch.memory.history import timeline

_HOUR = 3600
_USUAL_DAYS = 14  # What "usually" looks back on.
_BUSY_DAYS, _SERVING_DAYS = 10, 3
_SILENCE = range(3, 31)  # Days. After a month, silence is the usual.
_PATIENCE = 600  # Seconds that an answer may take when no error is known.
_UNANSWERED_TOLD_FOR = 3 * DAY
_APOLOGY_WITHIN = 30
_LOOP = 5
_MEMORY_TOLD_FOR = 7


def gateway_down(subject: Subject) -> Iterator[Alert]:
    view, bot, now = subject
    state = health.health_of(view, bot.row_id)
    if state.down_since is None or now - state.down_since > _SILENCE.stop * DAY:
        return
    lately = view.sessions.c.last_at > state.down_since - _USUAL_DAYS * DAY
    if (
        state.down_since - (state.up_since or state.down_since) >= _HOUR
        or jobs_of(view, bot.row_id, view.cron_jobs.c.next_run_at.is_not(None))
        or _served_on_several_days(view, _chats(subject, lately))
    ):
        yield alert_of(view, "gateway_down", bot, links.bot_page(bot.id), state.down_since)


def unanswered(subject: Subject) -> Iterator[Alert]:
    """One for a bot, however many chats wait, since they have one cause. It leads to the oldest message."""
    view, bot, now = subject
    sessions = _chats(subject, view.sessions.c.last_at > now - _UNANSWERED_TOLD_FOR)
    latest = {(each.channel, each.chat or each.id): each for each in reversed(sessions)}
    state, waiting = health.health_of(view, bot.row_id), []
    for session in latest.values():
        if asked := _waiting_in(view, session, state):
            error = _model_error(view, session, asked[0], state)
            in_group = session.chat is not None and session.chat.kind not in (None, "dm")
            if error or (now - asked[0].at > _PATIENCE and not in_group):  # A group's talk may not be meant for it.
                waiting.append((asked[-1], session, error))
    if waiting:
        first, session, _ = min(waiting, key=lambda each: each[0].at)
        error = next((in_words(error) for _, _, error in reversed(waiting) if error), None)
        url = links.session_page(bot.id, session.id, first.id)
        yield alert_of(view, "unanswered", bot, url, first.at, error=error, channel=session.channel)


def tool_loop(subject: Subject) -> Iterator[Alert]:
    view, bot, now = subject
    for tool, count, since, message_id in health.failing_tools(view, bot.row_id, now - DAY, _LOOP):
        [last] = records.messages_with_ids(view, [message_id], with_tools=False)
        url = links.session_page(bot.id, last.session, last.id)
        yield alert_of(view, "tool_loop", bot, url, since, about=tool, tool=tool, count=count)


def memory_changed(subject: Subject) -> Iterator[Alert]:
    """It lasts for a week, or until the change is undone."""
    view, bot, _ = subject
    if not view.scope.owner or bot.harness != "hermes":
        return
    since, found = days.start_of(today(view) - timedelta(days=_MEMORY_TOLD_FOR), view.zone), {}
    for revision in timeline(view, bot.row_id, since):
        change, cause = revision.change, revision.cause
        if cause and cause.group and cause.sender not in view.vault.settings.alerts.trusted_senders:
            present = latest_versions(view, bot.row_id).get(change.file)
            before, after = (set((text or "").splitlines()) - {"§"} for text in (change.before, change.after))
            now = set((present.text or "").splitlines()) if present and not change.partial else after
            if (after - before) & now or (not after - before and (before - after) - now):
                found[change.file, cause.sender] = change.at
    for (file, sender), at in found.items():
        url = links.memory_page(bot.id, at)
        yield alert_of(view, "memory_changed", bot, url, at, about=(file, sender, at), file=file, sender=sender or "?")


def silent(subject: Subject) -> Iterator[Alert]:
    view, bot, _ = subject
    counts = daily_counts(view, bot.row_id)
    last = max(counts, default=None)
    if last is None or (today(view) - last).days not in _SILENCE or bot.row_id in problems_by_bot(view):
        return
    if sum(last - timedelta(days=ago) in counts for ago in range(_USUAL_DAYS)) >= _BUSY_DAYS:
        yield alert_of(view, "silent", bot, links.day_page(bot.id, last), days.end_of(last, view.zone), day=last)


def _chats(subject: Subject, condition: Any) -> list[StoredSession]:
    """Those that a gateway serves. At a terminal, people see for themselves that no answer came."""
    view, bot, _ = subject
    found = sessions_matching(view, view.sessions.c.bot_id == bot.row_id, lane_of(view.sessions) == "chat", condition)
    return [each for each in found if surface_of(each.channel) == "chat" and not each.merged]


def _served_on_several_days(view: View, sessions: list[StoredSession]) -> bool:
    moments = (at for each in sessions for at in (each.started_at, each.last_at))
    return len({days.day_of(at, view.zone) for at in moments}) >= _SERVING_DAYS


def _waiting_in(view: View, session: StoredSession, state: Health) -> list[Message]:
    """The messages since the bot last answered, latest first."""

    def is_no_answer(message: Message) -> bool:
        # When the model refuses, Hermes 0.22 stores a reply of its own, which no model finished.
        refused = state.refused_at is not None and abs(message.at - state.refused_at) < _APOLOGY_WITHIN
        return message.role == "human" or (refused and not message.finish_reason)

    said = records.messages_with_ids(view, health.last_said(view, session, 20), with_tools=False)
    asked = [each for each in takewhile(is_no_answer, said) if each.role == "human"]
    return [each for each in asked if not (each.gone or each.text.startswith("/"))]


def _model_error(view: View, session: StoredSession, asked: Message, state: Health) -> str | None:
    if state.refused_session == session.id and (state.refused_at or 0) >= asked.at:
        return state.refusal
    calls = records.calls_of(
        view, session.row_id, session.id, view.calls.c.at >= asked.at, view.calls.c.purpose == "main"
    )
    error = msgspec.json.decode(calls[-1].details, type=Details).error if calls and calls[-1].failed else None
    return error.get("message") or error.get("type") if error else None
