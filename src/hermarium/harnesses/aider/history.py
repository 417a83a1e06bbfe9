"""Splits Aider's Markdown history into launches, and those into what was typed, answered and announced."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from hermarium.errors import SourceError
from hermarium.harnesses.entries import COMMAND, notice
from hermarium.harnesses.source import ParsedMessage, ParsedRow
from hermarium.harnesses.spending import dollars
from hermarium.model import Message, Row, Usage
from hermarium.redact import MASK

Kind = Literal["user", "assistant", "notice", "usage"]
_HEADER = re.compile(r"^\ufeff?# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) *$", re.MULTILINE)
_OPENING = re.compile(
    r"\s*\Z|\s*(?:>|####) .*  $|\s*# aider chat started|\s*(?:> .*\n+){0,15}> Aider v\d", re.MULTILINE
)
_KEY_OPTION = re.compile(r"(--[\w-]*(?:api-key|set-env)[ =](?:\w+=)?)\S+")
_THINKING = re.compile(r"<(thinking-content-[0-9a-f]+)>(.*?)(?:</\1>|\Z)", re.DOTALL)
_MODEL = re.compile(r"^(?:Main model|Models?): (\S+) with", re.MULTILINE)
_TOKENS = re.compile(r"([\d.,]+)([kM]?) (sent|cache write|cache hit|received)")
_COST = re.compile(r"Cost: \$([\d.]+) message")
_IS_COMMAND = re.compile(r"!|/[a-z][\w-]*(\s|$)")
_SCALES = {"": 1, "k": 1000, "M": 1_000_000}


class Block(Struct):
    kind: Kind
    lines: list[str]


def launches(history: str) -> list[tuple[str, str]]:
    """Each one's local time and text. A model may write a header too, but no notice follows that."""
    written, _, last = history.rpartition("\n")
    if last.startswith(("#", ">", "<")) and not last.endswith("  ") and "  \n" in written:
        history = written  # Half a marker would read as a reply. Half a reply only grows.
    headers = [each for each in _HEADER.finditer(history) if _OPENING.match(history, each.end())]
    ends = [each.start() for each in headers[1:]] + [len(history)]
    found = [(header[1], history[header.end() : end].strip("\n")) for header, end in zip(headers, ends, strict=False)]
    before = history[: headers[0].start() if headers else None].strip("\n")
    if before.strip() and not found and not before.startswith("#") and "\n#### " not in before:
        raise SourceError("has no `# aider chat started at` line")
    return [("", before), *found] if "\n#### " in f"\n{before}" else found


def model_in(text: str) -> str | None:
    return next(reversed(_MODEL.findall(text)), None)


def entries_of(launch: str, at: float) -> Iterator[ParsedRow]:
    """Aider logs no time but the launch's."""
    model, reply, replying = None, "", False
    for index, block in enumerate(_blocks(launch)):
        text = "\n".join(block.lines).strip("\n")
        entry = ParsedRow(Row(key=str(index), at=at, role=block.kind, content=text))
        message: Message | None = None
        if block.kind == "assistant":
            reasoning = "\n\n".join(thought.strip() for _, thought in _THINKING.findall(text)) or None
            reply = _THINKING.sub("", text).strip()
            message = Message(role="bot", text=reply, at=at, reasoning=reasoning)
        elif block.kind == "usage":
            message, entry.extends = Message(role="bot", text="", at=at, usage=_usage(text, model)), replying
        elif block.kind == "notice":
            entry.row.content = _KEY_OPTION.sub(rf"\1{MASK}", text)
            message, model = notice("system", entry.row.content, at), model_in(text) or model
        elif _IS_COMMAND.match(text):
            message = notice(COMMAND, text, at)
        elif text != "<blank>" and not (text.strip() == reply and "\n" in reply):  # An architect's plan, handed on.
            message = Message(role="human", text=text, at=at)
        entry.says, replying = [ParsedMessage(message)] if message else [], block.kind == "assistant"
        yield entry


def _blocks(launch: str) -> list[Block]:
    """Aider ends its own lines with two spaces. Where an editor trimmed them, a reply runs until its token count."""
    trimmed = "  \n" not in launch.partition("\n\n")[0] + "\n"
    blocks: list[Block] = []
    apart = True
    for line in launch.split("\n"):
        last = blocks[-1].kind if blocks else None
        if not line.strip():
            apart = True
            if last == "assistant":
                blocks[-1].lines.append(line)
            continue
        marked = line.endswith("  ") or (trimmed and last != "assistant")
        kind: Kind = "assistant"
        if line.startswith("> Tokens: ") and " sent, " in line:
            kind, line = "usage", line[2:].rstrip(" ")
        elif last == "usage" and line.startswith(("Cost: $", "> Cost: $")):
            kind = "usage"
        elif marked and (line.startswith("#### ") or line == "####"):
            kind, line = "user", line[5:].rstrip(" ")
        elif (marked or (last != "assistant" and not apart)) and (line.startswith("> ") or line == ">"):
            kind, line = "notice", line[2:].rstrip(" ")
        elif last == "notice" and not apart:
            kind = "notice"  # Only the first line of a long one has the mark.
        if kind == last and not (apart and kind in ("user", "usage")):
            blocks[-1].lines.append(line)
        else:
            blocks.append(Block(kind, [line]))
        apart = False
    return blocks


def _usage(text: str, model: str | None) -> Usage:
    counts = {name: round(float(n.replace(",", "")) * _SCALES[scale]) for n, scale, name in _TOKENS.findall(text)}
    read, written, cost = counts.get("cache hit", 0), counts.get("cache write", 0), _COST.search(text)
    return Usage(
        model=model or "",
        calls=1,
        input=max(counts.get("sent", 0) - read - written, 0),
        output=counts.get("received", 0),
        cache_read=read,
        cache_write=written,
        cost=dollars(float(cost[1])) if cost else None,
    )
