"""How often search finds the turns that answer LoCoMo's questions.

    python -m benchmarks.locomo FOLDER [EMBEDDINGS_URL [MODEL]]

LoCoMo is the work of Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang (2024, snap-research/locomo), whose annotators
wrote the questions and marked the evidence. FOLDER has a JSON file for each conversation, with `human` and `bot` (the
speakers), `sessions` (each with `at` and `turns` of `id`, `speaker` and `text`) and `questions` (each with `question`
and `evidence`, which lists turns' ids).
"""

import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from statistics import mean

from hermarium.harnesses.hermes.synthetic import SyntheticHome
from tests.support import TOKEN
from tests.support.commands import Hermarium


def recalls(conversation: dict, scratch: Path, embeddings: dict) -> Iterator[tuple[float, float]]:
    """For each question, its turn recall at 10 and its session recall at 5."""
    os.environ.update(HOME=str(scratch), HERMES_HOME=str(scratch / ".hermes"), HERMARIUM_TOKEN=TOKEN, TZ="UTC")
    turns = {}
    with closing(SyntheticHome(scratch / ".hermes", 0)) as hermes:
        for part in conversation["sessions"]:
            hermes.now = part["at"]
            session = hermes.session("telegram", chat=("1001", conversation["human"]))
            for turn in part["turns"]:
                role = "user" if turn["speaker"] == conversation["human"] else "assistant"
                hermes.row(session, role, turn["text"], after=30)
                turns[turn["id"]] = session, hermes.now
    hermarium = Hermarium(scratch / "data")
    hermarium.configure(bots={"default": {"name": conversation["bot"]}}, embeddings=embeddings)
    hermarium.run("sync")
    with hermarium.app() as client:
        for asked in conversation["questions"]:
            hits = client.get("/api/search", params={"q": asked["question"], "limit": 50}).json()
            evidence = {turns[each] for each in asked["evidence"] if each in turns}
            first = {(hit["session"], datetime.fromisoformat(hit["at"]).timestamp()) for hit in hits[:10]}
            wanted, sessions = {session for session, _ in evidence}, list(dict.fromkeys(hit["session"] for hit in hits))
            yield len(evidence & first) / len(evidence), len(wanted.intersection(sessions[:5])) / len(wanted)


def main(folder: str, base_url: str | None = None, model: str | None = None) -> None:
    print("| Conversation | Questions | Turn recall at 10 | Session recall at 5 |\n|---|---|---|---|")
    every = []
    for path in sorted(Path(folder).glob("*.json")):
        with tempfile.TemporaryDirectory(prefix="hermarium-benchmark-") as scratch:
            found = list(recalls(json.loads(path.read_bytes()), Path(scratch), {"base_url": base_url, "model": model}))
        every += found
        _print_row(path.stem, found)
    _print_row("All", every)


def _print_row(name: str, found: list[tuple[float, float]]) -> None:
    turns, sessions = map(mean, zip(*found, strict=True))
    print(f"| {name} | {len(found)} | {turns:.3f} | {sessions:.3f} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
