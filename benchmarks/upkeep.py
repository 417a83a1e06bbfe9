"""Rebuilding, checking and scanning 100,000 rows, and the inputs that would show any work that is not linear."""

from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path

from benchmarks import programs
from benchmarks.history import standard_home
from benchmarks.measure import Ratio, median_ms
from hermarium.harnesses.hermes.synthetic import SyntheticHome
from hermarium.redact import mask
from tests.support import JUNE_22


def measure(scratch: Path) -> Iterator[Ratio]:
    ours = programs.hermarium(standard_home(scratch), scratch / "ours")
    imported, checked, rebuilt = ours.run("sync"), ours.run("check"), ours.run("check", "--rebuild")
    name = "`check --rebuild` without its check, against the import"
    yield Ratio(name, rebuilt.seconds - checked.seconds, imported.seconds, "s", at_most=1)
    yield Ratio("Its peak memory", rebuilt.peak_mb, imported.peak_mb, "MB", at_most=1.2)
    yield Ratio("`check`, against the import", checked.seconds, imported.seconds, "s")
    yield Ratio("`secrets`, against the import", ours.run("secrets").seconds, imported.seconds, "s")

    same = _session_of(scratch / "same", lambda hermes, session, _: hermes.turn(session, "ok", "Done."))
    distinct = _session_of(scratch / "distinct", lambda hermes, session, n: hermes.turn(session, f"q{n}", f"a{n}"))
    name = 'Importing 10,000 rows of "ok" and "Done.", against distinct ones'
    yield Ratio(name, same.run("sync").seconds, distinct.run("sync").seconds, "s", at_most=2)

    for prefix in ("sk-", "hf_", "xai-", "-eyJ"):
        long, short = (
            median_ms(lambda count=count, prefix=prefix: mask(prefix * count), 3) for count in (200_000, 20_000)
        )
        yield Ratio(f"Masking ten times as much `{prefix}`", long, short, "ms", at_most=15)

    def send_file(hermes: SyntheticHome, session: str, _: int) -> None:
        hermes.now -= 50  # All on one day.
        hermes.turn(session, hermes.document("scan.pdf", b"%PDF"), "Read.")

    exports = []
    for count in (5000, 500):
        (sent := _session_of(scratch / f"files-{count}", send_file, count)).run("sync")
        exports.append(sent.run("export", "default", "--format", "markdown", "--out", sent.data / "out").seconds)
    yield Ratio("A Markdown export of 5,000 files with one name, against 500", *exports, "s", at_most=12)


def _session_of(user: Path, turn: Callable[[SyntheticHome, str, int], None], turns: int = 5000) -> programs.Program:
    with closing(SyntheticHome(user / ".hermes", JUNE_22)) as hermes, hermes.database:
        session = hermes.session("telegram")
        for number in range(turns):
            turn(hermes, session, number)
    return programs.hermarium(user, user / "data")
