"""Plays random histories against real Hermes, says how many come out true, and can record them as a fixture.

python -m tests.harnesses.hermes.recording COUNT SEED [FIXTURE.json.xz]
"""

import json
import lzma
import random
import re
import sys
import tempfile
import time
from pathlib import Path

import apsw

from tests.support.commands import Hermarium, eventually
from tests.support.model_server import ModelServer, Tool
from tests.support.real_hermes import RealHermes
from tests.support.telegram import Telegram

SUMMARY = "Scripted summary"
INSTRUCTIONS = re.compile(r"(?s)(?<=REFERENCE ONLY\]).*?(?=--- END OF CONTEXT SUMMARY|\Z)")
REPEATED = {"okey": "Done.", "carry on": "Anything else?", "thanks": "Done."}
COMMANDS = ["/compress", "/compress", "/undo", "/retry", "/branch"]
TERMINAL = """
import os, cli
for lines in {histories!r}:
    terminal = cli.HermesCLI()
    for line in lines:
        terminal.process_command(line) if line.startswith("/") else terminal.chat(line)
        while not terminal._pending_input.empty():  # A retry's prompt.
            terminal.chat(terminal._pending_input.get())
os._exit(0)
"""


def random_history(chance, number, model):
    """The lines to type, and the texts that must be shown."""
    lines, shown, turns = [], [], 0
    for step in range(chance.randint(10, 18)):
        if turns > 2 and not lines[-1].startswith("/") and chance.random() < 0.35:
            lines.append(chance.choice(COMMANDS))
            shown += shown[-2:] * (lines[-1] == "/retry")
            continue
        said, reply = chance.choice(list(REPEATED.items()))
        if not step or chance.random() < 0.6:
            said, reply = f"Question {number}.{step}?", f"Answer {number}.{step}.{' Some detail.' * 60}"
            model.script(said, *[Tool("terminal", command="echo hello")] * (chance.random() < 0.2), reply)
        lines.append(said)
        shown += [said, reply]
        turns += 1
    return lines, shown


def play_through_gateway(hermes, histories, look):
    with Telegram() as phone, hermes.gateway(phone):
        for line in (line for lines in histories for line in [*lines, "/new"]):
            if line == "/retry":
                look()  # A gateway deletes the first attempt.
            before, asked = len(phone.deliveries), len(hermes.model.main_requests)
            phone.say(line)
            answers = line == "/retry" or not line.startswith("/")
            eventually(lambda: before < len(phone.deliveries))  # noqa: B023
            if answers:
                eventually(lambda: asked < len(hermes.model.main_requests))  # noqa: B023
                eventually(lambda: re.match("Answer|Done|Anything", phone.deliveries[-1].text))
            time.sleep(1.1 if answers else 1.5)  # As quick as anybody types.


def snapshot(database):
    """Without Hermes' prompts."""
    with_names = apsw.Connection(str(database), flags=apsw.SQLITE_OPEN_READONLY)
    tables = {}
    for table in ("sessions", "messages"):
        names = [row[1] for row in with_names.execute(f"PRAGMA table_info({table})")]
        kept = [name for name in names if not re.search("system_prompt|cwd|git_|base_url|api_content", name)]
        rows = with_names.execute(f"SELECT {', '.join(kept)} FROM {table}")
        tables[table] = [kept, *([_without_prompt(value) for value in row] for row in rows)]
    return tables


def _without_prompt(value):
    if isinstance(value, bytes):
        return {"hex": value.hex()}
    return INSTRUCTIONS.sub(f"\n{SUMMARY}\n\n", value) if isinstance(value, str) else value


def shown_by(hermarium):
    """The texts of each history, which begins with its first question."""
    histories = []
    for session in sorted(hermarium.json("sessions"), key=lambda each: each["started_at"]):
        for text in hermarium.said(session["id"]):
            histories += [[]] * bool(re.fullmatch(r"Question \d+\.0\?", text))
            histories[-1].append(text)
    return histories


def record(folder, count, chance, surface, in_place):
    compression = {"protect_first_n": chance.choice([1, 3]), "protect_last_n": 4, "in_place": in_place}
    hermarium, snapshots = Hermarium(folder / "data", HOME=folder, HERMES_HOME=folder / ".hermes"), []
    with ModelServer(auxiliary=SUMMARY) as model, RealHermes(folder, model, compression=compression) as hermes:

        def look():
            snapshots.append(snapshot(hermes.root / "state.db"))
            hermarium.run("sync")

        for said, reply in REPEATED.items():
            model.script(said, reply)
        histories, expected = zip(*(random_history(chance, number, model) for number in range(count)), strict=True)
        if surface == "gateway":
            play_through_gateway(hermes, histories, look)
        else:
            hermes.python(TERMINAL.format(histories=histories))
        look()
    shown = shown_by(hermarium)
    print(f"{surface}, {'in place' if in_place else 'rotated'}: {sum(each in shown for each in expected)} of {count}")
    return {"name": f"{surface} {in_place}", "snapshots": snapshots, "typed": histories, "expected": expected}


def main(count, seed, fixture=None):
    chance, recorded = random.Random(seed), []
    for surface in ("terminal", "gateway"):
        for in_place in (True, False):
            with tempfile.TemporaryDirectory() as folder:
                recorded.append(record(Path(folder, "home"), int(count), chance, surface, in_place))
                if fixture:
                    text = json.dumps(recorded).replace(tempfile.gettempdir(), "/scratch")
                    Path(fixture).write_bytes(lzma.compress(text.encode()))


if __name__ == "__main__":
    main(*sys.argv[1:])
