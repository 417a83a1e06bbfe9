"""What an OpenCode message and its parts mean."""

import re
from collections.abc import Iterator

from msgspec import field
from msgspec.structs import replace

from hermarium.codec import dumps, json_object
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.markers import respell, respelt
from hermarium.harnesses.opencode.stores import FORK_TITLE
from hermarium.harnesses.parsing import ParsedRow, Parser, ParserState
from hermarium.harnesses.records import (
    Place,
    as_briefs,
    blocks_of,
    call_of,
    id_of,
    joined,
    notice,
    object_of,
    parsed,
    record_of,
    text_in,
    text_of,
    unread_in,
)
from hermarium.harnesses.spending import count, dollars, number, spend, top_up, totalled
from hermarium.model import COMPACTION, CONTEXT, Message, Row, Session, ToolCall, Usage

_REASONING_INCLUDED = re.compile(r"0\.|1\.[012]\.")  # The versions whose output count has reasoning in it.
_ROLES = ("user", "assistant", "compaction", "synthetic")
_TYPES = ("text", "reasoning", "tool", "file", "step-start", "step-finish")
_ENDINGS = ("completed", "error")


def places(record: Record) -> Iterator[Place]:
    spoken = [part for part in blocks_of(record.get("content")) if part.get("type") == "text"]
    yield from ((part, "text") for part in spoken)
    if record.get("role") == "compaction":
        yield record, "summary"
    elif record.get("role") in ("user", "synthetic") and not spoken:
        yield record, "text"


def is_fork(session: Session) -> bool:
    return session.relation == "branch" or bool(FORK_TITLE.search(session.title or ""))


class _State(ParserState):
    model: str
    provider: str
    briefed: bool = False  # A person can go on with a subagent's session, so only its first prompt is a brief.
    totals: list[Usage] = field(default_factory=list)


class OpenCodeParser(Parser):
    VERSION = 3
    state: _State

    def begin(self) -> _State:
        self._record = json_object(self.session.fields)
        self._apart = not _REASONING_INCLUDED.match(str(self._record.get("version")))
        return _State(*model_of({"model": json_object(self._record.get("model"))}))

    def parse(self, row: Row, following: Row | None) -> ParsedRow:
        state, record = self.state, record_of(row, places)
        respell([record], "role", _ROLES)
        respell(blocks_of(record.get("content")), "type", _TYPES)
        if usage := usage_of(record, reasoning_apart=self._apart):
            state.model = usage.model = usage.model or state.model
            state.provider = usage.provider = usage.provider or state.provider
        # A fork's copies keep their times, whether or not its parent is known.
        spent = None if is_fork(self.session) and row.at < self.session.started_at else usage
        found = parsed(row, record, _said_in(record, row.at, spent))
        if spent:
            spend(state.totals, spent)
            found.spent = spent
        if record.get("role") == "user" and not state.briefed:
            state.briefed = True
            as_briefs(found, row, self.session)
        # The reader has named a damaged message or part already.
        if "data" not in record and not any(
            "unreadable" in each for each in (record, *blocks_of(record.get("content")))
        ):
            found.flaw = "is a message without a role" if row.role == "unknown" else unread_in(record, _ROLES, _TYPES)
        return found

    def describe(self) -> Session:
        state, record, totals = self.state, self._record, totalled(self.state.totals)
        if not is_fork(self.session) or record.get("fork_session_id"):  # A 1.x fork's totals include what it copied.
            tokens = {name: record.get(f"tokens_{name}") for name in ("input", "output", "reasoning")}
            tokens["cache"] = {name: record.get(f"tokens_cache_{name}") for name in ("read", "write")}
            whole = {"tokens": tokens, "cost": record.get("cost"), "modelID": state.model, "providerID": state.provider}
            if total := usage_of(whole, reasoning_apart=self._apart):
                top_up(totals, total)
        return replace(self.session, model=state.model or None, usage=totals)


def _said_in(record: Record, at: float, usage: Usage | None) -> list[Message]:
    role, parts = record.get("role"), blocks_of(record.get("content"))
    spoken = [part for part in parts if part.get("type") == "text"]
    injected = joined(text_in(part.get("text")) for part in spoken if part.get("synthetic"))
    words = joined(text_in(part.get("text")) for part in spoken if not part.get("synthetic"))
    said = [notice(CONTEXT, injected, at)] if injected else []
    if role == "user":
        words = words or text_in(record.get("text"))
        if words or record.get("files") or any(part.get("type") == "file" for part in parts):
            said.append(Message(role="human", text=words, at=at))
    elif role == "compaction" or record.get("summary") is True:
        summary = text_in(record.get("summary")) if role == "compaction" else words
        if summary and record.get("status") != "failed" and not record.get("error"):
            said.append(notice(COMPACTION, summary, at))
    elif role == "synthetic":
        said.append(notice(CONTEXT, text_in(record.get("text")), at))
    elif role == "assistant":
        reply = Message(role="bot", text=words, at=at, usage=usage, finish_reason=text_of(record.get("finish")))
        reply.reasoning = joined(text_of(part.get("text")) for part in parts if part.get("type") == "reasoning") or None
        reply.tool_calls = [_call(part) for part in parts if part.get("type") == "tool"]
        if reply.text or reply.reasoning or reply.tool_calls:
            said.insert(0, reply)
    return said


def usage_of(record: Record, *, reasoning_apart: bool) -> Usage | None:
    """Whether `output` leaves out reasoning depends on the version, unless a total settles it."""
    tokens, (model, provider) = object_of(record.get("tokens")), model_of(record)
    cache = object_of(tokens.get("cache"))
    usage = Usage(
        model=model,
        provider=provider,
        calls=1,
        input=count(tokens.get("input")),
        output=count(tokens.get("output")),
        cache_read=count(cache.get("read")),
        cache_write=count(cache.get("write")),
        reasoning=count(tokens.get("reasoning")),
        cost=dollars(record.get("cost")),
    )
    counted = usage.input + usage.output + usage.cache_read + usage.cache_write
    total = count(tokens.get("total"))
    if total == counted + usage.reasoning or (reasoning_apart and total != counted):
        usage.output += usage.reasoning
    return usage if counted else None


def model_of(record: Record) -> tuple[str, str]:
    named = object_of(record.get("model")) or record
    model = named.get("modelID") or (named is not record and named.get("id")) or None
    return id_of(model), id_of(named.get("providerID"))


def _call(part: Record) -> ToolCall:
    state = object_of(part.get("state"))
    call = call_of(part.get("callID") or part.get("id"), part.get("tool") or part.get("name"), state.get("input"))
    if (status := respelt(state.get("status"), _ENDINGS)) in _ENDINGS:
        error = state.get("error") or ""
        fault = error if isinstance(error, str) else text_of(object_of(error).get("message")) or dumps(error)
        call.result = text_in(state.get("output")) or text_in(state.get("content")) or fault
        call.failed = status == "error" or number(object_of(state.get("metadata")).get("exit")) != 0
    return call
