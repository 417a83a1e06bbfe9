"""Finishes or clears what a killed command left behind."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from hermarium import disk
from hermarium.codec import stable_id
from hermarium.vault import Vault
from hermarium.vault.owner.sweeping import sweep


def clear_leftovers(vault: Vault) -> None:
    sweep(vault)
    for folder in (vault.folder / "blobs", vault.folder / "drafts"):
        disk.remove_abandoned_drafts(folder)
    for note in vault.folder.glob("scratch/*.path"):
        with suppress(Timeout), FileLock(note.with_suffix(".lock"), timeout=0):
            _remove(note)


@contextmanager
def scratch_folder(vault: Vault, parent: Path, prefix: str) -> Iterator[Path]:
    """A folder outside the data folder that goes with the block or, if the process is killed, with the next run."""
    folder = Path(tempfile.mkdtemp(dir=parent, prefix=prefix))
    note = disk.private_folder(vault.folder / "scratch") / f"{stable_id(folder)}.path"
    with FileLock(note.with_suffix(".lock")):
        disk.write_durably(note, bytes(folder))
        try:
            yield folder
        finally:
            _remove(note)


def _remove(note: Path) -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(os.fsdecode(note.read_bytes()))
    note.unlink(missing_ok=True)
