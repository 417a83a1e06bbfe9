"""Plays a story into a made-up home, with the usage that such a session would have."""

import random
from datetime import date
from string import Template
from typing import Any, Literal

from msgspec import Struct

from hermarium.codec import dumps, stable_id
from hermarium.harnesses.hermes import synthetic_state
from hermarium.harnesses.hermes.synthetic import SyntheticHome
from hermarium.ops.demo.props import content_of

_FIXED_TOKENS = 11_000  # The system prompt and tool schemas, which every call repeats.
_FAILURE_RATE = 0.06


class StoryTurn(Struct, forbid_unknown_fields=True):
    say: str
    reply: str
    think: str | None = None
    tools: list[tuple[str, dict[str, Any], str]] = []
    sends: str | None = None  # The name of a file that comes with the message,
    returns: str | None = None  # and of one that comes with the reply.
    remembers: list[tuple[str, dict[str, Any]]] = []  # Calls of `memory` or `skill_manage`.
    delegates: Story | None = None
    then: Literal["undo", "compress", "rotate", "branch"] | None = None
    summary: str = ""


class Story(Struct, forbid_unknown_fields=True):
    title: str
    turns: list[StoryTurn]
    topics: list[str] = []  # One is drawn for each telling, as $topic.
    chat: tuple[str, str] | None = None  # On Telegram. Without one, it is told at the command line.
    once: str | int | None = None  # Told on this month and day, or this many days ago, and never again.
    resent: bool = False  # The first try broke off, and it was asked again in a new session.


class Job(Struct, forbid_unknown_fields=True):
    """It runs each day. Without a model's turn, it is a script that prints `output`."""

    name: str
    hour: int
    age: int  # Days.
    turn: StoryTurn | None = None
    script: str | None = None
    output: str = ""
    error: str | None = None
    undelivered: str | None = None
    troubled_on: list[int] = []  # Days ago.
    paused_for: int = 0

    @property
    def id(self) -> str:
        return stable_id(self.name)[:12]


class Persona(Struct, forbid_unknown_fields=True):
    name: str
    avatar: str
    model: str
    provider: str
    prompt: str
    age: int  # Days.
    busy: float  # The chance that it is spoken to on a weekday.
    stories: list[Story]
    dollars: float | None = None  # For a million tokens, where Hermes knows a price.
    jobs: list[Job] = []
    spikes: bool = False
    silent_for: int = 0


class Stage:
    def __init__(self, home: SyntheticHome, persona: Persona, chance: random.Random) -> None:
        self.home, self.persona, self.chance = home, persona, chance
        self._values: dict[str, object] = {}
        self._titles: set[str] = set()

    def play(self, story: Story, at: float, day: date, effort: int = 1) -> None:
        self._set_scene(story, at, day)
        if story.resent:
            first_try = self._open(story, "cli")
            self.home.row(first_try, "user", self._filled(story.turns[0].say))
            self.home.end(first_try, "cli_close")
            self.home.now += 90
        session = self._open(story, "telegram" if story.chat else "cli", chat=story.chat)
        for turn in story.turns:
            self._turn(session, turn)
            if turn.then == "undo":
                self.home.undo(session)
            elif turn.then == "compress":
                self.home.compress(session, turn.summary, head=1, tail=1)
            elif turn.then:
                self._bill(session, effort)
                rotates = turn.then == "rotate"
                session = (
                    self.home.compress(session, turn.summary, head=1, tail=1, rotate=True)
                    if rotates
                    else self.home.branch(session)
                )
                self.home.update(session, title=self._title(story.title if rotates else turn.summary))
        self._bill(session, effort)
        self.home.end(session, "session_reset" if story.chat else "cli_close")

    def schedule(self, job: Job, next_run: float) -> None:
        fields = {"prompt": job.turn.say} if job.turn else {"script": job.script, "no_agent": True}
        when = {"schedule_display": f"0 {job.hour} * * *", "next_run_at": synthetic_state.iso(next_run)}
        synthetic_state.set_job(self.home, job.id, name=job.name, enabled=not job.paused_for, **fields, **when)

    def run_job(self, job: Job, at: float, day: date, troubled: bool) -> None:
        story, home = Story(f"{job.name} · $date", []), self.home
        error, undelivered = (job.error, job.undelivered) if troubled else (None, None)
        self._set_scene(story, at, day)
        if job.turn:
            session = self._open(story, "cron", id=synthetic_state.cron_session_id(home, job.id))
            if error:
                home.row(session, "user", job.turn.say)
            else:
                self._turn(session, job.turn)
                self._bill(session, 1)
            home.end(session, "cron_complete")
        home.now += self.chance.uniform(1, 4)
        output = self._filled(job.turn.reply if job.turn else job.output)
        synthetic_state.record_run(home, job.id, at, output, error=error, undelivered=undelivered)

    def _set_scene(self, story: Story, at: float, day: date) -> None:
        self.home.now, draw = at, self.chance.randint
        self._values = {"day": day, "few": draw(2, 9), "some": draw(12, 58), "many": draw(120, 940)}
        self._values |= {"topic": self.chance.choice(story.topics or [""]), "date": f"{day.day} {day:%b}"}

    def _filled(self, text: str) -> str:
        return Template(text).safe_substitute(self._values).strip()

    def _title(self, wanted: str) -> str:
        """Hermes keeps titles unique."""
        candidates = map(self._filled, (wanted, f"{wanted}, $date", *(f"{wanted}, $date #{n}" for n in range(2, 9))))
        title = next(each for each in candidates if each not in self._titles)
        self._titles.add(title)
        return title

    def _open(self, story: Story, source: str, **fields: Any) -> str:
        return self.home.session(source, title=self._title(story.title), system_prompt=self.persona.prompt, **fields)

    def _turn(self, session: str, turn: StoryTurn) -> None:
        home, said, reply = self.home, self._filled(turn.say), self._filled(turn.reply)
        if name := turn.sends and self._filled(turn.sends):
            content = content_of(name, self.chance)
            said = said + home.image(content) if name.endswith(".png") else home.document(name, content) + said
        home.row(session, "user", said, after=self.chance.uniform(20, 110))
        for tool, arguments, result in turn.tools:
            if self.chance.random() < _FAILURE_RATE:
                home.tool(session, tool, arguments, dumps({"error": "Timed out after 30 s"}))
            home.tool(session, tool, arguments, self._filled(result))
        for tool, arguments in turn.remembers:
            synthetic_state.remember(home, session, tool, arguments)
        if turn.delegates:
            self._delegate(session, turn.delegates)
        if name := turn.returns and self._filled(turn.returns):
            path = home.cache("images" if name.endswith(".png") else "documents", name, content_of(name, self.chance))
            reply += f"\n\nMEDIA:{path}"
        home.row(session, "assistant", reply, after=6, finish_reason="stop", reasoning=turn.think)

    def _delegate(self, parent: str, story: Story) -> None:
        child = self._open(story, "subagent", parent_session_id=parent)
        for turn in story.turns:
            self._turn(child, turn)
        self._bill(child, 1)
        self.home.tool(parent, "delegate_task", {"goal": story.turns[0].say}, self._filled(story.turns[-1].reply))

    def _bill(self, session: str, effort: int) -> None:
        calls = len(self.home.select("messages", "session_id = ? AND role = 'assistant'", session))
        sent = int(calls * _FIXED_TOKENS * effort * self.chance.uniform(1, 1.8))
        cached, output = int(sent * (calls - 1) / calls * self.chance.uniform(0.8, 1)), calls * 310 * effort
        price = self.persona.dollars
        self.home.update(
            session,
            api_call_count=calls,
            input_tokens=sent - cached,
            cache_read_tokens=cached,
            output_tokens=output,
            estimated_cost_usd=(sent - cached * 0.9 + output * 5) * (price or 0) / 1e6,
            cost_status="estimated" if price else "unknown",
        )
