"""Long tool output, which Claude Code keeps in a file beside the transcript and deletes with it."""

import re
from pathlib import Path

from hermarium.harnesses.jsonl import Record
from hermarium.harnesses.records import blocks_of, id_of, object_of, text_in

FOLDER = "tool-results"
_SAVED = re.compile(rf"<persisted-output>\n[^\n]*saved to: [^\n]*[/\\](\w[\w.-]*)[/\\]{FOLDER}[/\\](\w[\w.-]*)\s*\n")


def full_outputs(record: Record, transcript: Path) -> dict[str, str]:
    """By call id. A tool's output is untrusted, so a path in it leads only into this project's folders of results."""
    outputs = {}
    for block in blocks_of(object_of(record.get("message")).get("content")):
        if block.get("type") == "tool_result" and (saved := _SAVED.match(text_in(block.get("content")))):
            nested = (each.parent.parent for each in transcript.parents if each.name == "subagents")
            path = next(nested, transcript.parent).resolve() / saved[1] / FOLDER / saved[2]
            if path.is_file() and path.resolve() == path:
                outputs[id_of(block.get("tool_use_id"))] = path.read_text(encoding="utf-8", errors="replace")
    return outputs
