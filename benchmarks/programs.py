"""Runs Hermarium and its peers on a home, with a scratch HOME and their telemetry off."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import httpx2
import psutil

from tests.support import TOKEN, real_hermes
from tests.support.commands import bearer
from tests.support.servers import free_port

AGENTSVIEW = "agentsview==0.46.1"
_CACHE = Path(__file__).parents[1] / ".cache" / AGENTSVIEW.replace("==", "-")
_FIRST_RELEASE = "70de28c"  # The commit of 0.1.0.
_FIRST_RELEASE_CACHE = _CACHE.with_name("hermarium-0.1.0")

# A child's peak memory starts from its parent's, so a small process stands between.
_METER = """
import resource, subprocess, sys, time
began = time.perf_counter()
subprocess.run(sys.argv[1:], stderr=subprocess.DEVNULL, check=True)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def install_peers() -> None:
    real_hermes.programs()
    _install(AGENTSVIEW, _CACHE, "agentsview")


def install_first_release() -> None:
    """From this repository's own history."""
    _install(f"git+{Path(__file__).parents[1].as_uri()}@{_FIRST_RELEASE}", _FIRST_RELEASE_CACHE, "hermarium")


def _install(requirement: str, folder: Path, program: str) -> None:
    if not (folder / "bin" / program).exists():
        subprocess.run(["uv", "venv", "--quiet", "--clear", "--no-project", folder], check=True)
        subprocess.run(["uv", "pip", "install", "--quiet", "--python", folder, requirement], check=True)


class Finished(NamedTuple):
    seconds: float
    peak_mb: float
    output: bytes


class Program:
    """`data` is the folder that it keeps its own store in."""

    def __init__(self, command: list[Any], user: Path, data: Path, **variables: Any) -> None:
        self.command, self.data = command, data
        basics = {"HOME": user, "HERMES_HOME": user / ".hermes", "PATH": os.defpath, "LANG": "C.UTF-8", "TZ": "UTC"}
        self.environment = {name: str(value) for name, value in (basics | variables).items()}

    def start(self, *arguments: Any, **options: Any) -> psutil.Popen:
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return psutil.Popen([*map(str, [*self.command, *arguments])], env=self.environment, **(quiet | options))

    def run(self, *arguments: Any, stdin: bytes = b"") -> Finished:
        """The peak is that of the largest process, as the system counted it."""
        command = [sys.executable, "-S", "-c", _METER, *map(str, [*self.command, *arguments])]
        done = subprocess.run(command, env=self.environment, input=stdin, capture_output=True, check=True)
        seconds, peak = map(float, done.stderr.split())
        return Finished(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), done.stdout)

    def json(self, *arguments: Any, stdin: bytes = b"") -> Any:
        return json.loads(self.run(*arguments, "--json", stdin=stdin).output)

    def disk_mb(self) -> float:
        return sum(path.stat().st_size for path in self.data.rglob("*") if path.is_file()) / 1e6

    @contextmanager
    def serving(self, *arguments: Any, headers: dict[str, str]) -> Iterator[Server]:
        port = free_port()
        with httpx2.Client(
            base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=600, trust_env=False
        ) as client:
            began, process = time.perf_counter(), self.start(*arguments, "--port", port)
            try:
                yield Server(client, process, began)
            finally:
                family = [process, *process.children(recursive=True)]
                for each in family:
                    with suppress(psutil.NoSuchProcess):
                        each.terminate()
                psutil.wait_procs(family, 30)


class Server(NamedTuple):
    client: httpx2.Client
    process: psutil.Popen
    began: float

    def get(self, path: str, **parameters: Any) -> httpx2.Response:
        return self.client.get(path, params=parameters or None, follow_redirects=True).raise_for_status()

    def until(self, ready: Callable[[], object], pause: float = 0.02) -> float:
        """The moment at which it became so."""
        deadline = time.perf_counter() + 900
        while time.perf_counter() < deadline and self.process.is_running():
            with suppress(httpx2.HTTPError):
                if ready():
                    return time.perf_counter()
            time.sleep(pause)
        raise RuntimeError(f"{self.process.args} never got there")

    def cpu_seconds(self) -> float:
        return sum(self.process.cpu_times()[:4])

    def settle(self, seconds: float = 2.5) -> None:
        """Until it has been idle for so long. Work in the background may begin two seconds after a change."""
        while True:
            before = self.cpu_seconds()
            time.sleep(seconds)
            if self.cpu_seconds() - before < 0.05 * seconds:
                return


def hermarium(user: Path, data: Path) -> Program:
    return Program([sys.executable, "-m", "hermarium"], user, data, HERMARIUM_HOME=data, HERMARIUM_TOKEN=TOKEN)


def first_release(user: Path, data: Path) -> Program:
    return Program([_FIRST_RELEASE_CACHE / "bin" / "hermarium"], user, data, HERMARIUM_HOME=data)


def serving(ours: Program) -> Any:
    return ours.serving("serve", "--no-browser", headers=bearer())


def agentsview(user: Path, data: Path) -> Program:
    switches = {"AGENTSVIEW_TELEMETRY_ENABLED": 0, "AGENTSVIEW_DISABLE_UPDATE_CHECK": 1, "AGENTSVIEW_NO_DAEMON": 1}
    return Program([_CACHE / "bin" / "agentsview"], user, data, AGENTSVIEW_DATA_DIR=data, **switches)


def dashboard(user: Path) -> Program:
    switches = {"HERMES_DISABLE_LAZY_INSTALLS": 1, "HERMES_DASHBOARD_SESSION_TOKEN": TOKEN}
    return Program([real_hermes.programs() / "hermes"], user, user / ".hermes", **switches)
