"""Seeded Hermes homes of any size, in real Hermes' schema, so that the peers can read them too."""

import itertools
import random
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from hermarium.codec import dumps
from hermarium.harnesses.hermes.synthetic import SyntheticHome
from tests.support.model_server import ModelServer
from tests.support.real_hermes import RealHermes

SHAPES = ("mixed", "compression", "cron", "giant")
RARE, COMMON, PHRASE, CJK = "quetzalcoatlus", "server", "config file", "数据库"
PROFILES = [None, "central", "norbidel", "second", "third", "piccolo"]

_YEAR_END, _DAY = datetime(2026, 12, 31, tzinfo=UTC).timestamp(), 86_400
_COMMONEST = "the to and of a in is for that it with on this you file error server config test run update deploy"
_PORTUGUESE = "não reunião orçamento fatura amanhã obrigado relatório cliente entrega preço você está"
_CHINESE = "数据库 备份 服务器 配置 错误 报告 发票 会议 明天 请 检查 已经 完成 部署 的 了"
_LINES = ("def {}_{}({}, {}):", "    {} = {}.{}({})", "/srv/{}/{}/{}.py: {}", "INFO {} {} {}={}")
_TOOLS = {"terminal": "command", "read_file": "path", "web_search": "query", "write_file": "content"}


class Home(NamedTuple):
    user: Path  # The scratch HOME. Hermes' is `.hermes` in it.
    rows: int


class _Words:
    """Zipf-distributed text over 40,000 words."""

    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        syllables = [
            first + vowel + last for first in "bcdfghlmnprstvz" for vowel in "aeiou" for last in ("", "", "n", "r")
        ]
        vocabulary = dict.fromkeys(_COMMONEST.split())
        while len(vocabulary) < 40_000:
            vocabulary["".join(chance.choices(syllables, k=chance.choice((2, 2, 3))))] = None
        self._vocabulary = list(vocabulary)
        self._weights = list(itertools.accumulate(1 / (rank + 2.7) for rank in range(len(vocabulary))))

    def some(self, count: float) -> list[str]:
        return self.chance.choices(self._vocabulary, cum_weights=self._weights, k=max(1, int(count)))

    def prose(self, size: float) -> str:
        words, roll = self.some(size / 6), self.chance.random()
        if roll < 0.10:
            words[::2] = self.chance.choices(_PORTUGUESE.split(), k=len(words[::2]))
        elif roll < 0.13:
            words[0] = "".join(self.chance.choices(_CHINESE.split(), k=12)) + "。"
        return " ".join(" ".join(words[at : at + 14]).capitalize() + "." for at in range(0, len(words), 14))

    def code(self, size: float) -> str:
        words = self.some(4 * max(1, int(size / 32)))
        return "\n".join(self.chance.choice(_LINES).format(*words[at : at + 4]) for at in range(0, len(words), 4))


class _Profile:
    def __init__(self, folder: Path, words: _Words) -> None:
        self.hermes = SyntheticHome(folder, 0, model="anthropic/claude-sonnet-4.5", provider="openrouter")
        self.words, self.chance, self.rows = words, words.chance, 0
        self.prompt = "\n\n".join(
            f"## {part}\n{words.prose(3700)}" for part in ("Persona", "Tools", "Skills", "Memory")
        )

    def turn(self, session: str, source: str) -> None:
        hermes, words, chance = self.hermes, self.words, self.chance
        note = (
            hermes.document(f"{words.some(1)[0]}.pdf", b"%PDF")
            if source == "telegram" and chance.random() < 0.02
            else ""
        )
        hermes.row(
            session, "user", note + words.prose(chance.lognormvariate(4.6, 0.9)), after=chance.expovariate(1 / 600)
        )
        for _ in range(int(chance.expovariate(1 / 3.1))):
            tools = {
                f"call_{chance.getrandbits(96):024x}": name
                for name in chance.choices(list(_TOOLS), (5, 3, 1, 1), k=chance.choice((1, 1, 1, 2, 3)))
            }
            calls = [
                {"id": key, "call_id": key, "type": "function", "function": self._function(name)}
                for key, name in tools.items()
            ]
            reasoning = words.prose(250) if chance.random() < 0.3 else None
            hermes.row(
                session, "assistant", "", tool_calls=dumps(calls), finish_reason="tool_calls", reasoning=reasoning
            )
            for key, name in tools.items():
                output = (words.prose if name == "web_search" else words.code)(
                    min(chance.lognormvariate(6.35, 1.5), 50_000)
                )
                hermes.row(
                    session,
                    "tool",
                    dumps({"output": output, "exit_code": int(chance.random() < 0.05)}),
                    tool_call_id=key,
                    tool_name=name,
                )
            self.rows += 1 + len(tools)
        hermes.row(session, "assistant", words.prose(chance.lognormvariate(5.9, 0.8)), finish_reason="stop")
        self.rows += 2

    def _function(self, name: str) -> dict[str, str]:
        long = name == "write_file"
        value = (
            self.words.code(self.chance.lognormvariate(6.5, 1))
            if long
            else "/srv/{}/{}/{}.py".format(*self.words.some(3))
        )
        return {"name": name, "arguments": dumps({_TOOLS[name]: value})}

    def session(self, source: str, length: int, compress_every: int | None) -> str:
        hermes, chance, first = self.hermes, self.chance, self.rows
        chat = chance.choice([("1001", "Rafa"), ("1001", "Rafa"), ("1002", "Inês")]) if source == "telegram" else None
        title = f"{' '.join(self.words.some(4)).capitalize()} {self.rows}" if chance.random() < 0.7 else None
        session = hermes.session(
            source, chat=chat, title=title, system_prompt=f"{self.prompt}\n{self.words.prose(150)}"
        )
        compressed_at = first
        while self.rows - first < length:
            self.turn(session, source)
            if compress_every and self.rows - compressed_at > compress_every:
                session = hermes.compress(
                    session,
                    self.words.prose(2000),
                    tail=20,
                    rotate=chance.random() < 0.3,
                    keep_times=source == "telegram",
                )
                compressed_at = self.rows = self.rows + 24
        calls = (self.rows - first) * 2 // 5 + 1
        counters = {"input_tokens": 900 * calls, "cache_read_tokens": 20_000 * calls, "output_tokens": 150 * calls}
        hermes.update(
            session,
            api_call_count=calls,
            message_count=self.rows - first,
            estimated_cost_usd=0.011 * calls,
            cost_status="estimated",
            **counters,
        )
        hermes.end(session, {"telegram": "session_reset", "cli": "cli_close", "cron": "cron_complete"}[source])
        return session

    def fill(self, budget: int, shape: str) -> None:
        chance = self.chance
        plan = [("telegram", chance.randint(2000, 3200)) for _ in range(budget // 14_000)]
        if shape == "giant":
            plan = [("telegram", min(budget * 2 // 3, 33_000))]
        left = budget - sum(length for _, length in plan)
        while left > 0:
            [source] = chance.choices(("telegram", "cli", "cron"), (1, 1, 60) if shape == "cron" else (5, 3, 2))
            typical = 5.0 if shape == "compression" else 2.8
            plan.append(
                (source, 1 if source == "cron" else min(left, 1500, int(chance.lognormvariate(typical, 1.3)) + 1))
            )
            left -= plan[-1][1] + 7  # Whole turns overshoot by about this much.
        chance.shuffle(plan)
        for start, (source, length) in zip(sorted(chance.uniform(-365, -10) for _ in plan), plan, strict=True):
            self.hermes.now = _YEAR_END + (start if length < 10_000 else -100) * _DAY
            session = self.session(source, length, 60 if shape == "compression" else None)
        self.hermes.turn(session, f"Look into project {RARE}.", "I will.")


def make_home(user: Path, rows: int, seed: int, shape: str = "mixed", *, indexed: bool = False) -> Home:
    """Six profiles, with half of the rows in the root. Only the Hermes dashboard needs Hermes' own index."""
    words, total = _Words(random.Random(seed)), 0
    with ModelServer() as model, RealHermes(user, model) as real:
        folders = [str(real.configure(name) / "state.db") for name in PROFILES]
        real.python(
            f"import pathlib, hermes_state\nfor path in {folders!r}: hermes_state.SessionDB(pathlib.Path(path)).close()"
        )
        for name in PROFILES:
            profile = _Profile(real.folder(name), words)
            database = profile.hermes.database
            triggers = database.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'").fetchall()
            with database:
                for trigger, _ in triggers:
                    database.execute(f"DROP TRIGGER {trigger}")
                profile.fill(rows // (10 if name else 2), shape)
                if indexed:  # In one statement, which is far quicker than by Hermes' triggers.
                    text = "ifnull(content, '') || ' ' || ifnull(tool_name, '') || ' ' || ifnull(tool_calls, '')"
                    for table in ("messages_fts", "messages_fts_trigram"):
                        database.execute(f"INSERT INTO {table}(rowid, content) SELECT id, {text} FROM messages")
                for _, definition in triggers:
                    database.execute(definition)
            total += profile.rows
            profile.hermes.close()
            real.configure(name)
    return Home(user, total)
