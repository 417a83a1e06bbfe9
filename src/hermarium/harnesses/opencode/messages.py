"""What an OpenCode message and its parts mean."""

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
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.source import ParsedRow
from hermarium.harnesses.spending import count, dollars
from hermarium.model import COMPACTION, CONTEXT, Message, ToolCall, Usage


def entry_for(key: str, at: float, record: Record, usage: Usage | None) -> ParsedRow:
    role, texts, parts = id_of(record.get("role")), Texts(), blocks_of(record.get("content"))
    spoken = [part for part in parts if part.get("type") == "text"]
    injected = joined(texts.take(part, "text") for part in spoken if part.get("synthetic"))
    words = joined(texts.take(part, "text") for part in spoken if not part.get("synthetic"))
    said = [notice(CONTEXT, injected, at)] if injected else []
    if role == "user":
        words = words or texts.take(record, "text")
        if words or record.get("files") or any(part.get("type") == "file" for part in parts):
            said.append(Message(role="human", text=words, at=at))
    elif role == "compaction" or record.get("summary") is True:
        summary = texts.take(record, "summary") if role == "compaction" else words
        if summary and record.get("status") != "failed" and not record.get("error"):
            said.append(notice(COMPACTION, summary, at))
    elif role == "synthetic":
        said.append(notice(CONTEXT, texts.take(record, "text"), at))
    elif role == "assistant":
        reply = Message(role="bot", text=words, at=at, usage=usage, finish_reason=text_of(record.get("finish")))
        reply.reasoning = joined(text_of(part.get("text")) for part in parts if part.get("type") == "reasoning") or None
        reply.tool_calls = [_call(part) for part in parts if part.get("type") == "tool"]
        if reply.text or reply.reasoning or reply.tool_calls:
            said.insert(0, reply)
    return entry_of(key, at, role or "unknown", record, texts, said)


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
    if state.get("status") in ("completed", "error"):
        error = state.get("error") or ""
        fault = error if isinstance(error, str) else text_of(object_of(error).get("message")) or dumps(error)
        call.result = Texts().take(state, "output") or Texts().take(state, "content") or fault
        call.failed = state["status"] == "error" or bool(object_of(state.get("metadata")).get("exit"))
    return call
