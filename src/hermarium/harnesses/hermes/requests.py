"""What Hermes put into a model request for one of its rows."""

from typing import Any

import msgspec

from hermarium.codec import json_object
from hermarium.harnesses.hermes.parser import parts_in, tool_calls_in
from hermarium.model import Row


class SentRow(msgspec.Struct):
    """A row as it went into a request."""

    content: Any
    reworded: bool  # The content is not what was said.
    arguments: dict[str, str]  # By call id. A copy's may be shortened.
    answers: str  # The id of the call whose result it is.


def as_sent(row: Row) -> SentRow:
    fields = json_object(row.fields)
    content = fields.get("api_content") or row.content
    return SentRow(
        parts_in(content) if isinstance(content, str) else content,
        "api_content" in fields or "MEDIA:" in (row.content or ""),
        {call.id: call.arguments for call in tool_calls_in(fields.get("tool_calls", "[]"))},
        str(fields.get("tool_call_id")),
    )
