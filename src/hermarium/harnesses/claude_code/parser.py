"""What a line of a Claude Code transcript means."""

from collections.abc import Iterable

from msgspec import field
from msgspec.structs import replace

from hermarium.harnesses.claude_code.prompts import said_by_user
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.parsing import ParsedRow, Parser, ParserState, ToolResult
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
from hermarium.harnesses.spending import count
from hermarium.model import COMPACTION, Message, Row, Session, Usage

SIDE_QUESTION = "agent-aside_question"  # How the id of a /btw session begins. It is a person who asks there.
FULL_OUTPUTS = "hermarium_outputs"  # Where the reader adds, by call id, the output that a record only previews.
_OPEN_REPLIES = 16  # Other records may come between the lines of one reply.


def queued_command(record: Record) -> Record | None:
    """What a person typed while the model worked."""
    queued = object_of(record.get("attachment")) if record.get("type") == "attachment" else {}
    return queued if queued.get("type") == "queued_command" else None


def places(record: Record) -> Iterable[Place]:
    if queued := queued_command(record):
        return text_places(queued, "prompt")
    return text_places(object_of(record.get("message")), "content")


class _State(ParserState):
    model: str | None = None
    reply: str = ""  # The id of the last thing said, if that was a reply.
    outputs: dict[str, int] = field(default_factory=dict)  # By reply, the most output that its lines have reported.


class ClaudeCodeParser(Parser):
    VERSION = 2
    state: _State

    def begin(self) -> _State:
        return _State()

    def describe(self) -> Session:
        return replace(self.session, model=self.state.model, usage=[])

    def parse(self, row: Row, following: Row | None) -> ParsedRow:
        found = self._parse(row)
        return found if self.session.id.startswith(SIDE_QUESTION) else as_briefs(found, row, self.session)

    def _parse(self, row: Row) -> ParsedRow:
        if row.role not in ("user", "assistant", "tool", "system"):
            return ParsedRow()
        record = record_of(row, places)
        if queued := queued_command(record):
            typed = queued.get("commandMode", "prompt") == "prompt" and not queued.get("isMeta")
            self.state.reply = ""
            return parsed(row, record, said_by_user(pieces_in(queued.get("prompt")), row.at, typed=typed))
        if record.get("type") not in ("user", "assistant"):
            return ParsedRow()
        if not isinstance(object_of(record.get("message")).get("content"), str | list):
            return ParsedRow(flaw="is a message without content")
        return self._reply(row, record) if record["type"] == "assistant" else self._user(row, record)

    def _user(self, row: Row, record: Record) -> ParsedRow:
        content, results = record["message"].get("content"), []
        pieces = [content] if isinstance(content, str) else []
        for block in blocks_of(content):
            if block.get("type") == "tool_result":
                call_id, failed = id_of(block.get("tool_use_id")), bool(block.get("is_error"))
                output = object_of(record.get(FULL_OUTPUTS)).get(call_id) or block.get("content")
                results.append(ToolResult(call_id, text_in(output), failed))
            else:
                pieces.append(text_in(block.get("text")))
        if record.get("isCompactSummary"):
            said = [notice(COMPACTION, joined(pieces), row.at)]
        else:
            said = said_by_user(pieces, row.at, typed=not record.get("isMeta"))
        if said:
            self.state.reply = ""
        return parsed(row, record, said, results)

    def _reply(self, row: Row, record: Record) -> ParsedRow:
        state, message = self.state, record["message"]
        reply, content = Message(role="bot", text="", at=row.at), message.get("content")
        pieces = [content] if isinstance(content, str) else []
        for block in blocks_of(content):
            kind = block.get("type")
            if kind == "text":
                pieces += pieces_in(block.get("text"))
            elif kind == "thinking":
                reply.reasoning = joined([reply.reasoning, text_of(block.get("thinking"))]) or None
            elif kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
                reply.tool_calls.append(call_of(block.get("id"), block.get("name"), block.get("input")))
        reply.text, model = joined(pieces), text_of(message.get("model"))
        if model == "<synthetic>" or record.get("isApiErrorMessage"):  # Claude Code's own words.
            state.reply = ""
            return parsed(row, record, [notice("system", reply.text, row.at)])
        reply_id, state.model = id_of(message.get("id")) or row.key, model or state.model
        reply.finish_reason = text_of(message.get("stop_reason"))
        found = parsed(row, record, [reply])
        found.extends, state.reply = reply_id == state.reply, reply_id
        if not row.inherited and isinstance(tokens := message.get("usage"), dict):
            self._count(found, reply_id, tokens)
        return found

    def _count(self, found: ParsedRow, reply_id: str, tokens: Record) -> None:
        """Every line of a reply has its usage, and the output grows from line to line."""
        outputs, usage = self.state.outputs, _usage(tokens, self.state.model)
        if "input_tokens" not in tokens and "output_tokens" not in tokens:
            found.flaw = "has usage without token counts"
        elif usage.output >= outputs.get(reply_id, 0):
            if found.extends or reply_id not in outputs:
                found.says[0].message.usage = usage
            advice = (step for step in blocks_of(tokens.get("iterations")) if step.get("type") == "advisor_message")
            found.spent, found.spent_id, outputs[reply_id] = usage, reply_id, usage.output
            found.consulted = [_usage(step, text_of(step.get("model"))) for step in advice]
            if len(outputs) > _OPEN_REPLIES:
                del outputs[next(iter(outputs))]


def _usage(tokens: Record, model: str | None) -> Usage:
    speed = text_of(tokens.get("speed"))
    return Usage(
        model=model or "",
        calls=1,
        input=count(tokens.get("input_tokens")),
        output=count(tokens.get("output_tokens")),
        cache_read=count(tokens.get("cache_read_input_tokens")),
        cache_write=count(tokens.get("cache_creation_input_tokens")),
        cache_write_1h=count(object_of(tokens.get("cache_creation")).get("ephemeral_1h_input_tokens")) or None,
        speed=None if speed == "standard" else speed,
    )
