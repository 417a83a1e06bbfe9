"""Counts the messages that are lost or doubled in many random histories.

python -m benchmarks.accuracy [FIRST_SEED LAST_SEED]
"""

import os
import sys
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from pathlib import Path

from hermarium.harnesses.hermes.synthetic import SyntheticHome
from hermarium.sync import sync
from hermarium.vault import Vault
from tests.support import JUNE_22
from tests.sync.test_random_histories import derived, played


def faults_of(seed: int) -> list[str]:
    with tempfile.TemporaryDirectory(prefix="hermarium-benchmark-") as home:
        os.environ.update(HOME=home, HERMES_HOME=f"{home}/.hermes", TZ="UTC")
        with closing(SyntheticHome(Path(home, ".hermes"), JUNE_22)) as hermes, Vault(Path(home, "data")) as vault:
            play, step_by_step = played(hermes, vault, seed), derived(vault)
            sync(vault, full=True)
            rebuilt = derived(vault)
            hidden = [said for said in play.hidden(vault) if said.seen_itself]
    messages = (message for session in step_by_step[0] for message in session.messages if message.role != "notice")
    shown = Counter((message.role, message.text) for message in messages)
    true = Counter((said.role, said.text) for said in play.said if said.seen_in)
    found = {
        "lose a message that a sync saw": hidden,
        "lose one of which syncs saw only a copy": not hidden and true - shown,
        "double a message": shown - true,
        "differ after a rebuild": rebuilt != step_by_step,
    }
    return [fault for fault, evidence in found.items() if evidence]


def main(first: str = "0", last: str = "599") -> None:
    seeds, faulty = range(int(first), int(last) + 1), defaultdict(list)
    with ProcessPoolExecutor() as pool:
        for seed, faults in zip(seeds, pool.map(faults_of, seeds), strict=True):
            for fault in faults:
                faulty[fault].append(seed)
    print(f"{len(seeds) - len({*its for its in faulty.values()})} of {len(seeds)} are true.")
    for fault, its_seeds in faulty.items():
        print(f"{len(its_seeds)} {fault}: {its_seeds}")


if __name__ == "__main__":
    main(*sys.argv[1:])
