"""Splits Aider's Markdown history into launches, and those into what was typed, answered and announced."""

import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from hermarium.errors import SourceError
from hermarium.harnesses.markers import unstyled
from hermarium.harnesses.source import SourceRow
from hermarium.redact import MASK

Kind = Literal["user", "assistant", "notice", "usage"]
_HEADER = re.compile(r"^\ufeff?# aider chat started at (\d{4}-\d\d-\d\d \d\d:\d\d:\d\d) *$", re.MULTILINE)
_OPENING = re.compile(
    r"\s*\Z|\s*(?:>|####) .*  $|\s*# aider chat started|\s*(?:> .*\n+){0,15}> Aider v\d", re.MULTILINE
)
_MARK = re.compile(r"(?:>|####) ")
_OWN_LINE = re.compile(
    r"(?:>|####) .*  $|\ufeff?# aider chat started at |(?:> )?(?:Tokens|Cost): |</?thinking-content-"
)
_KEY_OPTION = re.compile(r"(--[\w-]*(?:api-key|set-env)[ =](?:\w+=)?)\S+")


class Block(Struct):
    kind: Kind
    lines: list[str]


def launches(history: str) -> list[tuple[str, str]]:
    """Each one's local time and text. A model may write a header too, but no notice follows that."""
    if unstyled(history) != history:
        history = "\n".join(map(_with_plain_markers, history.split("\n")))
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


def rows_of(launch: str, at: float) -> Iterator[SourceRow]:
    """Aider logs no time but the launch's."""
    for index, block in enumerate(_blocks(launch)):
        text = "\n".join(block.lines).strip("\n")
        content = _KEY_OPTION.sub(rf"\1{MASK}", text) if block.kind == "notice" else text
        yield SourceRow(key=str(index), at=at, role=block.kind, content=content)


def _with_plain_markers(line: str) -> str:
    """Aider's own lines lose their colours and no-break spaces. What was typed or answered keeps them."""
    if line.startswith("#### ") and line.endswith("  "):
        return line
    bare = unstyled(line)
    return bare if _OWN_LINE.match(bare) or (_MARK.match(bare) and not _MARK.match(line)) else line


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
