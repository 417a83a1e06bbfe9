"""What a line of a Codex rollout means."""

import re
from collections.abc import Iterable

from msgspec import field
from msgspec.structs import replace

from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.parsing import ParsedRow, Parser, ParserState, ToolResult, said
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
    pieces_in,
    record_of,
    text_in,
    text_of,
    text_places,
)
from hermarium.harnesses.spending import count, without_cached
from hermarium.model import COMPACTION, CONTEXT, Message, Row, Session, Usage

_INJECTED = re.compile(
    r"\s*(?:<(skill|\w+[_ ][\w ]+)(?: [^>]*)?>.*</\1>\s*\Z|# AGENTS\.md instructions|Warning: apply_patch was)",
    re.DOTALL,
)
_IMAGE_LABEL = re.compile(r"</?image(?: [^>]*)?>")
_EDITOR_CONTEXT = re.compile(
    r"(# (?:Context from my IDE|Files mentioned).*?)## My request for Codex:\s*(.*)", re.DOTALL
)
_SPEEDS = {"fast": "fast", "priority": "fast", "flex": "flex"}  # By service tier.
_CWD = re.compile(r"<cwd>(.*?)</cwd>")
_EXIT_CODE = re.compile(r'(?:^Process exited with code |^Exit code: |"exit_code": ?)(-?\d+)', re.MULTILINE)


def payload_of(record: Record) -> Record:
    """Old rollouts have no envelope."""
    payload = record.get("payload")
    return payload if isinstance(payload, dict) else record


def is_item(record: Record) -> bool:
    return record.get("type") == "response_item" or bool(record.get("type") and payload_of(record) is record)


def places(record: Record) -> Iterable[Place]:
    payload, kind = payload_of(record), record.get("type")
    if is_item(record):
        if payload.get("type") == "message":
            return text_places(payload, "content")
        return text_places(payload, "output") if str(payload.get("type")).endswith("_output") else ()
    if kind == "compacted" or (kind == "event_msg" and _is_prompt_event(payload)):
        item = object_of(payload.get("item"))
        return text_places(item, "content") if item else text_places(payload, "message")
    if kind not in ("session_meta", None):
        return ()
    instructions = payload.get("base_instructions")
    return [(instructions, "text") if isinstance(instructions, dict) else (payload, "instructions")]


def _is_prompt_event(event: Record) -> bool:
    if event.get("type") == "user_message":
        return event.get("kind") in (None, "plain")
    return event.get("type") == "item_completed" and object_of(event.get("item")).get("type") == "UserMessage"


class _State(ParserState):
    model: str | None = None
    provider: str | None = None
    cwd: str | None = None
    speed: str | None = None
    unpaired: int = 0  # A prompt is logged as an item and as an event, in either order. This is items less events.
    replying: bool = False
    uncounted: bool = False  # The last thing said is a reply whose tokens have not come yet.
    asked: bool = False
    itemised: bool = False
    cumulative: dict[str, int] = field(default_factory=dict)


class CodexParser(Parser):
    VERSION = 2
    state: _State

    def begin(self) -> _State:
        return _State()

    def describe(self) -> Session:
        state = self.state
        return replace(self.session, model=state.model, usage=[], cwd=self.session.cwd or state.cwd)

    def parse(self, row: Row, following: Row | None) -> ParsedRow:
        return as_briefs(self._parse(row), row, self.session)

    def _parse(self, row: Row) -> ParsedRow:
        state, record = self.state, record_of(row, places)
        kind, payload = record.get("type"), payload_of(record)
        if is_item(record):
            return self._item(row, record, payload)
        if kind == "event_msg":
            return self._event(row, record, payload)
        if kind == "compacted":
            return self._said(row, record, [notice(COMPACTION, text_in(payload.get("message")), row.at)])
        if kind in ("token_usage_record", "turn_context"):
            state.model = text_of(payload.get("model")) or state.model
        if kind == "turn_context":
            state.speed = _SPEEDS.get(id_of(payload.get("service_tier")))
        if kind == "token_usage_record":
            state.itemised = True
            return self._spent(row, object_of(payload.get("usage")))
        if row.role == "session_meta" and state.provider is None:
            state.provider = id_of(payload.get("model_provider"))
        return ParsedRow()

    def _item(self, row: Row, record: Record, item: Record) -> ParsedRow:
        state, kind = self.state, str(item.get("type"))
        reply = Message(role="bot", text="", at=row.at)
        if kind == "message":
            if not isinstance(item.get("content"), str | list):
                return ParsedRow(flaw="is a message without content")
            if item.get("role") != "assistant":
                return self._said(row, record, self._prompt(item, row.at))
            if object_of(record.get("metadata") or item.get("metadata")).get("compaction_output"):
                return ParsedRow()  # The `compacted` record has it.
            reply.text = text_in(item.get("content"))
        elif kind == "reasoning":
            reply.reasoning = joined([text_in(item.get("summary")), text_in(item.get("content"))]) or None
        elif kind.endswith("_output"):
            state.replying, output = False, text_in(item.get("output"))
            code = _EXIT_CODE.search(output[:300]) or _EXIT_CODE.search(output[-100:])
            return parsed(
                row, record, (), [ToolResult(id_of(item.get("call_id")), output, bool(code and int(code[1])))]
            )
        elif kind.endswith("_call"):
            arguments = item.get("arguments") or item.get("input") or item.get("action")
            name = item.get("name") or kind.removesuffix("_call")
            reply.tool_calls = [call_of(item.get("call_id") or item.get("id"), name, arguments)]
            if "call_id" not in item:  # The provider ran it, and no output follows.
                reply.tool_calls[0].result = id_of(item.get("status"))
        else:
            return ParsedRow()
        found = parsed(row, record, [reply])
        found.extends, state.replying, state.uncounted, state.unpaired = state.replying, True, True, 0
        state.asked |= not row.inherited
        return found

    def _prompt(self, item: Record, at: float) -> list[Message]:
        state, by_user = self.state, item.get("role") == "user"
        injected, words = [], []
        for piece in pieces_in(item.get("content")):
            if not by_user or _INJECTED.match(piece):
                injected.append(piece)
            elif from_editor := _EDITOR_CONTEXT.match(piece.lstrip()):
                injected.append(from_editor[1])
                words.append(from_editor[2])
            elif not _IMAGE_LABEL.fullmatch(piece):
                words.append(piece)
        if state.cwd is None and (folder := _CWD.search(joined(injected))):
            state.cwd = folder[1]
        said = [notice(CONTEXT, joined(injected), at)] if injected else []
        if words or any(block.get("type") == "input_image" for block in blocks_of(item.get("content"))):
            state.unpaired += 1
            said += [Message(role="human", text=joined(words), at=at)] if state.unpaired > 0 else []
        return said

    def _event(self, row: Row, record: Record, event: Record) -> ParsedRow:
        state, kind = self.state, event.get("type")
        if kind == "token_count":
            return self._running_total(row, object_of(event.get("info")))
        if kind in ("task_started", "task_complete"):
            state.replying = False
        if _is_prompt_event(event):
            state.unpaired -= 1
            if state.unpaired < 0:
                text = text_in(object_of(event.get("item")).get("content") or event.get("message"))
                return self._said(row, record, [Message(role="human", text=text, at=row.at)])
        return ParsedRow()

    def _said(self, row: Row, record: Record, messages: list[Message]) -> ParsedRow:
        self.state.replying = self.state.uncounted = False
        return parsed(row, record, messages)

    def _running_total(self, row: Row, info: Record) -> ParsedRow:
        """It is repeated between requests, and a fork's begins at its parent's."""
        state, before = self.state, self.state.cumulative
        total = {name: count(value) for name, value in object_of(info.get("total_token_usage")).items()}
        state.cumulative = total or before
        if info and not total and not state.itemised:
            return ParsedRow(flaw="is a token count without totals")
        if not total or total == before or state.itemised or (self.session.parent and not state.asked):
            return ParsedRow()
        growth = {name: value - before.get(name, 0) for name, value in total.items()}
        steady = bool(before) and min(growth.values()) >= 0
        return self._spent(row, growth if steady else object_of(info.get("last_token_usage")) or total)

    def _spent(self, row: Row, tokens: Record) -> ParsedRow:
        state = self.state
        waiting, state.uncounted, state.replying = state.uncounted, False, False
        if row.inherited:
            return ParsedRow()
        usage = Usage(
            model=state.model or "",
            provider=state.provider or "",
            speed=state.speed,
            calls=1,
            input=count(tokens.get("input_tokens")),
            output=count(tokens.get("output_tokens")),
            cache_read=count(tokens.get("cached_input_tokens")),
            cache_write=count(tokens.get("cache_write_input_tokens")),
            reasoning=count(tokens.get("reasoning_output_tokens")),
        )
        without_cached(usage)
        says = said(Message(role="bot", text="", at=row.at, usage=usage)) if waiting else ()
        return ParsedRow(says, extends=waiting, spent=usage)
