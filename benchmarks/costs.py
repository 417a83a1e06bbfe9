"""Each day's tokens and cost for Claude Code and Codex, beside ccusage's. It needs npm.

`python -m benchmarks.costs HOME...` compares those homes in place of a generated one. Give it copies.
"""

import json
import platform
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks import programs
from benchmarks.measure import Ratio
from tests.support.agents import ClaudeCode, Codex, append, read, text

CCUSAGE = "20.0.24"
_CACHE = Path(__file__).parents[1] / ".cache" / f"ccusage-{CCUSAGE}"
_AGENTS = {"claude": ("claude-code", ".claude"), "codex": ("codex", ".codex")}
_MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-6", "claude-haiku-4-5-20251001")

Days = dict[str, tuple[int, float]]  # Tokens and cost.


def install_ccusage() -> Path:
    """Its program is in a package for each platform."""
    package = f"@ccusage/ccusage-{sys.platform}-{'arm64' if platform.machine() in ('arm64', 'aarch64') else 'x64'}"
    if not (_CACHE / "node_modules" / package).exists():
        subprocess.run(["npm", "install", "--silent", "--prefix", _CACHE, f"{package}@{CCUSAGE}"], check=True)
    program = next((_CACHE / "node_modules" / package).glob("bin/ccusage*"))
    program.chmod(0o755)
    return program


def write_home(user: Path, sessions: int = 60) -> None:
    """Sessions that go on over days, with cache writes of both lengths, long contexts, fast mode and copies."""
    chance, claude, codex = random.Random(1), ClaudeCode(user), Codex(user)
    codex.model = "gpt-5.2-codex"
    for _ in range(sessions):
        session, thread, codex.sent = claude.start(), codex.start(), chance.randint(1000, 50_000)
        for _ in range(chance.randint(1, 30)):
            claude.now = codex.now = max(claude.now, codex.now) + chance.choice([30] * 30 + [20_000])
            _call(claude, session, chance)
            codex.turn(thread, "go on", "Done.", chance.choice([None, "output"]))
        if chance.random() < 0.2:
            side = claude.start(session, claude.new("agent-aside_question-"))
            append(claude.paths[side], *(each | {"isSidechain": True} for each in read(claude.paths[session])[-4:]))
            _call(claude, side, chance)
            codex.sent += 1  # ccusage takes a call with the very counts of its parent's for a copy.
            codex.turn(codex.start(thread), "look", "Looked.")


def _call(claude: ClaudeCode, session: str, chance: random.Random) -> None:
    model, short, long = chance.choice(_MODELS), chance.randint(0, 5000), chance.randint(0, 9000)
    usage = {
        "input_tokens": chance.randint(1, 900),
        "output_tokens": chance.randint(1, 3000),
        "cache_read_input_tokens": chance.randint(0, 260_000 if "opus" in model else 180_000),
        "cache_creation_input_tokens": short + long,
        "cache_creation": {"ephemeral_5m_input_tokens": short, "ephemeral_1h_input_tokens": long},
        "speed": "fast" if "opus" in model and chance.random() < 0.2 else "standard",
    }
    claude.user(session, "go on")
    message = {"id": claude.new("msg_"), "model": model, "usage": usage}
    record = claude.record(session, "assistant", [text("Done.")], message, requestId=claude.new("req_"))
    append(claude.paths[session], record)


def compare(user: Path, data: Path) -> Iterator[tuple[str, Days, Days]]:
    """For each agent that the home has, our days and ccusage's."""
    data.mkdir()
    sources = {"hermes": {"enabled": False}, "claude_code": {"enabled": True}, "codex": {"enabled": True}}
    (data / "config.yaml").write_text(json.dumps({"sources": sources, "timezone": "UTC"}), encoding="utf-8")
    ours, peer = programs.hermarium(user, data), programs.Program([install_ccusage()], user, data)
    ours.start("sync").wait()  # Real files may have flaws, which make a first sync end with 1.
    for agent, (bot, folder) in _AGENTS.items():
        if (user / folder).exists():
            mine = ours.json("usage", "--bot", bot, "--since", "2024-01-01", "--until", "2099-01-01")["by_day"]
            theirs = peer.json(agent, "daily", "--offline", "--timezone", "UTC")["daily"]
            yield (
                agent,
                {day: (each["tokens"], each["cost"] or 0) for day, each in mine.items() if each["tokens"]},
                {each["date"]: (each["totalTokens"], each.get("totalCost", each.get("costUSD"))) for each in theirs},
            )


def measure(scratch: Path) -> Iterator[Ratio]:
    write_home(scratch / "user")
    for agent, mine, theirs in compare(scratch / "user", scratch / "data"):
        days = [(mine.get(day, (0, 0)), theirs.get(day, (0, 0))) for day in {*mine, *theirs}]
        same = sum(ours[0] == peer[0] for ours, peer in days)
        close = sum(abs(ours[1] - peer[1]) <= peer[1] / 100 for ours, peer in days)
        yield Ratio(f"{agent}: all days, against those with ccusage's tokens", len(days), same, "days", at_least=1)
        yield Ratio(f"{agent}: all days, against those within 1% of its cost", len(days), close, "days", at_least=1)


if __name__ == "__main__":
    for home in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            for name, our_days, their_days in compare(Path(home).absolute(), Path(folder, "data")):
                for each_day in sorted({*our_days, *their_days}):
                    print(name, each_day, our_days.get(each_day), their_days.get(each_day))
