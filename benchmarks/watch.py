"""Usage, jobs, memory and alerts on a bot with much history, and what a server that watches it takes when idle."""

import json
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import programs
from benchmarks.measure import Ratio, median_ms, seconds
from hermarium.harnesses.hermes.synthetic import SyntheticHome
from hermarium.harnesses.hermes.synthetic_state import iso, set_job, write_file
from tests.support.cron import run_job, tell

_BOT = "/apps/bots/b-default"
_IDLE_SECONDS = 65  # Long enough for the look that is taken each minute.


def write_home(user: Path, days: int) -> None:
    """Each day has 200 rows of chat, five cron runs and a change to memory."""
    with closing(SyntheticHome(user / ".hermes", 0, model="gpt-4o")) as home, home.database:
        for ago in range(days, 0, -1):
            home.now = time.time() - ago * 86_400
            for number in range(5):
                run_job(home, f"job{number}")
                chat = (f"{'-' * (number % 2)}{number}", f"Chat {number}")
                session = home.session("telegram", chat=chat, input_tokens=9000, system_prompt=f"{ago} " * 4000)
                for turn in range(10):
                    home.turn(session, f"[Member {turn % 3}] {ago} {turn}", "Done.", [("web", {}, "found")])
            change = {"action": "replace", "old_text": "Day"} if ago < days else {"action": "add"}
            tell(home, session, "note it", content=f"Day {ago}", **change)
        for number in range(5):
            set_job(home, f"job{number}", next_run_at=iso(time.time() + 86_400))
        for number in range(80):
            write_file(home, f"skills/category{number % 20}/skill{number}/SKILL.md", "Bundled.")
        write_file(home, "skills/.bundled_manifest", "".join(f"skill{number}:0\n" for number in range(80)))


def measure(scratch: Path, days: int = 500) -> Iterator[Ratio]:
    write_home(user := scratch / "user", days)
    (data := scratch / "data").mkdir()
    settings = {"alerts": {"notify": ["json://127.0.0.1:9"]}, "budgets": [{"month": 1e6}]}  # Nothing is sent.
    (data / "config.yaml").write_text(json.dumps(settings), encoding="utf-8")
    ours = programs.hermarium(user, data)
    ours.run("sync")
    plainest = median_ms(lambda: ours.run("bots"), 3)
    for command in ("usage", "jobs", "memory", "alerts"):
        taken = median_ms(lambda command=command: ours.run(command), 3)
        yield Ratio(f"`{command}`, against `bots`", taken, plainest, "ms", at_most=3)
    with programs.serving(ours) as server:
        get = server.get
        server.until(lambda: get("/health"))
        server.settle()
        baseline = median_ms(lambda: get(f"{_BOT}/history/summary"))
        for page in ("/apps/bots", "/usage?period=year", f"{_BOT}/jobs", f"{_BOT}/memory"):
            first = 1000 * seconds(lambda page=page: get(page))
            yield Ratio(f"{page} at first, against the summary page", first, baseline, "ms")
            yield Ratio(f"{page} again", median_ms(lambda page=page: get(page)), baseline, "ms")
        server.settle()
        before = server.cpu_seconds()
        time.sleep(_IDLE_SECONDS)
        used = server.cpu_seconds() - before
        yield Ratio(
            "Processor time of the idle server, against the time passed", used, _IDLE_SECONDS, "s", at_most=0.01
        )
