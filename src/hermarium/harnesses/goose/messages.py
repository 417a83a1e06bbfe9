"""What Goose's messages mean. They come here in the shape of its legacy files."""

import re
from collections.abc import Iterator, Sequence

from hermarium.codec import dumps
from hermarium.harnesses.entries import (
    COMMAND,
    MISSHAPEN,
    Keys,
    Texts,
    blocks_of,
    call_of,
    entry_of,
    id_of,
    joined,
    misshapen,
    notice,
    object_of,
    text_of,
    unreadable,
)
from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.source import ParsedRow, ToolResult
from hermarium.harnesses.spending import count, without_cached
from hermarium.harnesses.times import epoch
from hermarium.model import COMPACTION, CONTEXT, Message, ToolCall, Usage

_COMMAND = re.compile(r"/(compact|summarize|clear|prompts?|skills|doctor|status)(\s|$)")


def entries_of(records: Sequence[Record], started_at: float, copied: int) -> Iterator[ParsedRow]:
    """Compaction gives every row a new id, so a row is known by its time."""
    keys, at, last = Keys(), started_at, None
    for index, record in enumerate(records):
        at = epoch(record.get("created")) or at
        if "flaw" in record:
            yield unreadable(f"unreadable {index}", at, record["stored"], record["flaw"])
            continue
        key, following = keys.next(at), records[index + 1] if index + 1 < len(records) else {}
        try:
            entry = _entry(key, at, record, last, following)
        except MISSHAPEN as error:
            entry = unreadable(key, at, dumps(record), f"message {index + 1} {misshapen(error)}")
        entry.inherited = index < copied
        if entry.says or entry.results:
            last = entry.says[-1].message if entry.says else None
        yield entry


def _entry(key: str, at: float, record: Record, last: Message | None, following: Record) -> ParsedRow:
    texts, role, blocks = Texts(), id_of(record.get("role")), blocks_of(record.get("content"))
    metadata = object_of(record.get("metadata"))
    words = joined(texts.take(block, "text") for block in blocks if block.get("type") == "text")
    results = [_result(block, texts) for block in blocks if block.get("type") == "toolResponse"]
    calls = [_call(block) for block in blocks if block.get("type") in ("toolRequest", "frontendToolRequest")]
    thinking = joined(text_of(block.get("thinking")) for block in blocks)
    if not (words or calls or thinking or any(block.get("type") == "image" for block in blocks)):
        return entry_of(key, at, "tool" if results else role, record, texts, (), results)
    if _is_hidden(record) and not calls:
        summary = role == "user" and not metadata.get("turnContext") and _is_hidden(following)
        message = notice(COMPACTION if summary and following.get("role") == "assistant" else CONTEXT, words, at)
    elif role == "user":
        message = notice(COMMAND, words, at) if _COMMAND.match(words) else Message(role="human", text=words, at=at)
    elif last and last.kind == COMMAND and not calls and metadata.get("agentVisible") is False:
        message = notice("system", words, at)
    else:
        message = Message(role="bot", text=words, at=at, reasoning=thinking or None, tool_calls=calls)
        message.usage = _usage(metadata)
    entry = entry_of(key, at, role, record, texts, [message], results)
    entry.extends = message.role == "bot" and last is not None and last.role == "bot" and last.usage is None
    return entry


def _is_hidden(record: Record) -> bool:
    return object_of(record.get("metadata")).get("userVisible") is False


def _call(block: Record) -> ToolCall:
    request = object_of(block.get("toolCall"))
    value = object_of(request.get("value"))
    return call_of(block.get("id"), value.get("name"), value.get("arguments") if value else request)


def _result(block: Record, texts: Texts) -> ToolResult:
    outcome = object_of(block.get("toolResult"))
    value = outcome.get("value")
    text = texts.take(value, "content") if isinstance(value, dict) else texts.take(outcome, "value")
    failed = outcome.get("status") == "error" or bool(object_of(value).get("isError"))
    return ToolResult(id_of(block.get("id")), text or texts.take(outcome, "error"), failed)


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
