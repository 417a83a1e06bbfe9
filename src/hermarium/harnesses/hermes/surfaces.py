"""Where a session's words come from. It decides which wrappers Hermes writes, and whose paths can be trusted."""

from collections.abc import Mapping
from typing import Any, Literal

# local: the owner at this machine. chat: anyone whom a gateway lets in. machine: a program, with nobody typing.
Surface = Literal["local", "chat", "machine"]

_LOCAL = ("cli", "tui", "desktop", "webui", "acp", "oneshot", "local", "import")
_MACHINE = ("cron", "subagent", "tool", "mcp", "api_server", "webhook", "homeassistant", "kanban", "unknown")


def surface_of(channel: str) -> Surface:
    return "local" if channel in _LOCAL else "machine" if channel in _MACHINE else "chat"


def delivers_files(channel: str) -> bool:
    """Whether Hermes uploads the files that a reply tags."""
    return channel == "cron" or surface_of(channel) == "chat"


def channel_of(record: Mapping[str, Any]) -> str:
    """From 0.22.5, every local session has the source `local`, and its real one in another column."""
    source = str(record.get("source") or "unknown")
    return str(record.get("created_source") or source) if source == "local" else source
