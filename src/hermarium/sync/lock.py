"""Lets one process sync at a time, and notes when one last did."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from hermarium.errors import HermariumError
from hermarium.vault import Vault

FOREVER = -1.0


class Busy(HermariumError):
    """Another process is syncing."""


@contextmanager
def sync_lock(vault: Vault, wait: float = FOREVER) -> Iterator[None]:
    """The system holds it for the process, so one that dies can't keep it."""
    lock = FileLock(vault.folder / "sync.lock")
    try:
        lock.acquire(wait, poll_interval=0.01)
    except Timeout:
        raise Busy("Another Hermarium process is syncing.") from None
    try:
        yield
    finally:
        lock.release()


def last_synced(vault: Vault) -> float | None:
    mark = vault.folder / "last-sync"
    return mark.stat().st_mtime if mark.exists() else None


def note_synced(vault: Vault) -> None:
    (vault.folder / "last-sync").touch()
