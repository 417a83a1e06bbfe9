"""Sends notices for as long as a server runs. It has its own thread, so a service that hangs delays nothing else."""

import logging
import threading
import time

from hermarium.redact import mask
from hermarium.sync.follow import Follower
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.bots import last_change
from hermarium.watch.notices import notify

_POLL = 2.0
_LOOK_EVERY = 60.0  # Time alone can begin or end an alert.
_BUSY_SHARE = 0.02  # Of one core, while the vault keeps changing.
_log = logging.getLogger(__name__)


class Notifier(threading.Thread):
    def __init__(self, vault: Vault, follower: Follower) -> None:
        super().__init__(name="notices", daemon=True)
        self._vault, self._follower, self._stopping = vault, follower, threading.Event()
        self._change, self._due, self._backoff = -1, 0.0, 0.0
        self._logged: set[str] = set()

    def stop(self) -> None:
        self._stopping.set()

    def run(self) -> None:
        pause = _POLL
        while self._vault.settings.alerts.notify and not self._stopping.wait(pause):
            began = time.thread_time()
            try:
                faults = self._look() if self._follower.progress is None else []
            except Exception as error:
                faults = [f"Alerts could not be checked: {error}"]
            for fault in set(faults) - self._logged:
                self._logged.add(fault)
                _log.warning("%s", mask(fault))
            pause = min(max((time.thread_time() - began) / _BUSY_SHARE, _POLL), 10 * _POLL)

    def _look(self) -> list[str]:
        with self._vault.read(OWNER) as view:
            change = last_change(view)
        if change == self._change and time.monotonic() < self._due:
            return []
        problems = notify(self._vault)
        self._backoff = min(self._backoff * 2 or _POLL, _LOOK_EVERY) if problems else 0.0
        self._change, self._due = change, time.monotonic() + (self._backoff or _LOOK_EVERY)
        return [f"{each.source}: {each.message} It will be tried again." for each in problems]
