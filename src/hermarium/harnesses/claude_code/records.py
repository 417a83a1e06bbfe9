"""What a line of a Claude Code transcript means."""

from collections.abc import Collection, Mapping
from copy import copy
from pathlib import Path

from msgspec import field

from hermarium.harnesses import jsonl
from hermarium.harnesses.claude_code.prompts import said_by_user
from hermarium.harnesses.entries import Texts, blocks_of, call_of, entry_of, id_of, joined, notice, object_of, text_of
from hermarium.harnesses.file_source import Found
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.logs import LogReader, Progress
from hermarium.harnesses.source import ParsedRow, ToolResult
from hermarium.harnesses.spending import count, spend
from hermarium.harnesses.times import epoch
from hermarium.model import COMPACTION, Message, Usage

_TITLES = {"summary": (1, "summary"), "ai-title": (2, "aiTitle"), "custom-title": (3, "customTitle")}
_OPEN_REPLIES = 16  # Other records may come between the lines of one reply.


def is_spoken(record: Record) -> bool:
    return record.get("type") in ("user", "assistant")


class Chains:
    """Version 1 writes subagents into their parent's file, each as a chain of records."""

    def __init__(self) -> None:
        self._parts: dict[str, str] = {}

    def part_of(self, record: Record) -> str:
        if not record.get("isSidechain"):
            return ""
        uuid = id_of(record.get("uuid"))
        part = self._parts.get(id_of(record.get("parentUuid"))) or id_of(record.get("agentId")) or uuid or "inline"
        self._parts[uuid] = part
        return part


class _State(Progress):
    spoken: int = 0
    latest: float = 0
    title_rank: int = 0
    reply: str = ""  # The id of the last thing said, if that was a reply.
    counted: dict[str, Usage] = field(default_factory=dict)


class Reader(LogReader[_State]):
    def __init__(self, path: Path, found: Found, summaries: Mapping[str, str], parts: Collection[str]) -> None:
        super().__init__(path, found, _State())
        self._summaries, self._parts, self._chains = summaries, parts, Chains()
        self._uuids: set[int] = set()

    def can_resume(self, earlier: _State) -> bool:
        """Only a whole read can tell a replayed record, or a subagent's, from a new one."""
        added = (record for _, _, record in jsonl.lines(self.path, copy(earlier.position)))
        times = (epoch(each.get("timestamp")) for each in added if isinstance(each, dict) and is_spoken(each))
        return not self._parts and all(at is None or at > earlier.latest for at in times)

    def entry(self, record: Record, key: str) -> ParsedRow | None:
        if self._parts:
            part = self._chains.part_of(record)
            if (part if part in self._parts else "") != self.found.part:
                return None
        state, kind, uuid = self.state, record.get("type"), record.get("uuid")
        at = state.at = epoch(record.get("timestamp")) or state.at
        if uuid:
            if hash(uuid) in self._uuids:
                return entry_of(key, at, "replay", record)
            self._uuids.add(hash(uuid))
            key = id_of(uuid)
            if uuid in self._summaries:
                self._entitle(1, self._summaries[uuid])
        if kind == "assistant" or kind == "user":
            state.spoken += 1
            state.latest = max(state.latest, at)
            if state.cwd is None:
                state.cwd = text_of(record.get("cwd"))
                self.describe()
            inherited = state.spoken <= self.found.copied
            entry = self._reply(record, key, at, inherited) if kind == "assistant" else self._user(record, key, at)
            entry.inherited = inherited
            return entry
        if kind == "attachment" and (queued := object_of(record.get("attachment"))).get("type") == "queued_command":
            texts = Texts()
            texts.take(queued, "prompt")
            typed = queued.get("commandMode", "prompt") == "prompt" and not queued.get("isMeta")
            state.reply = ""
            entry = entry_of(key, at, "user", record, texts, said_by_user(texts.pieces, at, typed=typed))
            entry.inherited = state.spoken < self.found.copied
            return entry
        if kind in _TITLES and (kind != "summary" or hash(record.get("leafUuid")) in self._uuids):
            self._entitle(_TITLES[kind][0], text_of(record.get(_TITLES[kind][1])))
        return entry_of(key, at, id_of(kind) or "unknown", record)

    def _entitle(self, rank: int, title: str | None) -> None:
        if title and rank >= self.state.title_rank:
            self.state.title_rank, self.state.title = rank, title

    def _user(self, record: Record, key: str, at: float) -> ParsedRow:
        message, texts, pieces, results = record["message"], Texts(), [], []
        content = message.get("content")
        if isinstance(content, str):
            pieces.append(texts.take(message, "content"))
        for block in blocks_of(content):
            if block.get("type") == "tool_result":
                call_id, failed = id_of(block.get("tool_use_id")), bool(block.get("is_error"))
                results.append(ToolResult(call_id, texts.take(block, "content"), failed))
            else:
                pieces.append(texts.take(block, "text"))
        if results and not pieces:
            repeated = record.get("toolUseResult")
            if isinstance(repeated, dict) and repeated.get("stdout") == results[0].text != "":
                del repeated["stdout"]
            return entry_of(key, at, "tool", record, texts, (), results)
        if record.get("isCompactSummary"):
            said = [notice(COMPACTION, joined(pieces), at)]
        else:
            said = said_by_user(pieces, at, typed=not record.get("isMeta"))
        if said:
            self.state.reply = ""
        return entry_of(key, at, "user", record, texts, said, results)

    def _reply(self, record: Record, key: str, at: float, inherited: bool) -> ParsedRow:
        state, message, texts = self.state, record["message"], Texts()
        reply, content = Message(role="bot", text="", at=at), message.get("content")
        if isinstance(content, str):
            texts.take(message, "content")
        for block in blocks_of(content):
            kind = block.get("type")
            if kind == "text":
                texts.take(block, "text")
            elif kind == "thinking":
                reply.reasoning = joined([reply.reasoning, text_of(block.get("thinking"))]) or None
            elif kind in ("tool_use", "server_tool_use", "mcp_tool_use"):
                reply.tool_calls.append(call_of(block.get("id"), block.get("name"), block.get("input")))
        reply.text, model = "\n\n".join(texts.pieces), text_of(message.get("model"))
        if model == "<synthetic>" or record.get("isApiErrorMessage"):  # Claude Code's own words.
            state.reply = ""
            return entry_of(key, at, "system", record, texts, [notice("system", reply.text, at)])
        reply_id, state.model = id_of(message.get("id")) or key, model or state.model
        extends, state.reply = reply_id == state.reply, reply_id
        reply.finish_reason = text_of(message.get("stop_reason"))
        if not inherited and isinstance(tokens := message.get("usage"), dict):
            begun = reply_id in state.counted
            usage = self._count(reply_id, tokens)
            reply.usage = usage if extends or not begun else None
        entry = entry_of(key, at, "assistant", record, texts, [reply])
        entry.extends = extends
        return entry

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
