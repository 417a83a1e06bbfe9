"""Hermes as a process: starting and ending a `hermes serve`, and telling whether Hermes started us."""

import os
import re
import secrets
import shutil
import subprocess
import time
from contextlib import suppress
from functools import cache
from pathlib import Path, PurePath

import psutil
from msgspec import Struct

from hermarium.errors import HermariumError

_TOKEN = "HERMES_DASHBOARD_SESSION_TOKEN"
_START_SECONDS = 90
_PROGRAM = re.compile(r"hermes(-agent|-acp)?(\.exe)?|mcp_stdio_watchdog\.py|(hermes_cli|tui_gateway)\.[\w.]+")


class Started(Struct):
    pid: int
    born: float  # An id is used again after its process has ended.
    token: str
    url: str = ""  # Empty until it is ready.

    def process(self) -> psutil.Process | None:
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            if abs(process.create_time() - self.born) < 2 and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None


def find_program() -> str:
    if program := shutil.which("hermes"):
        return str(Path(program).absolute())
    raise HermariumError("There is no `hermes` on PATH. Install Hermes, or connect to a running server by its URL.")


def start(program: str, root: Path, log: Path) -> Started:
    """On a free port of loopback, and detached, so that a turn outlives the agent that asked for it."""
    token = _token_set_in(root / ".env") or secrets.token_urlsafe(32)
    inherited = {name: value for name, value in os.environ.items() if name != "HERMARIUM_TOKEN"}
    # From 0.22 a host has one server, and ours would keep the owner's from starting. With locks apart, both run.
    locks = {"HERMES_GATEWAY_LOCK_DIR": str(log.with_name("hermes-locks"))}
    with log.open("wb") as output:
        try:
            process = psutil.Popen(
                [program, "-p", "default", "serve", "--host", "127.0.0.1", "--port", "0"],
                env=inherited | locks | {"HERMES_HOME": str(root), _TOKEN: token},
                cwd=Path.home(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
            )
        except OSError:
            raise HermariumError(f"{program} can't be run. Run `hermarium connect --local` again.") from None
    return Started(process.pid, process.create_time(), token)


def address_when_ready(started: Started, log: Path) -> str:
    deadline = time.monotonic() + _START_SECONDS
    while started.process() and time.monotonic() < deadline:
        if ready := re.search(rb"HERMES_BACKEND_READY port=(\d+)\s", log.read_bytes()):
            return f"http://127.0.0.1:{int(ready[1])}"
        time.sleep(0.05)
    stop(started)
    raise HermariumError(f"`hermes serve` did not start. What it printed is in {log}.")


def stop(started: Started) -> None:
    if process := started.process():
        with suppress(psutil.NoSuchProcess):
            process.terminate()
            for lingering in psutil.wait_procs([process], 5)[1]:
                lingering.kill()


@cache
def hermes_is_ancestor() -> bool:
    """As an MCP client, Hermes gives no name of its own and passes on none of its variables."""
    for ancestor in psutil.Process().parents():
        with suppress(psutil.Error):
            program, *arguments = [PurePath(word).name for word in ancestor.cmdline() or [""]]
            script = [word for word in arguments if not word.startswith("-")][:1]
            if any(map(_PROGRAM.fullmatch, script if program.lower().startswith("python") else [program])):
                return True
    return False


def _token_set_in(path: Path) -> str | None:
    """Hermes lets its `.env` override what we would pass."""
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    found = re.findall(rf"""^[ \t]*(?:export +)?{_TOKEN}[ \t]*=[ \t]*["']?([^\s"']+)""", text, re.MULTILINE)
    return found[-1] if found else None
