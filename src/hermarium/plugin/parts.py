"""Takes a request apart into parts that later requests share, and puts it together again.

A part's id follows from its parent's id and its content, so a list of messages is a chain, named by its last part.
A long string is a part of its own, which the vault stores once with the message that holds the same words.
"""

import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any

_LONGEST_INLINE = 200
_NOT_SENT = ("timeout", "extra_headers", "extra_query", "extra_body", "headers", "http_client", "api_key")
_SUMMARY_MARKS = ("[CONTEXT COMPACTION", "[CONTEXT SUMMARY]:")

Steps = list[str | int]  # The way to a value inside a JSON document.


class Cutter:
    """Gathers in `parts` those that are not among `seen`: by id, each one's parent and text."""

    def __init__(self, seen: set[str]) -> None:
        self._seen = seen
        self.parts: dict[str, tuple[str | None, str]] = {}
        self.exact = True  # Until a value turns up that JSON can't hold.
        self._encode = json.JSONEncoder(separators=(",", ":"), default=self._described, check_circular=False).encode

    def request(self, keywords: dict[str, Any], mode: str) -> dict[str, Any]:
        """The ids that stand for the request's body. `keywords` is left as it is."""
        sent = {key: value for key, value in keywords.items() if key not in _NOT_SENT and not key.startswith("__")}
        body = {key: value for key, value in sent.items() if type(value).__name__ not in ("NotGiven", "Omit")}
        body |= keywords.get("extra_body") or {}
        list_key = next((key for key in ("messages", "input") if isinstance(body.get(key), list)), None)
        messages = list(body[list_key]) if list_key else []
        system_key = next((key for key in ("system", "instructions") if body.get(key)), None)
        ids: dict[str, Any] = {}
        if system_key:
            ids["system"] = self.value(body[system_key])
        elif messages and isinstance(messages[0], dict) and messages[0].get("role") in ("system", "developer"):
            ids["system"] = self.value(messages.pop(0))
        if body.get("tools"):
            ids["tools"] = self.text(self._encode(body["tools"]))
        for index, message in enumerate(messages):
            bare, marks = _without_cache_marks(message, mode)
            text = self._encode(bare)
            ids["messages"] = self._link(text, ids.get("messages"))
            if marks:
                ids.setdefault("marks", []).append([index, marks])
            if any(mark in text for mark in _SUMMARY_MARKS):
                ids["summaries"] = _id(ids.get("summaries"), text)
        taken = (list_key, system_key, "tools" if "tools" in ids else None)
        rest = {key: None if key in taken else value for key, value in body.items()}
        return ids | {"rest": self.value({"body": rest, "messages": list_key, "system": system_key})}

    def value(self, value: Any) -> str:
        return self._link(self._encode(value), None)

    def text(self, text: str) -> str:
        part = _id("text", text)
        if part not in self._seen:
            self.parts[part] = None, text
        return part

    def _link(self, text: str, parent: str | None) -> str:
        part = _id(parent, text)
        if part not in self._seen:
            shell = [json.loads(text)]
            places = [[steps, self.text(string)] for steps, string in _take_long_strings(shell, [])]
            self.parts[part] = parent, self._encode([*shell, *places])
        return part

    def _described(self, value: Any) -> Any:
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json", exclude_unset=True)
        self.exact = False
        return f"<{type(value).__name__}>"


def texts_needed(shell: list[Any]) -> list[str]:
    """`shell` is a part's text, parsed."""
    return [part for _, part in shell[1:]]


def filled(shell: list[Any], text_of: Callable[[str], str]) -> Any:
    for (*way, last), part in shell[1:]:
        holder: Any = shell
        for step in way:
            holder = holder[step]
        holder[last] = text_of(part)
    return shell[0]


def joined(rest: dict[str, Any], system: Any, tools: Any, messages: list[Any], marks: list[Any]) -> dict[str, Any]:
    """The body that `Cutter.request` took apart."""
    for index, of_message in marks:
        for place, mark in of_message:
            message = messages[index]
            if place == "text":
                message["content"] = [{"type": "text", "text": message["content"], "cache_control": mark}]
            else:
                (message if place == "message" else message["content"][place])["cache_control"] = mark
    body: dict[str, Any] = rest["body"] | ({} if tools is None else {"tools": tools})
    if rest["system"]:
        body[rest["system"]] = system
    if rest["messages"]:
        body[rest["messages"]] = messages if rest["system"] or system is None else [system, *messages]
    return body


def _id(parent: str | None, text: str) -> str:
    return hashlib.sha256(f"{parent or ''}\0{text}".encode("utf-8", "surrogatepass")).hexdigest()[:20]


def _take_long_strings(holder: Any, way: Steps) -> Iterator[tuple[Steps, str]]:
    for step, value in holder.items() if isinstance(holder, dict) else enumerate(holder):
        if isinstance(value, dict | list):
            yield from _take_long_strings(value, [*way, step])
        elif isinstance(value, str) and len(value) > _LONGEST_INLINE:
            holder[step] = None
            yield [*way, step], value


def _without_cache_marks(message: Any, mode: str) -> tuple[Any, list[Any]]:
    """Hermes moves `cache_control` along with each call, which would make the last few messages new every time."""
    if not isinstance(message, dict):
        return message, []
    content = message.get("content")
    blocks = content if isinstance(content, list) else []
    places: list[tuple[Any, Any]] = [("message", message), *enumerate(blocks)]
    marks = [[place, each["cache_control"]] for place, each in places if _is_marked(each)]
    if not marks:
        return message, []
    bare = _unmarked(message) | ({"content": [_unmarked(block) for block in blocks]} if blocks else {})
    always_blocks = mode == "anthropic_messages" and message.get("role") == "assistant"
    lone = blocks[0] if len(blocks) == 1 and _is_marked(blocks[0]) and not always_blocks else {}
    if lone.keys() == {"type", "text", "cache_control"} and lone["type"] == "text":
        bare["content"], marks[-1][0] = lone["text"], "text"  # It became a block only to carry the mark.
    return bare, marks


def _is_marked(value: Any) -> bool:
    return isinstance(value, dict) and "cache_control" in value


def _unmarked(value: Any) -> Any:
    return {key: item for key, item in value.items() if key != "cache_control"} if _is_marked(value) else value
