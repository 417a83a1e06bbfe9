"""What sessions used, priced, and marked with when and for whom. Every total is a sum of these entries."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from datetime import date
from typing import NamedTuple

from hermarium.days import day_of
from hermarium.harnesses.hermes.cron import SESSION_PREFIX, job_of
from hermarium.model import Usage
from hermarium.usage.apportion import COUNTERS, shares_of
from hermarium.usage.prices import priced, tier_starts
from hermarium.usage.totals import Totals, summed
from hermarium.vault import View
from hermarium.vault.queries.activity import Sessions
from hermarium.vault.queries.sessions import StoredSession
from hermarium.vault.queries.spending import SessionUse, active_in, copied_until, session_use, with_ancestors

NONE = "(none)"  # Stands for the usage that has no job, chat, sender or project.


class Entry(NamedTuple):
    """Subagents and continuations have the job, chat, project and id of the conversation that they belong to."""

    day: date
    model: str
    channel: str
    job: str
    chat: str
    sender: str
    project: str
    conversation: str
    totals: Totals
    senders_totals: Totals  # The same, but apportioned also if a group's usage was shared out among its members.


def entries_in(view: View, which: Sessions, since: date, until: date, *, of_jobs: bool = False) -> list[Entry]:
    """What a copied profile shares with its original counts only there. `of_jobs` skips what can't belong to a job."""
    wanted, stored = active_in(view, which, since, until), view.sessions.c
    if of_jobs:
        wanted = wanted.where(stored.uid.startswith(SESSION_PREFIX) | stored.parent.is_not(None))
    sessions = session_use(view, wanted, tier_starts)
    known, copied = with_ancestors(view, which.bot_id, sessions), copied_until(view, wanted)
    own = ((each, after) for each in sessions if (after := copied.get(each.row_id, -1.0)) < each.last_at)
    return [entry for each, after in own for entry in _entries(view, each, known, after) if since <= entry.day <= until]


def session_usage(view: View, session: StoredSession) -> Usage | None:
    """All that one session used by itself. One unknown price makes the cost unknown."""
    [found] = session_use(view, [session.row_id], tier_starts)
    entries = list(_entries(view, found, with_ancestors(view, session.bot_id, [found])))
    totals = summed(entry.totals for entry in entries)
    if not totals.tokens and totals.cost is None:
        return None
    return Usage(
        model=", ".join(dict.fromkeys(entry.model for entry in entries)),
        cost=None if totals.unpriced else totals.cost,
        cost_estimated=totals.estimated,
        **{name: getattr(totals, name) for name in COUNTERS},
    )


def _entries(view: View, session: SessionUse, known: Mapping[str, SessionUse], after: float = -1.0) -> Iterator[Entry]:
    line, zone, prices = _line_of(session, known), view.zone, view.vault.settings.prices
    root = line[-1]
    job, chat = job_of(root.id) or NONE, f"{root.chat} ({root.channel})" if root.chat else NONE
    project = root.cwd or session.cwd or NONE
    asking = next((each for each in line if each.turns), None)

    def place(at: float) -> tuple[date, str]:
        if asking is None:
            return day_of(at, zone), NONE
        asked_by = at if asking is session else session.started_at
        turn = max(bisect_right(asking.turns, asked_by, key=lambda each: each[0]) - 1, 0)
        return day_of(at, zone), asking.turns[turn][1] or NONE

    for at, usage, itemised, spread_over in shares_of(session, place):
        if at <= after:
            continue
        day, sender = place(at)
        usage, model = priced(usage, prices, day, itemised=itemised), usage.model or "unknown"
        totals = Totals.of(usage, apportioned=any(other != day for other, _ in spread_over))
        senders = Totals.of(usage, apportioned=True) if spread_over else totals
        yield Entry(day, model, session.channel, job, chat, sender, project, root.id, totals, senders)


def _line_of(session: SessionUse, known: Mapping[str, SessionUse]) -> list[SessionUse]:
    """The session, what it belongs to, and so on."""
    line = {session.id: session}
    while session.belongs_to and session.belongs_to in known and session.belongs_to not in line:
        session = known[session.belongs_to]
        line[session.id] = session
    return list(line.values())
