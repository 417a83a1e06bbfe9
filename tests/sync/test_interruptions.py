"""A sync that is killed, or runs out of disk, loses nothing, and the next one finishes the work."""

import os
import random
import subprocess
import time

import pytest

from tests.support.commands import Hermarium, eventually
from tests.support.homes import a_bit_of_everything, chatter

KILLS = int(os.environ.get("TEST_KILLS", "8"))


@pytest.fixture
def undisturbed(hermes, tmp_path):
    """What a vault holds that nothing interrupted."""
    with hermes.database:
        a_bit_of_everything(hermes)
        for number in range(12):
            session = hermes.session()
            for part in range(3):
                chatter(hermes, session, 150, f"topic{number}x{part}")
                hermes.turn(
                    session,
                    hermes.document("a.txt", f"{number} {part}".encode()),
                    "Read.",
                    [("cat", {}, "line\n" * 999)],
                )
                session = hermes.compress(session, f"Summary {part}", rotate=number % 2, keep_times=number % 3)
    return contents(Hermarium(tmp_path / "undisturbed"))


def contents(hermarium):
    return (
        hermarium.json("export", "default"),
        hermarium.json("search", "topic3x1", "--limit", 500),
        hermarium.json("bots"),
    )


def sync_until(hermarium, seconds):
    """Kill a sync this long after it has opened the vault. False if it finished first."""
    with hermarium.start("sync", stdout=subprocess.DEVNULL) as process:
        eventually(lambda: (hermarium.folder / "vault.db-wal").exists() or process.poll() is not None)
        time.sleep(seconds)
        process.kill()
    assert process.returncode in (0, -9)
    return process.returncode != 0


def test_a_sync_killed_at_random_moments_leaves_a_whole_vault(undisturbed, tmp_path):
    moments, kills, vaults = random.Random(7), 0, 0
    while kills < KILLS:
        hermarium = Hermarium(tmp_path / f"killed-{(vaults := vaults + 1)}")
        for _ in range(4):
            killed = sync_until(hermarium, moments.uniform(0, 0.6))
            assert hermarium.json("check")["faults"] == []
            if not killed:
                break
            kills += 1
        assert contents(hermarium) == undisturbed


@pytest.mark.skipif(os.name == "nt", reason="Windows has no limit on a process's file sizes")
@pytest.mark.parametrize("room", [100_000, 900_000, 2_500_000])
def test_a_sync_that_runs_out_of_room_says_so_and_leaves_a_whole_vault(undisturbed, hermarium, room):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    with hermarium.start("sync", preexec_fn=limit, stderr=subprocess.PIPE, text=True) as process:
        complaint = process.stderr.read()
    assert (process.returncode, complaint[:23]) == (1, "Error: The vault failed")
    assert hermarium.json("check")["faults"] == []
    assert contents(hermarium) == undisturbed
