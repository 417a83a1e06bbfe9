"""Importing a Claude Code home of 100,000 records beside agentsview, and the memory that one huge transcript takes."""

import json
import random
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path

from benchmarks import programs
from benchmarks.measure import Ratio, median_ms
from tests.support.agents import ClaudeCode, append, text

_RECORDS_A_TURN = 6


class _Writer(ClaudeCode):
    """Adds turns with text of the lengths that coding sessions have."""

    def __init__(self, user: Path) -> None:
        super().__init__(user, cwd="/code/shop")
        self.random = random.Random(1)
        words = ["".join(self.random.choices("etaoinshrdlucmfw", k=self.random.randint(2, 9))) for _ in range(20_000)]
        self.words = self.random.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=2_000_000)

    def new(self, prefix: str) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def prose(self, typical: int) -> str:
        start = self.random.randrange(len(self.words) - 20_000)
        return " ".join(self.words[start : start + 1 + min(int(self.random.expovariate(1 / typical)), 20_000)])

    def add_turn(self, session: str, output_words: int = 250) -> None:
        usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 50}
        first, second = ({"id": self.new(""), "model": "claude-sonnet-4-5", "usage": usage} for _ in range(2))
        call, output = self.new(""), self.prose(output_words)
        use = {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": self.prose(8)}}
        result = {"type": "tool_result", "tool_use_id": call, "content": output}
        records = [
            self.record(session, "user", self.prose(25)),
            self.record(session, "assistant", [{"type": "thinking", "thinking": self.prose(40)}], first),
            self.record(session, "assistant", [text(self.prose(15))], first),
            self.record(session, "assistant", [use], first),
            self.record(session, "user", [result], toolUseResult={"stdout": output, "stderr": ""}),
            self.record(session, "assistant", [text(self.prose(80))], second),
        ]
        for record in records:
            record["parentUuid"], self.last = self.last, record["uuid"]
        append(self.paths[session], *records)

    def start(self) -> str:
        self.last = None
        return super().start()


def _ours(user: Path, data: Path) -> programs.Program:
    shutil.rmtree(data, ignore_errors=True)
    data.mkdir()
    sources = {"hermes": {"enabled": False}, "claude_code": {"enabled": True}}
    (data / "config.yaml").write_text(json.dumps({"sources": sources}))
    return programs.hermarium(user, data)


def measure(scratch: Path) -> Iterator[Ratio]:
    user, turns = scratch / "many", 100_000 // _RECORDS_A_TURN
    writer = _Writer(user)
    while turns > 0:
        session, length = writer.start(), min(1 + int(writer.random.expovariate(1 / 30)), turns)
        turns -= length
        for _ in range(length):
            writer.add_turn(session)
    ours, peer = _ours(user, scratch / "ours"), programs.agentsview(user, scratch / "agentsview")
    mine, theirs = ours.run("sync"), peer.run("sync")
    yield Ratio("Claude Code: first import, against agentsview", mine.seconds, theirs.seconds, "s", at_least=2)
    unchanged = (median_ms(lambda program=program: program.run("sync"), 3) for program in (ours, peer))
    yield Ratio("Claude Code: a sync with no change", *unchanged, "ms", at_least=1)
    writer.home, peaks = scratch / "huge", []
    session = writer.start()
    for megabytes in (50, 500):
        while not writer.paths[session].exists() or writer.paths[session].stat().st_size < megabytes * 1e6:
            writer.add_turn(session, 1500)
        ours = _ours(writer.home, scratch / "ours")
        peaks.append(ours.run("sync"))
    yield Ratio(
        "Peak memory on a 500 MB transcript, against 50 MB", peaks[1].peak_mb, peaks[0].peak_mb, "MB", at_most=1.5
    )
    writer.add_turn(session)
    yield Ratio("One more turn in it, against its import", ours.run("sync").seconds, peaks[1].seconds, "s", at_most=0.2)
