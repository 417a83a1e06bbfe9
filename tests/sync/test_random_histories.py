"""Plays random histories against a made-up Hermes, and expects back, once, all that any sync could have seen."""

import os
import random
from dataclasses import dataclass, field

import pytest

from hermarium import harnesses
from hermarium.history.sessions import show_session
from hermarium.ops.check import check
from hermarium.sync import sync
from hermarium.vault import OWNER
from hermarium.vault.queries.kept import links_of, rows_of
from hermarium.vault.queries.sessions import recent_sessions

SEEDS = int(os.environ.get("TEST_SEEDS", 30))
# Few enough that runs of them repeat by chance.
WORDS = ["ok", "yes", "go on", "thanks"]
REPLIES = ["Done.", "Anything else?"]


@dataclass(eq=False)
class Said:
    session: str
    role: str
    text: str
    result: str | None = None
    rows: set = field(default_factory=set)  # The ids of the rows that hold it.
    seen_in: str | None = None  # A later session than its own, if that was pruned first.
    seen_itself: bool = False  # A sync saw its own row, and not only a copy.
    state_when_seen: str = "kept"
    state: str = "kept"


class Play:
    def __init__(self, hermes, vault, seed):
        self.hermes, self.vault, self.random = hermes, vault, random.Random(seed)
        self.said, self.open, self.ended, self.parents = [], [hermes.session()], [], {}
        self.keep_times = self.random.random() < 0.5
        self.steps, self.sources = [], harnesses.discover(vault.settings)

    def step(self):
        session = self.random.choice(self.open)
        moves = (
            [self.say] * 10 + [self.compress] * 2 + [self.sync] * 3 + [self.branch, self.undo, self.retry, self.prune]
        )
        move = self.random.choice(moves)
        self.steps.append((move.__name__, session))
        move(session)

    def holder(self, row):
        return next((said for said in self.said if row["id"] in said.rows), None)

    def last_row(self):
        return self.hermes.database.last_insert_rowid()

    def turns(self, session):
        return [row for row in self.hermes.context(session) if row["role"] == "user"]

    def say(self, session):
        unique = self.random.random() < 0.5
        text = f"question {len(self.said)}" if unique else self.random.choice(WORDS)
        self.said.append(Said(session, "human", text, rows={self.hermes.row(session, "user", text, after=45)}))
        if self.random.random() < 0.1:
            self.sync(session)
        if self.random.random() < 0.3:
            result = f"result {len(self.said)}"
            self.hermes.tool(session, "terminal", {"command": "ls"}, result)
            self.said.append(Said(session, "bot", "", result, {self.last_row() - 1}))
        reply = f"answer {len(self.said)}" if unique else self.random.choice(REPLIES)
        self.said.append(Said(session, "bot", reply, rows={self.hermes.row(session, "assistant", reply)}))

    def carry(self, originals, copies):
        for original, copy in zip(originals, copies, strict=True):
            if said := self.holder(original):
                said.rows.add(copy["id"])

    def compress(self, session):
        rows, turns = self.hermes.context(session), self.turns(session)
        if len(turns) < 4:
            return
        head = rows.index(turns[self.random.randint(0, 1)]) if rows[0]["role"] == "user" else 0
        tail = len(rows) - rows.index(turns[-self.random.randint(1, 2)])
        rotate = self.random.random() < 0.4
        options = {"head": head, "tail": tail, "rotate": rotate, "keep_times": self.keep_times}
        after = self.hermes.compress(session, f"summary {len(self.steps)}", **options)
        copies = self.hermes.context(after)
        self.carry(rows[:head] + rows[-tail:], copies[:head] + copies[head + 1 :])
        if rotate:
            self.succeed(session, after)

    def branch(self, session):
        if rows := self.hermes.context(session):
            child = self.hermes.branch(session)
            self.carry(rows, self.hermes.context(child))
            self.succeed(session, child)

    def succeed(self, session, child):
        self.open[self.open.index(session)], self.parents[child] = child, session
        self.ended.append(session)

    def last_turn(self, session):
        """Its messages, if it is the session's own and isn't the only one."""
        turns = self.turns(session)
        rows = [row for row in self.hermes.context(session) if turns and row["id"] >= turns[-1]["id"]]
        said = [self.holder(row) for row in rows if row["role"] != "tool"]
        return said if len(turns) > 1 and all(each and each.session == session for each in said) else []

    def undo(self, session):
        if turn := self.last_turn(session):
            self.hermes.undo(session)
            for said in turn:
                said.state = "undone"

    def retry(self, session):
        if turn := self.last_turn(session):
            kept = [row for row in self.hermes.context(session) if row["id"] < self.turns(session)[-1]["id"]]
            reply = f"another answer {len(self.said)}"
            self.hermes.retry(session, reply)
            *copies, prompt, answer = self.hermes.context(session)
            self.carry(kept, copies)
            self.said.append(Said(session, "human", turn[0].text, rows={prompt["id"]}))
            self.said.append(Said(session, "bot", reply, rows={answer["id"]}))

    def prune(self, _):
        if self.ended:
            self.hermes.prune(self.ended.pop(0))

    def sync(self, _):
        assert sync(self.vault, sources=self.sources, audit=None).errors == []  # As a server does.
        present = {row["id"]: row["session_id"] for row in self.hermes.select("messages", "true")}
        for said in self.said:
            if rows := said.rows & present.keys():
                said.seen_in = said.seen_in or present[min(rows)]
                said.seen_itself |= min(said.rows) in rows
                said.state_when_seen = said.state

    def hidden(self, vault):
        """What was said, although its own row was taken for a copy of something else."""
        with vault.read(OWNER) as view:
            sessions = {each.row_id: each.id for each in recent_sessions(view, background=True)}
            rows, links = rows_of(view, sessions), links_of(view, sessions)
        keys = {(row.session, row.number): int(row.key) for own in rows.values() for row in own}
        message_of = {keys[row.session, row.number]: row.own[-1].message for own in links.values() for row in own}
        first = {}
        linked = ((said, message_of.get(min(said.rows))) for said in self.said)
        return [said for said, message in linked if message and first.setdefault(message, said) is not said]


def played(hermes, vault, seed):
    play = Play(hermes, vault, seed)
    for _ in range(70):
        play.step()
    play.sync(None)
    return play


def derived(vault):
    with vault.read(OWNER) as view:
        sessions = {each.row_id: each.id for each in recent_sessions(view, background=True)}
        return [show_session(view, session) for session in sessions.values()], links_of(view, sessions)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_all_that_a_sync_could_have_seen_comes_back_once_and_in_order_and_a_rebuild_agrees(hermes, vault, seed):
    play = played(hermes, vault, seed)
    step_by_step = derived(vault)
    assert play.hidden(vault) == []
    assert check(vault, rebuild=True).faults == []
    assert derived(vault) == step_by_step
    with vault.read(OWNER) as view:
        for session in {said.seen_in for said in play.said if said.seen_in}:
            expected = [said for said in play.said if said.seen_in == session]
            found = [message for message in show_session(view, session).messages if message.role != "notice"]
            assert [(m.role, m.text, m.tool_calls[0].result if m.tool_calls else None) for m in found] == [
                (said.role, said.text, said.result) for said in expected
            ], play.steps
            for message, said in zip(found, expected, strict=True):
                assert message.gone or message.state == said.state_when_seen
    assert (again := sync(vault, full=True)).messages == again.sessions == 0
