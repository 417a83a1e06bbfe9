"""The one `hermes serve` that the bridge runs for a data folder. Every agent shares it."""

from pathlib import Path

from hermarium.bridge.json_store import JsonStore, lock
from hermarium.harnesses.hermes.serve import process
from hermarium.harnesses.hermes.serve.process import Started

_KEY = "server"


def running(folder: Path) -> Started | None:
    started = _store(folder).whatever_is_readable().get(_KEY)
    return started if started and started.url and started.process() else None


def ensure(folder: Path, program: str, root: Path) -> Started:
    if started := running(folder):
        return started
    json_store = _store(folder)
    log = json_store.path.with_suffix(".log")
    with lock(folder, "starting"):
        # Noted before it is ready, so that if this process is killed, the next one waits for the same server.
        with json_store.changing() as records:
            if _KEY not in records or not records[_KEY].process():
                records[_KEY] = process.start(program, root, log)
            started = records[_KEY]
        started.url = started.url or process.address_when_ready(started, log)
        with json_store.changing() as records:
            records[_KEY] = started
    return started


def stop(folder: Path) -> None:
    with lock(folder, "starting"), _store(folder).changing() as records:
        if started := records.pop(_KEY, None):
            process.stop(started)


def tokens(folder: Path) -> list[str]:
    return [started.token for started in _store(folder).whatever_is_readable().values()]


def _store(folder: Path) -> JsonStore[Started]:
    return JsonStore(folder, "local", Started)
