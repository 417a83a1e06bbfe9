"""Pushing to a PostgreSQL server, and reading from it."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg

from benchmarks import homes, programs
from benchmarks.history import standard_home
from benchmarks.measure import Ratio, median_ms
from benchmarks.programs import Program, Server
from benchmarks.scale import PAGES
from tests.support.servers import Postgres, new_database


def measure(scratch: Path) -> Iterator[Ratio]:
    local = programs.hermarium(standard_home(scratch), scratch / "local")
    imported = local.run("sync").seconds
    with programs.serving(local) as server:
        on_sqlite = _pages(server)
    with Postgres() as postgres:
        hub = _hub(scratch / "hub", postgres.url)
        with programs.serving(hub) as server:
            server.until(lambda: server.get("/health"))
            pushed = _push(local, server, hub.json("token", "create", "local", "--push")["token"])
            yield Ratio("Pushing 100,000 rows to PostgreSQL, against importing them", pushed, imported, "s", at_most=4)
            with psycopg.connect(postgres.url, autocommit=True) as connection:
                connection.execute("VACUUM ANALYZE")  # As autovacuum would within a minute.
            ratios = [
                Ratio(f"On PostgreSQL against SQLite: {name}", ms, on_sqlite[name], "ms", at_most=3)
                for name, ms in _pages(server).items()
            ]
            ratios.sort(key=lambda ratio: ratio.ours / ratio.baseline)
            yield from (ratios[len(ratios) // 2], *ratios[-3:])  # The median page, and the worst.
        yield _four_at_once(scratch, _hub(scratch / "busy-hub", new_database(postgres.url)))


def _four_at_once(scratch: Path, hub: Program) -> Ratio:
    users = [homes.make_home(scratch / f"home-{seed}", 20_000, seed=seed).user for seed in range(21, 25)]
    machines = [programs.hermarium(user, scratch / f"machine-of-{user.name}") for user in users]
    tokens = [hub.json("token", "create", machine.data.name, "--push")["token"] for machine in machines]
    expected = sum(bot["messages"] for machine in machines for bot in machine.json("bots"))
    with programs.serving(hub) as server, ThreadPoolExecutor() as pool:
        server.until(lambda: server.get("/health"))
        pushes = [pool.submit(_push, machine, server, token) for machine, token in zip(machines, tokens, strict=True)]
        while not all(push.done() for push in pushes):
            for path in ("/apps/bots", "/usage", f"/search?q={homes.COMMON}"):
                server.get(path)  # Any error ends the benchmark.
        for push in pushes:
            push.result()
        arrived = sum(bot["messages"] for bot in server.get("/api/bots").json())
    return Ratio(
        "Four machines pushing while pages are read: messages sent, against arrived", expected, arrived, "", at_most=1
    )


def _hub(folder: Path, url: str) -> Program:
    folder.mkdir(parents=True)
    (folder / "config.yaml").write_text(json.dumps({"vault": {"url": url}}), encoding="utf-8")
    return programs.hermarium(folder, folder)


def _push(machine: Program, server: Server, token: str) -> float:
    return machine.run("push", server.client.base_url, "--token-stdin", stdin=token.encode()).seconds


def _pages(server: Server) -> dict[str, float]:
    server.until(lambda: server.get("/health"))
    server.settle()
    return {name: median_ms(lambda path=path: server.get(path)) for name, path in PAGES.items()}
