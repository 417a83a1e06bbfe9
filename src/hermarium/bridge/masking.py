"""What stands between a transcript and the agent's model: secrets and recalled memory go first, then it is cut."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from hermarium import redact
from hermarium.bridge.connections import secrets_in
from hermarium.codec import dumps, harmless, json_object
from hermarium.model import ToolCall

_RECALL = re.compile(r"\s*<memory-context>.*?(?:</memory-context>|\Z)", re.DOTALL | re.IGNORECASE)
_SHORTEST_SECRET = 4  # Masking a shorter one would spell it out in every word.
_LINE = 160
MOST_TOOLS = 30


class ToolRun(Struct, omit_defaults=True):
    """A tool's output stays with Hermes, except for why it failed."""

    name: str
    arguments: str
    status: str  # ok, failed or unfinished.
    error: str | None = None

    def line(self) -> str:
        return f"{self.name}({self.arguments}) {self.status}{f': {self.error}' if self.error else ''}"


class Masker:
    def __init__(self, folder: Path) -> None:
        secrets = [*secrets_in(folder), os.environ.get("HERMARIUM_TOKEN", "").strip()]
        forms = {form for each in secrets if len(each) >= _SHORTEST_SECRET for form in (each, dumps(each)[1:-1])}
        self._secrets = sorted(forms, key=len, reverse=True)

    def whole(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, redact.MASK)
        return harmless(redact.mask(_RECALL.sub("", text)))

    def text(self, text: str, limit: int) -> str:
        text = self.whole(text).strip()
        return text if len(text) <= limit else f"{text[:limit]}… [{len(text) - limit:,} more characters]"

    def line(self, text: str, limit: int = _LINE) -> str:
        text = " ".join(self.whole(text).split())
        return text if len(text) <= limit else f"{text[:limit]}…"

    def tools(self, calls: Sequence[ToolCall]) -> list[ToolRun]:
        return [self._tool(call) for call in calls[-MOST_TOOLS:]]

    def _tool(self, call: ToolCall) -> ToolRun:
        given = json_object(call.arguments)
        for name, value in given.items():
            given[name] = self.whole(value) if isinstance(value, str) else value
        shown = [f"{key}={dumps(value)}" for key, value in redact.mask_data(given).items()]
        run = ToolRun(self.line(call.name, 60), self.line(", ".join(shown) or call.arguments.strip("{}")), "ok")
        if call.result is None:
            run.status = "unfinished"
        elif call.failed:
            outcome = json_object(call.result)
            cause = outcome.get("error") or (f"exit code {outcome['exit_code']}" if "exit_code" in outcome else None)
            run.status, run.error = "failed", self.line(str(cause or call.result))
        return run
