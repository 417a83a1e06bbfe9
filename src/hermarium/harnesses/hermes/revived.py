"""How a session that was put back into Hermes is marked in its store.

Its source is `import` and it names no chat, so that neither `hermes -c` nor a gateway takes it up. What it was before
is noted in its record, and the reader goes by that: a chat's words must not come to pass for the owner's.
"""

from collections.abc import Mapping
from typing import Any

from hermarium.codec import json_object

SOURCE = "import"
MARK = "_hermarium_revived_from"
# Hermes may replace `model_config`, but has had `origin_json` only since 0.18.
NOTED_IN = ("origin_json", "model_config")
SET_ASIDE = (
    *("source", "created_source", "session_key", "user_id", "chat_id", "chat_type", "thread_id", "display_name"),
    "origin_json",
)


def as_it_was(record: dict[str, Any]) -> dict[str, Any]:
    if SOURCE not in (record.get("source"), record.get("created_source")):
        return record
    notes = (json_object(record.get(column)).get(MARK) for column in NOTED_IN)
    return record | next((dict(note) for note in notes if isinstance(note, Mapping)), {})
