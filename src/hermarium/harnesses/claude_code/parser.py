"""What a line of a Claude Code transcript means."""

from collections.abc import Iterable

from msgspec import field
from msgspec.structs import replace

from hermarium.harnesses.claude_code.prompts import said_by_user
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.parsing import ParsedRow, Parser, ParserState, ToolResult
from hermarium.harnesses.records import (
    Place,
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
from hermarium.harnesses.spending import count, spend
from hermarium.model import COMPACTION, Message, Row, Session, Usage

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
    totals: list[Usage] = field(default_factory=list)
    reply: str = ""  # The id of the last thing said, if that was a reply.
    counted: dict[str, Usage] = field(default_factory=dict)


class ClaudeCodeParser(Parser):
    state: _State

    def begin(self) -> _State:
        return _State()

    def describe(self) -> Session:
        return replace(self.session, model=self.state.model, usage=self.state.totals)

    def parse(self, row: Row, following: Row | None) -> ParsedRow:
        if row.role not in ("user", "assistant", "tool", "system"):
            return ParsedRow()
        record = record_of(row, places)
        if queued := queued_command(record):
            typed = queued.get("commandMode", "prompt") == "prompt" and not queued.get("isMeta")
            self.state.reply = ""
            return parsed(row, record, said_by_user(pieces_in(queued.get("prompt")), row.at, typed=typed))
        if record.get("type") == "assistant":
            return self._reply(row, record)
        return self._user(row, record) if record.get("type") == "user" else ParsedRow()

    def _user(self, row: Row, record: Record) -> ParsedRow:
        content, results = record["message"].get("content"), []
        pieces = [content] if isinstance(content, str) else []
        for block in blocks_of(content):
            if block.get("type") == "tool_result":
                call_id, failed = id_of(block.get("tool_use_id")), bool(block.get("is_error"))
                results.append(ToolResult(call_id, text_in(block.get("content")), failed))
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
            begun = reply_id in state.counted
            found.spent, found.spent_id = self._count(reply_id, tokens), reply_id
            reply.usage = found.spent if found.extends or not begun else None
        return found

    def _count(self, reply_id: str, tokens: Record) -> Usage:
        """Every line of a reply has its usage, and the output grows from line to line."""
        state, output = self.state, count(tokens.get("output_tokens"))
        if earlier := state.counted.get(reply_id):
            if earlier.output >= output:
                return earlier
            spend(state.totals, earlier, -1)
        elif len(state.counted) >= _OPEN_REPLIES:
            del state.counted[next(iter(state.counted))]
        usage = state.counted[reply_id] = Usage(
            model=state.model or "",
            calls=1,
            input=count(tokens.get("input_tokens")),
            output=output,
            cache_read=count(tokens.get("cache_read_input_tokens")),
            cache_write=count(tokens.get("cache_creation_input_tokens")),
        )
        spend(state.totals, usage)
        return usage
