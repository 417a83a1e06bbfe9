"""Whether clustering stays near-linear as a history grows."""

import os
import random
import subprocess
import sys
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path

from benchmarks.measure import Ratio, seconds
from hermarium.harnesses.hermes.synthetic import SyntheticHome

_START = 1_700_000_000


def measure(scratch: Path) -> Iterator[Ratio]:
    few, many = (_clustering_time(scratch / f"tidy-{count}", count) for count in (5_000, 50_000))
    yield Ratio("`cluster`, 50,000 sessions against 5,000", many, few, "s", at_most=12)


def _clustering_time(home: Path, sessions: int) -> float:
    _write_history(home / ".hermes", sessions)
    own = {"HOME": home, "HERMES_HOME": home / ".hermes", "HERMARIUM_HOME": home / "data", "STATE_DB": ""}
    environment = os.environ | {name: str(value) for name, value in own.items()}

    def run(command: str) -> None:
        arguments = [sys.executable, "-m", "hermarium", command, "--json"]
        subprocess.run(arguments, env=environment, check=True, stdout=subprocess.DEVNULL)

    run("sync")
    return seconds(lambda: run("cluster"))


def _write_history(home: Path, sessions: int) -> None:
    """Words follow Zipf's law, and each session also draws on one of a few topics that are current."""
    chance = random.Random(sessions)
    words = ["".join(chance.choices("abcdefghijklmnoprstuvw", k=chance.randint(3, 9))) for _ in range(40_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    topics = [chance.sample(words, 12) for _ in range(sessions // 3 + 10)]

    def text(topic: list[str], length: int) -> str:
        return " ".join([*chance.choices(words, cum_weights=weights, k=length), *chance.sample(topic, 3)]) + "."

    hermes = SyntheticHome(home, _START)
    with hermes.database:
        for number in range(sessions):
            hermes.now += chance.randint(60, 1800)
            subject = number // 3 + chance.randrange(10)
            if subject % 3:
                session = hermes.session(id=f"s{number}", cwd=f"/projects/{subject % 50}")
            else:
                session = hermes.session("telegram", id=f"s{number}", chat=(str(subject % 20 + 1), "A chat"))
            for _ in range(chance.randint(1, 3)):
                hermes.turn(session, text(topics[subject], 12), text(topics[subject], 30))
    hermes.close()
