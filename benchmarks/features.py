"""Questions, jobs, memory, alerts, usage and upkeep through each interface, at 100,000 rows and at a million."""

import json
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks import homes, programs
from benchmarks.history import QUESTION
from benchmarks.measure import Ratio, median_ms, seconds
from benchmarks.programs import Program, Server
from benchmarks.scale import LARGE, SMALL
from hermarium.harnesses.hermes.synthetic import SyntheticHome
from hermarium.harnesses.hermes.synthetic_state import iso, set_job, write_file
from tests.support.commands import Hermarium
from tests.support.cron import run_job, tell
from tests.support.mcp_client import agent_of

_BOT = "/apps/bots/b-default"
_JOBS, _DAYS = 5, 360
_IDLE_SECONDS = 65  # Long enough for the look that is taken each minute.
COMMANDS = {
    "`search`, a question": ["search", QUESTION],
    "`jobs`": ["jobs"],
    "`memory`": ["memory"],
    "`alerts`": ["alerts"],
    "`usage`, with its table by job": ["usage", "--period", "year"],
}
PAGES = [
    "/apps/bots",
    f"/search?q={QUESTION}",
    f"{_BOT}/jobs",
    f"{_BOT}/jobs/job0",
    f"{_BOT}/memory",
    "/usage?period=year",
    "/api/jobs",
    "/api/memory",
    "/api/alerts",
    "/api/usage?period=year",
]


def measure(scratch: Path) -> Iterator[Ratio]:
    (small_upkeep, small), (large_upkeep, large) = (_timed(scratch / str(rows), rows) for rows in (SMALL, LARGE))
    for name in small_upkeep:
        yield Ratio(
            f"{name}, at a million rows against 100,000", large_upkeep[name], small_upkeep[name], "s", at_most=12
        )
    idle = small.pop("idle")
    for name in small:
        yield Ratio(f"{name}, at a million rows against 100,000", large[name], small[name], "ms", at_most=2)
    yield Ratio("The CPU time of an idle server with alerts, against one core", idle, _IDLE_SECONDS, "s", at_most=0.01)


def write_home(user: Path, rows: int) -> Path:
    """The root also has a year of cron runs, one for 40 rows, and a change to memory for every five runs."""
    homes.make_home(user, rows * 15 // 16, seed=rows + 31)
    rounds = rows // 40 // _JOBS
    with closing(SyntheticHome(user / ".hermes", 0, model="gpt-4o")) as home, home.database:
        for turn in range(rounds):
            home.now = time.time() - (rounds - turn) / rounds * _DAYS * 86_400
            for number in range(_JOBS):
                run_job(home, f"job{number}")
            change = {"action": "replace", "old_text": "Note"} if turn else {"action": "add"}
            tell(home, home.session("telegram", chat=("1001", "Rafa")), "note it", content=f"Note {turn}", **change)
        for number in range(_JOBS):
            set_job(home, f"job{number}", next_run_at=iso(time.time() + 86_400))
        for number in range(80):
            write_file(home, f"skills/category{number % 20}/skill{number}/SKILL.md", "Bundled.")
        write_file(home, "skills/.bundled_manifest", "".join(f"skill{number}:0\n" for number in range(80)))
    return user


def _timed(folder: Path, rows: int) -> tuple[dict[str, float], dict[str, float]]:
    """The seconds of the work that goes through all rows, and the milliseconds of the rest."""
    user = write_home(folder / "home", rows)
    programs.first_release(user, folder / "upgraded").run("sync")
    upkeep = {"Upgrading from 0.1.0": programs.hermarium(user, folder / "upgraded").run("sync").seconds}
    ours = programs.hermarium(user, folder / "vault")
    for command in ("sync", "check", "check --rebuild", "secrets"):
        upkeep[f"`{command}`"] = ours.run(*command.split()).seconds
    settings = {"alerts": {"notify": ["json://127.0.0.1:9"]}, "budgets": [{"month": 1e9}]}
    (ours.data / "config.yaml").write_text(json.dumps(settings), encoding="utf-8")
    times = timed_reads(ours, idle=rows == SMALL)
    shutil.rmtree(folder)
    return upkeep, times


def timed_reads(ours: Program, *, idle: bool) -> dict[str, float]:
    for alert in json.loads(ours.start("alerts", "--json", stdout=subprocess.PIPE).communicate()[0]):
        ours.start("alerts", "--dismiss", alert["id"]).wait()  # So that the command ends well, and nothing is sent.
    times = {name: median_ms(partial(ours.run, *command), 3) for name, command in COMMANDS.items()}
    with agent_of(Hermarium(ours.data, **ours.environment)) as agent:
        times["MCP search, a question"] = median_ms(partial(agent.text, "search", query=QUESTION))
    with programs.serving(ours) as server:
        server.until(lambda: server.get("/health"))
        server.settle()
        for path in PAGES:
            times[f"{path} at first"] = 1000 * seconds(partial(server.get, path))
            times[f"{path} again"] = median_ms(partial(server.get, path))
        return times | ({"idle": _idle_seconds(server)} if idle else {})


def _idle_seconds(server: Server) -> float:
    server.settle()
    before = server.cpu_seconds()
    time.sleep(_IDLE_SECONDS)
    return server.cpu_seconds() - before
