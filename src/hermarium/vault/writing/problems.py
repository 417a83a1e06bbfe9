"""What is wrong with a bot's source, kept so that pages can show it."""

import time
from collections.abc import Sequence

from sqlalchemy import delete, update

from hermarium.codec import plain
from hermarium.model import Problem
from hermarium.vault.schema import bots, problems
from hermarium.vault.transaction import Transaction

_EVENTS_SHOWN_FOR = 7 * 86_400


def record_problems(
    transaction: Transaction, bot_id: int, standing: Sequence[Problem], events: Sequence[Problem] = ()
) -> None:
    """`standing` problems replace the last pass's. `events` happened once, and are shown for a week."""
    now = time.time()
    stale = (problems.c.bot_id == bot_id) & (problems.c.until.is_(None) | (problems.c.until < now))
    before = transaction.execute(delete(problems).where(stale).returning(problems.c.source, problems.c.message)).all()
    rows = [
        (bot_id, plain(problem.source), plain(problem.message), until)
        for group, until in ((standing, None), (events, now + _EVENTS_SHOWN_FOR))
        for problem in group
    ]
    transaction.insert(problems, problems.columns.keys(), rows)
    if set(map(tuple, before)) != {row[1:3] for row in rows}:
        transaction.execute(update(bots).where(bots.c.id == bot_id).values(seq=transaction.seq))
