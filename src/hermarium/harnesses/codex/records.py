"""What a line of a Codex rollout means."""

import re
from pathlib import Path

from msgspec import field

from hermarium.codec import dumps
from hermarium.harnesses.entries import (
    Texts,
    blocks_of,
    call_of,
    entry_of,
    id_of,
    joined,
    notice,
    object_of,
    text_of,
)
from hermarium.harnesses.file_source import Found
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.logs import LogReader, Progress
from hermarium.harnesses.source import ParsedRow, ToolResult
from hermarium.harnesses.spending import count, spend, without_cached
from hermarium.harnesses.times import epoch
from hermarium.model import COMPACTION, CONTEXT, Message, Usage

_INJECTED = re.compile(
    r"\s*(?:<(skill|\w+[_ ][\w ]+)(?: [^>]*)?>.*</\1>\s*\Z|# AGENTS\.md instructions|Warning: apply_patch was)",
    re.DOTALL,
)
_IMAGE_LABEL = re.compile(r"</?image(?: [^>]*)?>")
_EDITOR_CONTEXT = re.compile(
    r"(# (?:Context from my IDE|Files mentioned).*?)## My request for Codex:\s*(.*)", re.DOTALL
)
_CWD = re.compile(r"<cwd>(.*?)</cwd>")
_EXIT_CODE = re.compile(r'(?:^Process exited with code |^Exit code: |"exit_code": ?)(-?\d+)', re.MULTILINE)


def turn_of(record: Record) -> str:
    payload = object_of(record.get("payload"))
    opens = record.get("type") == "turn_context" or payload.get("type") == "task_started"
    return id_of(payload.get("turn_id")) if opens else ""


class _State(Progress):
    meta: str = ""
    provider: str = ""
    own_from: int | None = None  # The ordinal at which a subagent's copy of its parent ends.
    turn: str = ""
    turns: int = 0
    unpaired: int = 0  # A prompt is logged as an item and as an event, in either order. This is items less events.
    replying: bool = False
    uncounted: bool = False  # The last thing said is a reply whose tokens have not come yet.
    asked: bool = False
    itemised: bool = False
    cumulative: dict[str, int] = field(default_factory=dict)


class Reader(LogReader[_State]):
    def __init__(self, path: Path, found: Found, title: str | None) -> None:
        super().__init__(path, found, _State())
        self._title, self._inherited = title, False

    def describe(self) -> None:
        super().describe()
        self.result.session.title, self.result.session.fields = self._title, self.state.meta or "{}"

    def entry(self, record: Record, key: str) -> ParsedRow:
        state, kind = self.state, record.get("type")
        enveloped = isinstance(record.get("payload"), dict)
        payload: Record = record["payload"] if enveloped else record
        if enveloped:
            state.at = epoch(record.get("timestamp")) or state.at
        if (turn := turn_of(record)) and turn != state.turn:
            state.turn, state.turns = turn, state.turns + 1
        if state.own_from is not None:
            self._inherited = count(record.get("ordinal", state.records - 1)) < state.own_from
        else:
            self._inherited = self.found.copied >= max(state.turns, 1)
        entry = None
        if kind == "response_item" or (kind and not enveloped):
            entry = self._item(record, payload, key)
        elif kind == "event_msg":
            entry = self._event(record, payload, key)
        elif kind == "token_usage_record":
            state.itemised, state.model = True, text_of(payload.get("model")) or state.model
            entry = self._spent(record, object_of(payload.get("usage")), key)
        elif kind == "compacted":
            texts = Texts()
            entry = self._said(record, key, texts, [notice(COMPACTION, texts.take(payload, "message"), state.at)])
        elif kind == "turn_context":
            state.model = text_of(payload.get("model")) or state.model
        elif not state.meta and (kind == "session_meta" or (kind is None and "id" in record)):
            entry = self._header(record, payload, key)
        entry = entry or entry_of(key, state.at, id_of(kind) or "state", record)
        entry.inherited = self._inherited
        return entry

    def _header(self, record: Record, meta: Record, key: str) -> ParsedRow:
        state, texts = self.state, Texts()
        prompt = texts.take(object_of(meta.get("base_instructions")), "text") or texts.take(meta, "instructions")
        entry = entry_of(key, state.at, "session_meta", record, texts)
        state.meta, state.cwd, state.provider = dumps(meta), text_of(meta.get("cwd")), id_of(meta.get("model_provider"))
        state.own_from = count(meta.get("subagent_history_start_ordinal")) or None
        self.result.system_prompt = prompt
        self.describe()
        return entry

    def _item(self, record: Record, item: Record, key: str) -> ParsedRow | None:
        state, kind, texts = self.state, str(item.get("type")), Texts()
        reply = Message(role="bot", text="", at=state.at)
        if kind == "message":
            text = texts.take(item, "content")
            if item.get("role") != "assistant":
                return self._said(record, key, texts, self._prompt(item, texts))
            if object_of(record.get("metadata") or item.get("metadata")).get("compaction_output"):
                return None  # The `compacted` record has it.
            reply.text = text
        elif kind == "reasoning":
            reply.reasoning = joined([Texts().take(item, "summary"), Texts().take(item, "content")]) or None
        elif kind.endswith("_output"):
            state.replying, output = False, texts.take(item, "output")
            code = _EXIT_CODE.search(output[:300]) or _EXIT_CODE.search(output[-100:])
            result = ToolResult(id_of(item.get("call_id")), output, bool(code and int(code[1])))
            return entry_of(key, state.at, "tool", record, texts, (), [result])
        elif kind.endswith("_call"):
            arguments = item.get("arguments") or item.get("input") or item.get("action")
            name = item.get("name") or kind.removesuffix("_call")
            reply.tool_calls = [call_of(item.get("call_id") or item.get("id"), name, arguments)]
            if "call_id" not in item:  # The provider ran it, and no output follows.
                reply.tool_calls[0].result = id_of(item.get("status"))
        else:
            return None
        entry = entry_of(key, state.at, "assistant", record, texts, [reply])
        entry.extends, state.replying, state.uncounted, state.unpaired = state.replying, True, True, 0
        state.asked |= not self._inherited
        return entry

    def _prompt(self, item: Record, texts: Texts) -> list[Message]:
        state, by_user = self.state, item.get("role") == "user"
        injected, words = [], []
        for piece in texts.pieces:
            if not by_user or _INJECTED.match(piece):
                injected.append(piece)
            elif from_editor := _EDITOR_CONTEXT.match(piece.lstrip()):
                injected.append(from_editor[1])
                words.append(from_editor[2])
            elif not _IMAGE_LABEL.fullmatch(piece):
                words.append(piece)
        if state.cwd is None and (folder := _CWD.search(joined(injected))):
            state.cwd = folder[1]
        said = [notice(CONTEXT, joined(injected), state.at)] if injected else []
        if words or any(block.get("type") == "input_image" for block in blocks_of(item.get("content"))):
            state.unpaired += 1
            said += [Message(role="human", text=joined(words), at=state.at)] if state.unpaired > 0 else []
        return said

    def _event(self, record: Record, event: Record, key: str) -> ParsedRow | None:
        state, kind, item = self.state, event.get("type"), object_of(event.get("item"))
        if kind == "token_count":
            return self._running_total(record, object_of(event.get("info")), key)
        if kind in ("task_started", "task_complete"):
            state.replying = False
        if (kind == "user_message" and event.get("kind") in (None, "plain")) or (
            kind == "item_completed" and item.get("type") == "UserMessage"
        ):
            state.unpaired -= 1
            if state.unpaired < 0:
                texts = Texts()
                text = texts.take(item, "content") if item else texts.take(event, "message")
                return self._said(record, key, texts, [Message(role="human", text=text, at=state.at)])
        return None

    def _said(self, record: Record, key: str, texts: Texts, messages: list[Message]) -> ParsedRow:
        self.state.replying = self.state.uncounted = False
        return entry_of(key, self.state.at, "user", record, texts, messages)

    def _running_total(self, record: Record, info: Record, key: str) -> ParsedRow | None:
        """It is repeated between requests, and a fork's begins at its parent's."""
        state, before = self.state, self.state.cumulative
        total = {name: count(value) for name, value in object_of(info.get("total_token_usage")).items()}
        state.cumulative = total or before
        if not total or total == before or state.itemised or (self.found.parent and not state.asked):
            return None
        growth = {name: value - before.get(name, 0) for name, value in total.items()}
        steady = bool(before) and min(growth.values()) >= 0
        return self._spent(record, growth if steady else object_of(info.get("last_token_usage")) or total, key)

    def _spent(self, record: Record, tokens: Record, key: str) -> ParsedRow | None:
        state = self.state
        waiting, state.uncounted, state.replying = state.uncounted, False, False
        if self._inherited:
            return None
        usage = Usage(
            model=state.model or "",
            provider=state.provider,
            calls=1,
            input=count(tokens.get("input_tokens")),
            output=count(tokens.get("output_tokens")),
            cache_read=count(tokens.get("cached_input_tokens")),
            cache_write=count(tokens.get("cache_write_input_tokens")),
            reasoning=count(tokens.get("reasoning_output_tokens")),
        )
        spend(state.totals, without_cached(usage))
        if not waiting:
            return None
        entry = entry_of(key, state.at, "usage", record, None, [Message(role="bot", text="", at=state.at, usage=usage)])
        entry.extends = True
        return entry
