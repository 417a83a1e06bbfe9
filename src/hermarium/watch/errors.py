"""An error as a person would retell it."""

import re

from hermarium.codec import plain
from hermarium.redact import mask

_LONGEST = 200
_EXCEPTION = re.compile(r"^(?:\w+\.)*\w*(?:Error|Exception): ")


def in_words(error: str) -> str:
    """One short line, masked. Of a traceback only the end tells, and of a delivery only the last attempt."""
    text = mask(error).strip()
    if text.startswith("Traceback"):
        text = text.rpartition("\n")[2]
    text = _EXCEPTION.sub("", text.rpartition("delivery error: ")[2])
    line = plain(" ".join(re.sub(r"\s*\nstd(?:err|out):\s*", ": ", text).split()))
    return line if len(line) <= _LONGEST else f"{line[:_LONGEST]}…"
