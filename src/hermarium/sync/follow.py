"""Keeps the vault up to date for as long as a server runs.

It polls the sources' stamps and spools, which works the same on every file system, mounted homes included.
"""

import logging
import threading
import time

from hermarium import harnesses
from hermarium.errors import HermariumError
from hermarium.harnesses.source import Source
from hermarium.redact import mask
from hermarium.sync import Busy, has_captured, identity, note_synced, spool_of, sync
from hermarium.sync.homes import home_stamp
from hermarium.sync.importer import Audit
from hermarium.vault import Vault
from hermarium.vault.writing.sync_state import local_bots

_QUICKEST_POLL = 0.08
_IDLE_SHARE = 0.005  # Of one core. A store whose stamp is slow to take is polled less often.
_DISCOVER_EVERY = 3.0
_AUDIT_SHARE = 0.003  # Of one core, for rereading rows in case they were edited.
_QUIET = 3.0  # An audit waits until a source has been left alone for so long.
_HOME_EVERY = 5.0  # Jobs, memory and the heartbeat.
_LAPS = 2  # The first begins wherever the last audit left off.
_LONGEST_BACKOFF = 300.0
_log = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


class _Watch:
    def __init__(self, vault: Vault, source: Source) -> None:
        self.source, self.stamp, self._spool = source, "", spool_of(vault, source)
        self.poll_at = self.retry_at = self.backoff = self._changed_at = 0.0
        self._audited: str | None = None
        self._laps_due = 0
        self._home_stamp, self._home_poll_at = "", 0.0

    def is_due(self, now: float, share: float) -> bool:
        if now < self.poll_at:
            return False
        began = time.thread_time()
        before, self.stamp = self.stamp, self.source.safe_stamp()
        captured = not self.retry_at and has_captured(self._spool, ripe_only=True)
        self.poll_at = now + (time.thread_time() - began) / share
        if self.stamp != before:
            self._changed_at, self._laps_due = now, _LAPS * self.source.edits_unseen
        return self.stamp != before or captured or 0 < self.retry_at <= now or self._home_changed(now)

    def _home_changed(self, now: float) -> bool:
        if now < self._home_poll_at:
            return False
        before, self._home_stamp, self._home_poll_at = self._home_stamp, home_stamp(self.source), now + _HOME_EVERY
        return self._home_stamp != before

    def wants_audit(self, now: float) -> bool:
        return self._laps_due > 0 and not self.retry_at and now - self._changed_at > _QUIET

    def record_audit(self, reached: str | None) -> None:
        """Sessions are audited in the order of their ids."""
        self._laps_due -= reached is None or (self._audited is not None and reached <= self._audited)
        self._audited = reached

    def record(self, *, failed: bool) -> None:
        self.backoff = min(self.backoff * 2 or 1.0, _LONGEST_BACKOFF) if failed else 0.0
        self.retry_at = time.monotonic() + self.backoff if failed else 0.0


class Follower(threading.Thread):
    def __init__(self, vault: Vault) -> None:
        super().__init__(name="sync", daemon=True)
        self._vault, self._stopping = vault, threading.Event()
        self._watches: dict[tuple[str, str, str], _Watch] = {}
        self._discovered_at = self._audit_at = float("-inf")
        self._logged: set[str] = set()
        self.progress: tuple[int, int] | None = (0, 0)  # Rows done and to do, while an import runs.
        self.failure: str | None = None  # Why the vault itself can't be written. Sources' problems are in the vault.

    def stop(self) -> None:
        self._stopping.set()
        self.join()

    def run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                self._poll()
                self.failure, pause = None, _QUICKEST_POLL
            except _Stopped:
                return
            except Exception as error:
                self._watches.clear()
                self._discovered_at, pause = float("-inf"), min(max(pause * 2, 0.5), 30.0)
                if not isinstance(error, Busy):
                    self.failure = str(error) if isinstance(error, HermariumError | OSError) else repr(error)
                    self._log_once(self.failure)
            finally:
                self.progress = None

    def _poll(self) -> None:
        now, first = time.monotonic(), not self._watches and self._discovered_at < 0
        if now - self._discovered_at >= _DISCOVER_EVERY:
            found = {identity.place_of(source): source for source in harnesses.discover(self._vault.settings)}
            self._watches = {
                place: self._watches.get(place) or _Watch(self._vault, source) for place, source in found.items()
            }
            self._discovered_at = now
            note_synced(self._vault)
        due = [watch for watch in self._watches.values() if watch.is_due(now, _IDLE_SHARE / len(self._watches))]
        if due or first:
            self._sync(due, None)
        elif now >= self._audit_at and (quiet := [each for each in self._watches.values() if each.wants_audit(now)]):
            self._audit(quiet)

    def _audit(self, watches: list[_Watch]) -> None:
        began = time.thread_time()
        self._sync(watches, "any session")
        self._audit_at = time.monotonic() + (time.thread_time() - began) / _AUDIT_SHARE
        reached = {identity.place_of_bot(bot): bot.audited for bot in local_bots(self._vault)}
        for watch in watches:
            watch.record_audit(reached.get(identity.place_of(watch.source)))

    def _sync(self, due: list[_Watch], audit: Audit | None) -> None:
        watches = self._watches.values()
        sources, skip = [each.source for each in watches], [each.source for each in watches if each not in due]
        report = sync(
            self._vault, sources=sources, skip=skip, audit=audit, ripe_only=True, wait=1.0, progress=self._advance
        )
        failing = (
            {identity.place_of_bot(bot) for bot in local_bots(self._vault) if not bot.stamp} if report.errors else ()
        )
        for watch in due:
            watch.record(failed=identity.place_of(watch.source) in failing)
        for problem in report.errors:
            self._log_once(f"{problem.source}: {problem.message}")

    def _advance(self, done: int, total: int) -> None:
        if self._stopping.is_set():
            raise _Stopped
        self.progress = done, total

    def _log_once(self, message: str) -> None:
        if message not in self._logged:
            self._logged.add(message)
            _log.warning("%s", mask(message))
