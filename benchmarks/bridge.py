"""The MCP server against a bare socket to the same `hermes serve`, and against `hermes mcp serve`."""

import itertools
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from websockets.sync.client import connect

from benchmarks.measure import Ratio, seconds
from benchmarks.programs import Program, hermarium
from tests.support.commands import Hermarium
from tests.support.mcp_client import agent_of
from tests.support.model_server import ModelServer, Tool
from tests.support.real_hermes import RealHermes, Served, programs

_TURNS = {
    "an instant reply": ["Done."],
    "three tools": [*(Tool("terminal", command=f"echo {number}") for number in range(3)), "Done."],
}
_HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


def measure(scratch: Path) -> Iterator[Ratio]:
    with ModelServer() as model, RealHermes(scratch / "user", model) as hermes:
        ours = hermarium(hermes.home, scratch / "data")
        theirs = Program([programs() / "hermes"], hermes.home, hermes.root, **hermes.environment())
        importing = Program([sys.executable], hermes.home, scratch)
        start, peer, sdk, bare_python = _medians(
            7,
            lambda: _to_tool_list(ours, "mcp"),
            lambda: _to_tool_list(theirs, "mcp", "serve"),
            lambda: importing.run("-c", "import os, mcp.server.stdio; os._exit(0)").seconds,
            lambda: importing.run("-c", "import os; os._exit(0)").seconds,
        )
        yield Ratio("Start to tool list, against `hermes mcp serve`", start, peer, "ms")
        yield Ratio("The same, with the SDK's import added to it", start, peer + sdk - bare_python, "ms", at_most=1)
        with hermes.serve() as served:
            ours.run("connect", served.url, "--token-stdin", stdin=served.token.encode())
            yield from _sends(Hermarium(ours.data, **ours.environment), model, served)


def _sends(ours: Hermarium, model: ModelServer, served: Served) -> Iterator[Ratio]:
    """Each side goes on with a conversation of its own, and opens a socket for each turn."""
    bare, numbers = _BareClient(served), itertools.count()

    def timed(ask: Callable[[str], str], steps: list[object]) -> float:
        model.script(text := f"Job {next(numbers)}.", *steps)
        time.sleep(0.3)  # Hermes tidies up after a turn, which must not count against the next.
        began = time.perf_counter()
        if (reply := ask(text).strip()) != "Done.":
            raise RuntimeError(f"The reply was {reply!r}")
        return time.perf_counter() - began

    with agent_of(ours) as agent:
        for name, steps in _TURNS.items():
            through, direct = _medians(
                11,
                lambda steps=steps: timed(lambda text: agent.send(text, wait_seconds=50)["reply"], steps),
                lambda steps=steps: timed(bare.ask, steps),
            )
            yield Ratio(f"A send with {name}, against a bare socket", through, direct, "ms", at_most=1.2)


class _BareClient:
    def __init__(self, served: Served) -> None:
        self._address, self._stored = f"ws{served.url.removeprefix('http')}/api/ws?token={served.token}", None

    def ask(self, text: str) -> str:
        with connect(self._address, proxy=None, max_size=None) as socket:
            frames = map(json.loads, socket)
            opening = ("session.resume", {"session_id": self._stored}) if self._stored else ("session.create", {})
            socket.send(_call(1, *opening))
            opened = next(frame["result"] for frame in frames if frame.get("id") == 1)
            self._stored = self._stored or opened["stored_session_id"]
            socket.send(_call(2, "prompt.submit", {"session_id": opened["session_id"], "text": text}))
            events = (frame.get("params", {}) for frame in frames)
            return next(event["payload"]["text"] for event in events if event.get("type") == "message.complete")


def _to_tool_list(program: Program, *arguments: str) -> float:
    with program.start(*arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def converse() -> None:
            print(_call(1, "initialize", _HELLO), file=process.stdin, flush=True)
            process.stdout.readline()
            print(json.dumps({"jsonrpc": "2.0", "method": "notifications/initialized"}), file=process.stdin)
            print(_call(2, "tools/list", {}), file=process.stdin, flush=True)
            if not json.loads(process.stdout.readline())["result"]["tools"]:
                raise RuntimeError(f"{arguments} lists no tools")

        try:
            return seconds(converse)
        finally:
            process.kill()


def _call(number: int, method: str, parameters: dict[str, object]) -> str:
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": parameters})


def _medians(rounds: int, *timings: Callable[[], float]) -> list[float]:
    """In milliseconds. They take turns, so that load falls on all alike, and the first round only warms up."""
    taken = [[timing() for timing in timings] for _ in range(rounds + 1)]
    return [1000 * statistics.median(column) for column in zip(*taken[1:], strict=True)]
