"""How a session that tidy wrote is marked in Hermes' store.

Hermes rewrites rows under new ids and may replace `model_config`, but it keeps a session's id, its start and each
row's time. So the id marks the session, and tidy's rows are those stamped with the very moment of its start.
"""

import re
import secrets
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from hermarium.codec import dumps, json_object

_ID = re.compile(r"\d{8}_\d{6}_tidy[0-9a-f]{6}")
_ORIGINALS = "_hermarium_merged_from"


def new_id(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y%m%d_%H%M%S}_tidy{secrets.token_hex(3)}"


def is_merged(session_id: str) -> bool:
    return _ID.fullmatch(session_id) is not None


def model_config(originals: Sequence[str]) -> str:
    return dumps({_ORIGINALS: list(originals)})


def originals_of(record: Mapping[str, Any]) -> list[str] | None:
    """The sessions of the same store that a merged one repeats, unless Hermes has dropped the list."""
    originals = json_object(record.get("model_config")).get(_ORIGINALS)
    return list(map(str, originals)) if isinstance(originals, list) else None
