"""Reads a request's messages, in any of the three API shapes, as labelled blocks of text."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from hermarium.codec import dumps

Kind = Literal["system", "schema", "recall", "text", "reasoning", "image", "arguments", "result", "other"]
Category = Literal["system", "tools", "recall", "chat", "results"]

CATEGORIES: tuple[Category, ...] = ("system", "tools", "recall", "chat", "results")
_CATEGORY_OF: dict[Kind, Category] = {"system": "system", "schema": "tools", "recall": "recall", "result": "results"}
_CHARACTERS_A_TOKEN = 4
_IMAGE_TOKENS = 1000
_REASONING_KEYS = ("reasoning_content", "reasoning", "reasoning_details")
_RECALL = re.compile(r"<memory-context>.*?(?:</memory-context>|\Z)", re.DOTALL)
# A fence is matched only to be skipped, since a comment in code looks like a heading.
_HEADING = re.compile(r"^```(?s:.*?)^```|^(?:#{1,2} +(.+)|═{10,}\n(.+)\n═{10,})$", re.MULTILINE)
_BASE64 = re.compile(r"[A-Za-z0-9+/]{500,}={0,2}")


class Block(Struct, gc=False):
    kind: Kind
    text: str
    title: str = ""  # A section's heading, or a tool's name.
    call: str = ""  # The id of the tool call that arguments or a result belong to.

    @property
    def tokens(self) -> int:
        return _IMAGE_TOKENS if self.kind == "image" else estimate(self.text)

    @property
    def category(self) -> Category:
        return _CATEGORY_OF.get(self.kind, "chat")


class Item(Struct, gc=False):
    role: str
    blocks: list[Block]

    @property
    def tokens(self) -> int:
        return sum(block.tokens for block in self.blocks)


def estimate(text: str) -> int:
    """Tokens, roughly. No harness stores the count of one message."""
    return -(-len(text) // _CHARACTERS_A_TOKEN)


def system_text(system: Any) -> str:
    content = system.get("content") if isinstance(system, dict) else system
    return "\n\n".join(block.text for block in _content(content, "system"))


def sections(text: str, kind: Kind) -> list[Block]:
    """Cut at its headings. The blocks' texts add up to the whole."""
    starts = [(found.start(), found[1] or found[2]) for found in _HEADING.finditer(text) if found[1] or found[2]]
    if not starts or starts[0][0]:
        starts.insert(0, (0, ""))
    ends = [start for start, _ in starts[1:]] + [len(text)]
    return [Block(kind, text[start:end], title) for (start, title), end in zip(starts, ends, strict=True) if text]


def schemas(tools: list[Any] | None) -> list[Block]:
    return [Block("schema", dumps(tool), _name_of(tool)) for tool in tools or []]


def item_of(message: dict[str, Any]) -> Item:
    match message:
        case {"type": "function_call"}:
            call = str(message.get("call_id", ""))
            return Item("assistant", [Block("arguments", _text(message.get("arguments")), _name_of(message), call)])
        case {"type": "function_call_output"}:
            return Item("tool", list(_result(message.get("output"), message.get("call_id"))))
        case {"role": "tool"}:
            return Item("tool", list(_result(message.get("content"), message.get("tool_call_id"))))
        case {"role": role}:
            blocks = [Block("reasoning", _text(message[key])) for key in _REASONING_KEYS if message.get(key)]
            blocks += _content(message.get("content"), "system" if role in ("system", "developer") else "text")
            for call in message.get("tool_calls") or []:
                arguments = _text((call.get("function") or call).get("arguments"))
                blocks.append(Block("arguments", arguments, _name_of(call), str(call.get("id", ""))))
            only_results = blocks and all(block.call for block in blocks) and role == "user"
            return Item("tool" if only_results else str(role), blocks)
    return Item("assistant", [_opaque(message)])


def _content(content: Any, kind: Kind) -> Iterator[Block]:
    for part in content if isinstance(content, list) else [content] if content else []:
        match part:
            case str(text) | {"text": str(text)}:
                yield from _around_recall(text) if kind == "text" else [Block(kind, text)]
            case {"type": "thinking", "thinking": str(text)}:
                yield Block("reasoning", text)
            case {"type": "tool_use"}:
                yield Block("arguments", _text(part.get("input")), _name_of(part), str(part.get("id", "")))
            case {"type": "tool_result"}:
                yield from _result(part.get("content"), part.get("tool_use_id"))
            case _:
                yield _opaque(part)


def _result(content: Any, call: Any) -> Iterator[Block]:
    for block in list(_content(content, "result")) or [Block("result", "")]:
        block.call = str(call or "")
        yield block


def _around_recall(text: str) -> Iterator[Block]:
    if not (found := _RECALL.search(text)):
        yield Block("text", text)
        return
    before, after = text[: found.start()].rstrip("\n"), text[found.end() :].lstrip("\n")
    yield from (
        [Block("text", before)] * bool(before) + sections(found[0], "recall") + [Block("text", after)] * bool(after)
    )


def _opaque(part: Any) -> Block:
    kind = str(part.get("type", "")) if isinstance(part, dict) else ""
    text = _BASE64.sub(lambda data: f"[{len(data[0]):,} characters of base64]", dumps(part))
    return Block("image" if "image" in kind else "reasoning" if "reasoning" in kind else "other", text, kind)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _name_of(tool: Any) -> str:
    if not isinstance(tool, dict):
        return str(tool)
    named = tool["function"] if isinstance(tool.get("function"), dict) else tool
    return str(named.get("name") or tool.get("type") or "")
