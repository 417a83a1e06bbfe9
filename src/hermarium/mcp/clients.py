"""The set-up that each client needs. It is printed, and never written for the user."""

import json
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

_NAME = "hermarium"
_PLACES = ("HERMARIUM_HOME", "HERMES_HOME", "STATE_DB", "XDG_DATA_HOME")  # Clients pass on few variables.


class Setup(NamedTuple):
    where: str
    text: str


def _claude_code(command: list[str], variables: dict[str, str]) -> Setup:
    passed = [word for name, value in variables.items() for word in ("--env", f"{name}={value}")]
    words = ["claude", "mcp", "add", _NAME, "--scope", "user", *passed, "--", *command]
    return Setup("Run this:", subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words))


def _codex(command: list[str], variables: dict[str, str]) -> Setup:
    def toml(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    lines = [f"[mcp_servers.{_NAME}]", f"command = {toml(command[0])}", f"args = {toml(command[1:])}"]
    lines += [f"env.{name} = {toml(value)}" for name, value in variables.items()]
    return Setup("Add this to ~/.codex/config.toml:", "\n".join(lines))


def _opencode(command: list[str], variables: dict[str, str]) -> Setup:
    server = {"type": "local", "command": command, "environment": variables}
    return Setup("Merge this into ~/.config/opencode/opencode.json:", json.dumps({"mcp": {_NAME: server}}, indent=2))


def _generic(command: list[str], variables: dict[str, str]) -> Setup:
    server = {"command": command[0], "args": command[1:], "env": variables}
    return Setup("Merge this into the client's MCP settings:", json.dumps({"mcpServers": {_NAME: server}}, indent=2))


CLIENTS: dict[str, Callable[[list[str], dict[str, str]], Setup]] = {
    "claude-code": _claude_code,
    "codex": _codex,
    "opencode": _opencode,
    "generic": _generic,
}


def setup_for(client: str, options: Sequence[str]) -> Setup:
    """By Python's full path, since a client's PATH may differ. `-P` keeps the agent's folder off the import path."""
    variables = {name: str(Path(os.environ[name]).expanduser().absolute()) for name in _PLACES if os.environ.get(name)}
    return CLIENTS[client]([sys.executable, "-P", "-m", "hermarium", "mcp", *options], variables)
