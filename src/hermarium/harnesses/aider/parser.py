"""What a block of Aider's history means."""

import re
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from hermarium.harnesses.parsing import ParsedRow, Parser, ParserState, said
from hermarium.harnesses.records import COMMAND, notice
from hermarium.harnesses.spending import dollars
from hermarium.model import Message, Row, Session, Usage
from hermarium.settings import Settings

_THINKING = re.compile(r"<(thinking-content-[0-9a-f]+)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_MODEL = re.compile(r"^(?:Main model|Models?): (\S+) with", re.MULTILINE)
_TOKENS = re.compile(r"([\d.,]+)([kM]?) (sent|cache write|cache hit|received)")
_COST = re.compile(r"Cost: \$([\d.]+) message")
_IS_COMMAND = re.compile(r"!|/[a-z][\w-]*(\s|$)")
_SCALES = {"": 1, "k": 1000, "M": 1_000_000}


class _State(ParserState):
    model: str | None = None
    reply: str = ""
    replying: bool = False
    answered_by: str | None = None


class AiderParser(Parser):
    VERSION = 2
    state: _State

    @classmethod
    def options_in(cls, settings: Settings, profile: str) -> str | None:
        """Only a zone that was chosen counts. The system's changes as a laptop travels, and the past does not."""
        return settings.timezone

    def begin(self) -> _State:
        """A session is named after the local time of its launch."""
        if self.options:
            with suppress(ValueError, KeyError):
                launched = datetime.fromisoformat(self.session.id.partition("~")[0])
                self.session = replace(
                    self.session, started_at=launched.replace(tzinfo=ZoneInfo(self.options)).timestamp()
                )
        return _State()

    def describe(self) -> Session:
        return replace(self.session, usage=[], model=self.state.answered_by)

    def parse(self, row: Row, following: Row | None) -> ParsedRow:
        state, text, at = self.state, row.content or "", self.session.started_at
        replying, state.replying = state.replying, row.role == "assistant"
        if row.role == "assistant":
            reasoning = "\n\n".join(thought.strip() for _, thought in _THINKING.findall(text)) or None
            state.reply = _THINKING.sub("", text).strip()
            return ParsedRow(said(Message(role="bot", text=state.reply, at=at, reasoning=reasoning)))
        if row.role == "usage":
            usage, state.answered_by = _usage(text, state.model), state.model
            says = said(Message(role="bot", text="", at=at, usage=usage))
            return ParsedRow(says, extends=replying, spent=usage, spent_at=at)
        if row.role == "notice":
            state.model = next(reversed(_MODEL.findall(text)), state.model)
            return ParsedRow(said(notice("system", text, at)))
        if _IS_COMMAND.match(text):
            return ParsedRow(said(notice(COMMAND, text, at)))
        handed_on = text.strip() == state.reply and "\n" in state.reply  # An architect's plan.
        return ParsedRow(() if handed_on or text == "<blank>" else said(Message(role="human", text=text, at=at)))


def _usage(text: str, model: str | None) -> Usage:
    counts = {name: round(float(n.replace(",", "")) * _SCALES[scale]) for n, scale, name in _TOKENS.findall(text)}
    read, written, cost = counts.get("cache hit", 0), counts.get("cache write", 0), _COST.search(text)
    return Usage(
        model=model or "",
        calls=1,
        input=max(counts.get("sent", 0) - read - written, 0),
        output=counts.get("received", 0),
        cache_read=read,
        cache_write=written,
        cost=dollars(float(cost[1])) if cost else None,
    )
