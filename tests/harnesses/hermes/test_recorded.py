"""Rows that real Hermes wrote for random histories: see `recording.py`."""

import json
import lzma
from contextlib import closing
from pathlib import Path

import apsw
import pytest

from tests.harnesses.hermes.recording import shown_by

HOMES = [
    pytest.param(home, id=f"{path.name.removesuffix('.json.xz')} {home['name']}")
    for path in sorted(Path(__file__).with_name("recorded").iterdir())
    for home in json.loads(lzma.decompress(path.read_bytes()))
]


def write(database, tables):
    with closing(apsw.Connection(str(database))) as connection, connection:
        for table, (names, *rows) in tables.items():
            columns = ["id INTEGER PRIMARY KEY AUTOINCREMENT", *names[1:]] if table == "messages" else names
            connection.execute(f"DROP TABLE IF EXISTS {table}; CREATE TABLE {table} ({', '.join(columns)})")
            values = [[bytes.fromhex(each["hex"]) if isinstance(each, dict) else each for each in row] for row in rows]
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(names))})", values)


@pytest.mark.parametrize("recorded", HOMES)
def test_each_history_is_shown_as_it_was_said_and_a_rebuild_agrees(home, hermarium, recorded):
    (home / ".hermes").mkdir()
    for tables in recorded["snapshots"]:
        write(home / ".hermes/state.db", tables)
        hermarium.json("sync")
    assert shown_by(hermarium) == recorded["expected"]
    before = hermarium.json("export", "default")["messages"]
    hermarium.run("check", "--rebuild")
    assert hermarium.json("export", "default")["messages"] == before
