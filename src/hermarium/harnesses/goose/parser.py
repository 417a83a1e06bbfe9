"""What Goose's messages mean. They come here in the shape of its legacy files."""

import re
from collections.abc import Iterator

from hermarium.codec import json_object
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.markers import respell
from hermarium.harnesses.parsing import ParsedRow, Parser, ParserState, ToolResult
from hermarium.harnesses.records import (
    COMMAND,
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
    text_places,
    unread_in,
)
from hermarium.harnesses.spending import count, without_cached
from hermarium.model import COMPACTION, CONTEXT, Message, Row, ToolCall, Usage

_COMMAND = re.compile(r"/(compact|summarize|clear|prompts?|skills|doctor|status)(\s|$)")
_ROLES = ("user", "assistant")
_TYPES = ("text", "thinking", "reasoning", "image", "toolRequest", "frontendToolRequest", "toolResponse")


def places(record: Record) -> Iterator[Place]:
    for block in blocks_of(record.get("content")):
        if block.get("type") == "text":
            yield block, "text"
        elif block.get("type") == "toolResponse":
            yield from text_places(*_output_of(object_of(block.get("toolResult"))))


def _output_of(outcome: Record) -> Place:
    if isinstance(outcome.get("value"), dict):
        return outcome["value"], "content"
    return outcome, "error" if outcome.get("status") == "error" and not outcome.get("value") else "value"


class _State(ParserState):
    after_command: bool = False
    replying: bool = False  # The last thing said is a reply whose tokens have not come yet.


class GooseParser(Parser):
    VERSION = 3
    state: _State

    def begin(self) -> _State:
        return _State()

    def parse(self, row: Row, following: Row | None) -> ParsedRow:
        record = record_of(row, places)
        if "role" in record and not isinstance(record.get("content"), list):
            return ParsedRow(flaw="is a message without content")
        respell([record], "role", _ROLES)
        respell(blocks := blocks_of(record.get("content")), "type", _TYPES)
        results = [_result(block) for block in blocks if block.get("type") == "toolResponse"]
        message = self._message(record, row.at, following)
        found = parsed(row, record, [message] if message else [], results)
        found.flaw = unread_in(record, _ROLES, _TYPES)
        if message:
            found.extends, found.spent = message.role == "bot" and self.state.replying, message.usage
            self.state = _State(message.kind == COMMAND, message.role == "bot" and message.usage is None)
        elif results:
            self.state = _State()
        return as_briefs(found, row, self.session)

    def _message(self, record: Record, at: float, following: Row | None) -> Message | None:
        role, blocks, metadata = record.get("role"), blocks_of(record.get("content")), object_of(record.get("metadata"))
        words = joined(text_in(block.get("text")) for block in blocks if block.get("type") == "text")
        calls = [_call(block) for block in blocks if block.get("type") in ("toolRequest", "frontendToolRequest")]
        thinking = joined(
            text_of(each.get("text" if each.get("type") == "reasoning" else "thinking")) for each in blocks
        )
        if not (words or calls or thinking or any(block.get("type") == "image" for block in blocks)):
            return None
        if _is_hidden(record) and not calls:
            answer = json_object(following.fields) if following else {}
            acknowledged = _is_hidden(answer) and answer.get("role") == "assistant"
            summary = role == "user" and not metadata.get("turnContext") and acknowledged
            return notice(COMPACTION if summary else CONTEXT, words, at)
        if role == "user":
            return notice(COMMAND, words, at) if _COMMAND.match(words) else Message(role="human", text=words, at=at)
        if self.state.after_command and not calls and metadata.get("agentVisible") is False:
            return notice("system", words, at)
        return Message(
            role="bot", text=words, at=at, reasoning=thinking or None, tool_calls=calls, usage=_usage(metadata)
        )


def _is_hidden(record: Record) -> bool:
    return object_of(record.get("metadata")).get("userVisible") is False


def _call(block: Record) -> ToolCall:
    request = object_of(block.get("toolCall"))
    value = object_of(request.get("value"))
    return call_of(block.get("id"), value.get("name"), value.get("arguments") if value else request)


def _result(block: Record) -> ToolResult:
    outcome = object_of(block.get("toolResult"))
    respell([outcome], "status", ["error"])
    holder, key = _output_of(outcome)
    failed = outcome.get("status") == "error" or bool(holder.get("isError"))
    return ToolResult(id_of(block.get("id")), text_in(holder.get(key) or outcome.get("error")), failed)


def _usage(metadata: Record) -> Usage | None:
    tokens, inference = object_of(metadata.get("usage")), object_of(metadata.get("inference"))
    usage = Usage(
        model=id_of(inference.get("requestedModel")),
        provider=id_of(inference.get("provider")),
        calls=1,
        input=count(tokens.get("inputTokens")),
        output=count(tokens.get("outputTokens")),
        cache_read=count(tokens.get("cacheReadTokens")),
        cache_write=count(tokens.get("cacheWriteTokens")),
    )
    return without_cached(usage) if tokens else None
