"""Where a session's words come from. It decides which wrappers Hermes writes, and whose paths can be trusted."""

from typing import Literal

# local: the owner at this machine. chat: anyone whom a gateway lets in. machine: a program, with nobody typing.
Surface = Literal["local", "chat", "machine"]

_LOCAL = ("cli", "tui", "desktop", "webui", "acp", "oneshot", "local", "import")
_MACHINE = ("cron", "subagent", "tool", "mcp", "api_server", "webhook", "homeassistant", "kanban", "unknown")


def surface_of(channel: str) -> Surface:
    return "local" if channel in _LOCAL else "machine" if channel in _MACHINE else "chat"


def delivers_files(channel: str) -> bool:
    """Whether Hermes uploads the files that a reply tags."""
    return channel == "cron" or surface_of(channel) == "chat"
