"""What Hermes' tool calls and system prompts say of its memory and skills."""

import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from hermarium.codec import json_object
from hermarium.harnesses.hermes.memory_files import MEMORY, SKILL, USER, entries_in, skill_file, text_of_entries
from hermarium.harnesses.records import blocks_of, text_of

TOOLS = ("memory", "skill_manage")
FILE_TOOLS = ("write_file", "patch", "terminal", "execute_code")
REVIEW = "review"  # The purpose of a captured call that the background review made.
_BLOCK = re.compile(
    r"═\n(MEMORY \(your personal notes\)|USER PROFILE \(who the user is\)) \[[^\n]*?([\d,]+)/[^\n]*\n═+\n"
)


class Write(Struct, frozen=True):
    """`add`, `replace` and `remove` act on the entry that holds `old`; `patch` swaps `old` itself; `set` the file."""

    file: str
    action: Literal["add", "replace", "remove", "patch", "set"]
    old: str = ""
    new: str | None = ""  # None deletes the file.
    entry: str | None = None  # The whole entry that it acted on, where Hermes says.
    everywhere: bool = False

    def applied_to(self, text: str | None) -> str | None:
        """Raises LookupError if what it changes is not in the text."""
        if self.action == "set":
            return self.new
        new = self.new or ""
        if self.action == "patch":
            if not self.old or self.old not in (text or ""):
                raise LookupError(self.old)
            return (text or "").replace(self.old, new, -1 if self.everywhere else 1)
        entries = entries_in(text)
        if self.action == "add":
            return text_of_entries([*entries, new] if new not in entries else entries)
        matching = [entry for entry in entries if self.old in entry]
        target = self.entry if self.entry in matching else self.old if self.old in matching else matching[0]
        return text_of_entries(list(filter(None, (new if entry == target else entry for entry in entries))))


def writes_of(tool: str, arguments: str, result: str | None) -> list[Write]:
    """What a call wrote or, if it has no result, what it asked to write."""
    asked, outcome = json_object(arguments), json_object(result) if result is not None else {"success": True}
    if outcome.get("success") is not True or outcome.get("staged"):
        return []
    steps = [asked | step for step in blocks_of(asked.get("operations"))] or [asked]
    about = outcome if len(steps) == 1 else {}
    found = (_memory_write(step, about) if tool == "memory" else _skill_write(step) for step in steps)
    return list(filter(None, found))


def remembered_in(prompt: str) -> Iterator[tuple[str, list[str]]]:
    """Each file's entries."""
    for block in _BLOCK.finditer(prompt, max(prompt.find("═\n"), 0)):
        text = prompt[block.end() : _end_of(block)]
        entries = [entry for entry in entries_in(text) if not entry.startswith("[BLOCKED:")]
        yield MEMORY if block[1].startswith("MEMORY") else USER, entries


def _end_of(block: re.Match[str]) -> int:
    """The heading gives the entries' length, and nothing else marks where they end."""
    return block.end() + int(block[2].replace(",", ""))


def _memory_write(step: dict[str, Any], outcome: dict[str, Any]) -> Write | None:
    file, action = USER if step.get("target") == "user" else MEMORY, step.get("action")
    old, new = ((text_of(step.get(name)) or "") for name in ("old_text", "content"))
    entry = text_of(outcome.get("patched_entry_before") or outcome.get("removed_entry"))
    if entry and (after := text_of(outcome.get("patched_entry_after"))):
        return Write(file, "replace", entry, after, entry)
    if action == "patch":
        return Write(file, "patch", old, new)
    if action in ("add", "replace", "remove"):
        return Write(file, action, old.strip(), "" if action == "remove" else new.strip(), entry)
    return None


def _skill_write(step: dict[str, Any]) -> Write | None:
    action, name = step.get("action"), text_of(step.get("name"))
    if not name:
        return None
    file = skill_file(name, text_of(step.get("file_path")) or SKILL)
    if old := action == "patch" and text_of(step.get("old_string")):
        return Write(file, "patch", old, text_of(step.get("new_string")) or "", None, bool(step.get("replace_all")))
    if action in ("create", "edit", "patch", "write_file"):
        return Write(file, "set", new=text_of(step.get("file_content") or step.get("content")) or "")
    return Write(file, "set", new=None) if action in ("delete", "remove_file") else None
