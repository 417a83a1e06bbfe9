"""Ten times the rows, in each shape of home, through each interface; a giant session; an idle server."""

import os
import shutil
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import homes, programs
from benchmarks.history import QUERIES, QUESTION, until_searchable
from benchmarks.measure import Ratio, median_ms
from benchmarks.programs import Server
from tests.support.commands import Hermarium
from tests.support.mcp_client import agent_of

SMALL, LARGE = 100_000, 1_000_000
_BOT = "/apps/bots/b-default"
PAGES = {
    "bot list": "/apps/bots",
    "command centre": _BOT,
    "months": f"{_BOT}/history",
    "a day": f"{_BOT}/history/conversations/2026-10/2026-10-12",
    "files": f"{_BOT}/history/files",
    "usage": "/usage",
    "search API, a question": f"/api/search?q={QUESTION}",
    "search API, a rare phrase of common words": '/api/search?q="server the deploy file"',
    "search page": f"/search?q={homes.COMMON}",
    "trace": "/trace",
    "sessions API": "/api/sessions",
    "bots API": "/api/bots",
} | {f"search API, {name}": f"/api/search?q={query}" for name, query in QUERIES.items()}
COMMANDS = {"`bots`": ["bots"], "`sessions`": ["sessions"], "`search`": ["search", homes.COMMON], "`usage`": ["usage"]}
TOOLS = {
    "MCP conversations": ("conversations", {}),
    "MCP read": ("read", {}),
    "MCP search": ("search", {"query": homes.COMMON}),
}


def measure(scratch: Path) -> Iterator[Ratio]:
    """BENCHMARK_SHAPES narrows the shapes, and BENCHMARK_IDLE_SECONDS sets how long the idle server is watched."""
    for seed, shape in enumerate(homes.SHAPES, start=11):
        if shape not in os.environ.get("BENCHMARK_SHAPES", shape):
            continue
        small, large = (_timed(scratch / f"{shape}-{rows}", rows, seed, shape) for rows in (SMALL, LARGE))
        grown = partial(_grown, shape, small, large)
        yield grown("import", "s", 12)
        yield grown("peak memory", "MB", 1.5)
        for group, prefix in ((PAGES, ""), (PAGES, "just after a change, "), (COMMANDS, ""), (TOOLS, "")):
            ratios = [grown(f"{prefix}{name}", "ms", 2) for name in group]
            worst = max(ratios, key=lambda ratio: ratio.ours / ratio.baseline)
            yield from ratios if os.environ.get("BENCHMARK_EVERY_PAGE") else [worst]
        if shape == "giant":
            name = "A new message in a 33,000-row session until searchable, against a small one"
            yield Ratio(name, small["append to largest"], small["append"], "ms", at_most=3)
        if "idle" in small:
            yield from small["idle"]


def _grown(shape: str, small: dict, large: dict, name: str, unit: str, goal: float) -> Ratio:
    return Ratio(f"{shape}: {name}, at a million rows against 100,000", large[name], small[name], unit, at_most=goal)


def _timed(folder: Path, rows: int, seed: int, shape: str) -> dict:
    ours = programs.hermarium(homes.make_home(folder / "home", rows, seed, shape).user, folder / "vault")
    imported = ours.run("sync")
    times: dict = {"import": imported.seconds, "peak memory": imported.peak_mb}
    times |= {
        name: 1000 * sorted(ours.run(*command).seconds for _ in range(3))[1] for name, command in COMMANDS.items()
    }
    with agent_of(Hermarium(ours.data, **ours.environment)) as agent:
        for name, (tool, arguments) in TOOLS.items():
            times[name] = median_ms(partial(agent.text, tool, **arguments))
    with programs.serving(ours) as server:
        server.until(lambda: server.get("/health"))
        server.settle()
        times |= {name: median_ms(partial(server.get, path)) for name, path in PAGES.items()}
        fresh: dict[str, list[float]] = {name: [] for name in PAGES}

        def every_page() -> None:
            for name, path in PAGES.items():
                fresh[name].append(median_ms(partial(server.get, path), 1))

        def search(word: str) -> object:
            return server.get("/api/search", q=word).json()

        times["append"], _ = until_searchable(server, folder / "home", search, every_page, "message_count")
        times["append to largest"], _ = until_searchable(server, folder / "home", search, dict, "message_count DESC")
        times |= {f"just after a change, {name}": sorted(each)[2] for name, each in fresh.items()}
        if (shape, rows) == ("mixed", SMALL):
            times["idle"] = list(_idle(server))
    shutil.rmtree(folder)
    return times


def _idle(server: Server) -> Iterator[Ratio]:
    process, seconds = server.process, float(os.environ.get("BENCHMARK_IDLE_SECONDS", "60"))

    def poll(times: int) -> None:
        for _ in range(times):
            server.get("/api/changes")
            server.get("/health")

    poll(200)
    descriptors = process.num_fds()  # With the polling connection open, as it will be at the end.
    time.sleep(5)
    server.settle()
    memory, used = process.memory_info().rss / 1e6, server.cpu_seconds()
    time.sleep(seconds)
    yield Ratio("An idle server's CPU time, against one core", server.cpu_seconds() - used, seconds, "s", at_most=0.01)
    poll(3600)
    name = "after that and 3,600 polls, against before"
    yield Ratio(f"Its memory {name}", process.memory_info().rss / 1e6, memory, "MB", at_most=1.05)
    yield Ratio(f"Its open files {name}", process.num_fds(), descriptors, "", at_most=1)
