"""Import, pages and search on 100,000 rows, beside agentsview and Hermes' own dashboard."""

import itertools
import os
import shutil
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

import apsw
from playwright.sync_api import sync_playwright

from benchmarks import homes, programs
from benchmarks.measure import Ratio, median_ms
from benchmarks.programs import Server
from tests.support import TOKEN

QUERIES = {
    "a rare word": homes.RARE,
    "a common word": homes.COMMON,
    "a phrase": f'"{homes.PHRASE}"',
    "Chinese": homes.CJK,
}
QUESTION = "why did the deploy of the server config fail today"  # Ten words, most of them very common.
YEAR = {"from": "2026-01-01", "to": "2026-12-31"}
_markers = (f"appended{os.getpid()}x{number}" for number in itertools.count())


def standard_home(scratch: Path) -> Path:
    """BENCHMARK_HOME names a scratch HOME with a ready `.hermes` to use instead. Messages are added to it."""
    if ready := os.environ.get("BENCHMARK_HOME"):
        return Path(ready)
    user = scratch.parent / "standard-home"
    return user if user.exists() else homes.make_home(user, 100_000, seed=1, indexed=True).user


def measure(scratch: Path) -> Iterator[Ratio]:
    user = standard_home(scratch)
    ours, peer = programs.hermarium(user, scratch / "ours"), programs.agentsview(user, scratch / "agentsview")
    imports = []
    for _ in range(3):
        for program in (ours, peer):
            shutil.rmtree(program.data, ignore_errors=True)
            imports.append(program.run("sync"))
    mine, theirs = (sorted(imports[start::2])[1] for start in (0, 1))
    yield Ratio("First import, against agentsview", mine.seconds, theirs.seconds, "s", at_least=6)
    yield Ratio("Its peak memory", mine.peak_mb, theirs.peak_mb, "MB", at_most=1)
    yield Ratio("Its size on disk", ours.disk_mb(), peer.disk_mb(), "MB", at_most=1.2)
    unchanged = (1000 * statistics.median(program.run("sync").seconds for _ in range(9)) for program in (ours, peer))
    yield Ratio("A sync with no change, whole command", *unchanged, "ms", at_least=3)
    version = median_ms(lambda: ours.run("--version"))
    for command in (["bots"], ["sessions"], ["search", homes.RARE]):
        taken = median_ms(lambda command=command: ours.run(*command))
        yield Ratio(f"`{command[0]}`, against `--version`", taken, version, "ms", at_most=200 / 70)
    largest = max(ours.json("sessions", "--all"), key=lambda session: session["message_count"])
    for program in (ours, peer):
        shutil.rmtree(program.data)
    del peer.environment["AGENTSVIEW_NO_DAEMON"]
    mine, theirs = _ours_served(ours, user, largest), _agentsview_served(peer, user, largest)
    yield Ratio("First start to a useful page", mine["start"], theirs["start"], "ms", at_least=20)
    yield Ratio("The largest session's first screen, in Chromium", mine["screen"], theirs["screen"], "ms", at_least=4)
    dashboard = _dashboard_served(user)
    for name in QUERIES:
        yield Ratio(
            f"Search for {name}, against the faster peer",
            mine[name],
            min(theirs[name], dashboard[name]),
            "ms",
            at_least=5,
        )
    one_word = min(times[name] for times in (theirs, dashboard) for name in ("a rare word", "a common word"))
    yield Ratio(
        "A ten-word question, against a peer's quickest one-word search", mine[QUESTION], one_word, "ms", at_most=1
    )
    for name in QUERIES:
        ranked = theirs[f"ranked {name}"]
        yield Ratio(f"Search for {name}, against agentsview's ranked search", mine[name], ranked, "ms", at_least=5)
    yield Ratio("A year's usage, just after a change", mine["fresh usage"], theirs["fresh usage"], "ms", at_least=5)
    yield Ratio("The same again, from a cache", mine["usage"], theirs["usage"], "ms", at_least=5)
    yield Ratio("A new message, until searchable", mine["append"], theirs["append"], "ms", at_least=8)


def _ours_served(program: programs.Program, user: Path, largest: dict) -> dict[str, float]:
    with programs.serving(program) as server:
        useful = server.until(
            lambda: any(bot["messages"] for bot in server.get("/api/bots").json()) and server.get("/apps/bots")
        )
        server.settle()
        times = {
            name: median_ms(lambda query=query: server.get("/api/search", q=query)) for name, query in QUERIES.items()
        }
        times[QUESTION] = median_ms(lambda: server.get("/api/search", q=QUESTION))
        append, fresh = until_searchable(
            server, user, lambda word: server.get("/api/search", q=f'"{word}"').json(), lambda: year_of_usage(server)
        )
        screen = _first_screen(server, f"/api/bots?token={TOKEN}", largest["url"], ".bubble")
        usage = median_ms(lambda: year_of_usage(server))
        return times | {
            "start": 1000 * (useful - server.began),
            "usage": usage,
            "append": append,
            "fresh usage": fresh,
            "screen": screen,
        }


def year_of_usage(server: Server) -> object:
    return server.get("/api/usage", since=YEAR["from"], until=YEAR["to"])


def _agentsview_served(program: programs.Program, user: Path, largest: dict) -> dict[str, float]:
    with program.serving("serve", "--no-browser", "--no-update-check", headers={}) as server:

        def usage() -> object:
            return server.get("/api/v1/usage/summary", **YEAR)

        useful = server.until(lambda: server.get("/api/v1/sessions", limit=20).json()["sessions"], 0.1)
        server.settle()
        times = {
            name: median_ms(
                lambda query=query: server.get("/api/v1/search/content", limit=20, pattern=query.strip('"'))
            )
            for name, query in QUERIES.items()
        }
        for name, query in QUERIES.items():
            times[f"ranked {name}"] = median_ms(lambda query=query: server.get("/api/v1/search", limit=20, q=query))
        append, fresh = until_searchable(
            server, user, lambda word: server.get("/api/v1/search", q=word).json()["results"], usage
        )
        screen = _first_screen(
            server, "/api/v1/version", f"/sessions/hermes:{largest['id']}", ".message-list-scroll .text-content"
        )
        return times | {
            "start": 1000 * (useful - server.began),
            "usage": median_ms(usage),
            "append": append,
            "fresh usage": fresh,
            "screen": screen,
        }


def _dashboard_served(user: Path) -> dict[str, float]:
    profiles = ["default", *(path.name for path in (user / ".hermes" / "profiles").iterdir())]
    arguments, headers = ["dashboard", "--no-open", "--skip-build"], {"X-Hermes-Session-Token": TOKEN}
    with programs.dashboard(user).serving(*arguments, headers=headers) as server:
        server.until(lambda: server.get("/api/sessions", limit=20))
        server.settle()

        def search(query: str) -> None:
            found = [
                server.get("/api/sessions/search", limit=20, q=query, profile=each).json()["results"]
                for each in profiles
            ]
            if not any(found):
                raise RuntimeError(f"The dashboard found no {query}: is Hermes' own index filled?")

        quoted = QUERIES | {"Chinese": f'"{homes.CJK}"'}  # It finds Chinese only in quotes.
        return {name: median_ms(lambda query=query: search(query), 5) for name, query in quoted.items()}


def until_searchable(
    server: Server,
    user: Path,
    search: Callable[[str], object],
    then: Callable[[], object],
    order: str = "started_at DESC",
) -> tuple[float, float]:
    """Append to the root's first session in that order, as a gateway would, and time `then` after each change."""
    waits, afters = [], []
    with closing(apsw.Connection(str(user / ".hermes" / "state.db"))) as database:
        database.set_busy_timeout(5000)
        session = database.execute(f"SELECT id FROM sessions WHERE message_count ORDER BY {order} LIMIT 1").get
        for word in itertools.islice(_markers, 5):
            began = time.perf_counter()
            database.execute(
                """BEGIN; INSERT INTO messages (session_id, role, content, timestamp) VALUES (:id, 'user', :word, :at);
                UPDATE sessions SET message_count = message_count + 1 WHERE id = :id; COMMIT""",
                {"id": session, "word": word, "at": time.time()},
            )
            waits.append(1000 * (server.until(lambda word=word: search(word)) - began))
            server.settle(1)
            afters.append(median_ms(then, 1))
    return statistics.median(waits), statistics.median(afters)


def _first_screen(server: Server, sign_in: str, path: str, text: str) -> float:
    with sync_playwright() as playwright:
        browser, times = playwright.chromium.launch(executable_path=shutil.which("chromium")), []
        context = browser.new_context(base_url=str(server.client.base_url))
        context.request.get(sign_in)
        for _ in range(5):
            page = context.new_page()
            page.goto(path, wait_until="commit")
            shown = f"document.querySelector({text!r})?.innerText && performance.now()"
            times.append(page.wait_for_function(f"() => {shown}", timeout=120_000).json_value())
            page.close()
        browser.close()
    return statistics.median(times)
