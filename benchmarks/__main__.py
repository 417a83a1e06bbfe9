"""`python -m benchmarks [NAME...]` prints a table of ratios for each benchmark, or for those named."""

import os
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchmarks.costs import install_ccusage
from benchmarks.programs import install_first_release, install_peers

NAMES = [
    "history",
    "upkeep",
    "trace",
    "harnesses",
    "costs",
    "tidy",
    "bridge",
    "questions",
    "remote",
    "scale",
    "features",
]
_ISOLATED = "BENCHMARK_ISOLATED"


def isolate() -> None:
    """The peers try to reach the internet, so where it is allowed, start again with nothing but loopback."""
    if not os.environ.get(_ISOLATED) and os.geteuid() == 0 and shutil.which("unshare") and shutil.which("ip"):
        os.environ[_ISOLATED] = "1"
        os.execvp("unshare", ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *sys.orig_argv])


def main(names: list[str]) -> None:
    if unknown := set(names) - set(NAMES):
        sys.exit(f"There is no benchmark {min(unknown)}. They are: {', '.join(NAMES)}.")
    install_peers()
    if "costs" in (names or NAMES):
        install_ccusage()
    if "features" in (names or NAMES):
        install_first_release()
    isolate()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory(prefix="hermarium-benchmark-") as folder:
        for name in names or NAMES:
            print(f"\n### {name}\n\n| What | Hermarium | Baseline | Ratio | Goal | |\n|---|---|---|---|---|---|")
            (scratch := Path(folder, name)).mkdir()
            for ratio in import_module(f"benchmarks.{name}").measure(scratch):
                print(ratio.row(), flush=True)
            shutil.rmtree(scratch)


if __name__ == "__main__":
    main(sys.argv[1:])
