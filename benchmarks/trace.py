"""Trace: the disk that captured calls take, the time that the plugin adds, and how fast a call opens."""

import json
import random
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import Ratio, median_ms
from hermarium.harnesses.hermes.synthetic import SyntheticHome
from tests.support import JUNE_22, TOKEN
from tests.support.captured import Talk, schema
from tests.support.commands import Hermarium
from tests.support.mock_host import MockHost
from tests.support.model_server import ModelServer
from tests.support.real_hermes import RealHermes

_CALLS, _CONTEXT_TOKENS, _ROWS, _DAYS_MESSAGES = 500, 100_000, 2917, 300

# Runs inside real Hermes, so the time includes what Hermes does for a plugin's hooks.
_TIME_THE_PLUGIN = """
import json, pathlib, time, types
from hermes_cli import plugins
from hermes_cli.middleware import run_llm_execution_middleware
plugins.discover_plugins()
request, times = json.loads(pathlib.Path("request.json").read_bytes()), []
for number in range(31):
    request["messages"] += [{"role": role, "content": f"{number} " * 300} for role in ("assistant", "user")]
    context = {"session_id": "timed", "turn_id": "turn", "api_request_id": str(number), "api_mode": "chat_completions"}
    began = time.perf_counter()
    run_llm_execution_middleware(request, lambda _: None, **context)
    plugins.invoke_hook("post_api_request", assistant_message={"content": "Reply"}, **context)
    times.append(1000 * (time.perf_counter() - began))
print(json.dumps(times))
"""


def measure(scratch: Path) -> Iterator[Ratio]:
    yield from _disk(scratch / "disk")
    yield from _overhead(scratch / "overhead")
    yield from _opening(scratch / "opening")


class _Prose(random.Random):
    """Made-up words of uneven frequency, which compress about as well as real text does."""

    def __init__(self) -> None:
        super().__init__(1)
        self._words = ["".join(self.choices("etaoinshrdlucmfwypvbg", k=self.randint(2, 9))) for _ in range(20_000)]

    def text(self, characters: int) -> str:
        return " ".join(self._words[int(20_000 ** self.random()) - 1] for _ in range(characters // 6 + 1))


def _hermarium(scratch: Path) -> Hermarium:
    return Hermarium(scratch / "data", HERMES_HOME=scratch / ".hermes", HERMARIUM_TOKEN=TOKEN)


def _size(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def _disk(scratch: Path) -> Iterator[Ratio]:
    hermes, hermarium, prose = SyntheticHome(scratch / ".hermes", JUNE_22), _hermarium(scratch), _Prose()
    hermarium.run("capture", "install")
    with MockHost(hermes.home) as host:
        talk = Talk(hermes, host, system=prose.text(15_000))
        talk.tools = [schema(f"tool_{number}") for number in range(30)]
        for tool in talk.tools:
            tool["function"]["description"] = prose.text(1800)
        while len(talk.requests) < _CALLS:
            talk.say(prose.text(150))
            for _ in range(4):
                talk.use("tool_1", {"query": prose.text(80)}, prose.text(900), usage={"input": 300, "output": 30})
            talk.answer(prose.text(400), usage={"input": 300, "output": 100})
    whole = sum(len(json.dumps(request["messages"])) for request in talk.requests) / 1e6
    spooled = _size(hermarium.folder / "spool")
    hermarium.run("sync")
    hermes.close()
    name = f"{_CALLS} captured calls, against each one's messages stored whole"
    yield Ratio(f"{name}: the spool", spooled, whole, "MB", at_least=50)
    yield Ratio(f"{name}: the whole vault", _size(hermarium.folder), whole, "MB", at_least=50)


def _overhead(scratch: Path) -> Iterator[Ratio]:
    prose = _Prose()
    messages = [{"role": ("user", "assistant")[n % 2], "content": prose.text(1100)} for n in range(300)]
    tools = [schema(f"tool_{number}", 130) for number in range(30)]
    request = {"messages": [{"role": "system", "content": prose.text(15_000)}, *messages], "tools": tools}
    assert len(json.dumps(request)) > 3.9 * _CONTEXT_TOKENS
    with ModelServer() as model, RealHermes(scratch, model) as real:
        (scratch / "request.json").write_text(json.dumps(request), encoding="utf-8")
        hermarium = _hermarium(scratch)
        hermarium.run("capture", "install")
        first, *later = json.loads(real.python(_TIME_THE_PLUGIN))
    assert len(hermarium.json("trace", "timed")["turns"][0]["calls"]) == len(later) + 1
    name = f"The plugin's time at {_CONTEXT_TOKENS:,} tokens, against a one-second call"
    yield Ratio(name, statistics.median(later), 1000, "ms", at_most=0.01)
    yield Ratio(f"{name}: the first, when all of the context is new", first, 1000, "ms")


def _opening(scratch: Path) -> Iterator[Ratio]:
    hermes, hermarium, prose = SyntheticHome(scratch / ".hermes", JUNE_22), _hermarium(scratch), _Prose()

    def fill(session: str, rows: int) -> None:
        for _ in range(rows // 6):
            tools = [("terminal", {"command": prose.text(80)}, prose.text(1500)) for _ in range(2)]
            hermes.turn(session, prose.text(150), prose.text(500), tools)

    with hermes.database:
        fill(hermes.session(), _DAYS_MESSAGES)
        hermes.now += 86_400
        fill(session := hermes.session(system_prompt=prose.text(15_000)), _ROWS + 5)
    hermarium.run("sync")
    with hermarium.serving() as client:

        def opened(path: str) -> float:
            return median_ms(lambda: client.get(path).raise_for_status(), 7)

        day = opened("/apps/bots/b-default/history/conversations/2026-06/2026-06-22")
        page = f"/apps/bots/b-default/trace/{session}?call="
        slowest = max(opened(f"{page}{number}") for number in (1, 2, 400, 801, 1200, 1460))

        def after_a_change() -> float:
            hermes.row(session, "user", "And more")
            hermarium.run("sync")
            return median_ms(lambda: client.get(f"{page}801").raise_for_status(), 1)

        first = statistics.median(after_a_change() for _ in range(5))
    hermes.close()
    name = f"call of a {_ROWS:,}-row session, against the thread of a {_DAYS_MESSAGES}-row day"
    yield Ratio(f"The slowest {name}", slowest, day, "ms", at_most=1)
    yield Ratio(f"Just after the session has changed, a {name}", first, day, "ms", at_most=1)
