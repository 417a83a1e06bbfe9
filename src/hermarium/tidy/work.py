"""Runs the model in the background for the Tidy page. It only gathers answers, so it needs no lock."""

import threading
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from hermarium import llm
from hermarium.errors import HermariumError
from hermarium.llm import Model, Unreachable
from hermarium.vault import Vault

Kind = Literal["judge", "digest", "titles", "memory"]


class Step(NamedTuple):
    key: str  # What its failure is filed under.
    name: str
    run: Callable[[Model], object]


class Failure(NamedTuple):
    kind: Kind
    name: str
    error: Exception


class AlreadyWorking(HermariumError):
    """The model is asked one thing at a time."""


class _Cancelled(Exception):
    pass


class Job:
    def __init__(self, kind: Kind, steps: Sequence[Step]) -> None:
        self.kind, self.steps, self.done, self.over = kind, steps, 0, False

    @property
    def current(self) -> str:
        return self.steps[min(self.done, len(self.steps) - 1)].name

    def stop_if_cancelled(self) -> None:
        if self.over:
            raise _Cancelled


class Worker:
    def __init__(self, vault: Vault) -> None:
        self._vault, self._lock = vault, threading.Lock()
        self._job: Job | None = None
        self.failures: dict[str, Failure] = {}

    @property
    def job(self) -> Job | None:
        return self._job if self._job and not self._job.over else None

    def start(self, kind: Kind, steps: Sequence[Step]) -> None:
        with self._lock:
            if self.job:
                raise AlreadyWorking("The model is at work. Wait for it, or cancel that first.")
            again = {step.key for step in steps}
            self.failures = {key: failure for key, failure in self.failures.items() if key not in again}
            if steps:
                self._job = Job(kind, steps)
                threading.Thread(target=self._run, args=[self._job], name="tidy", daemon=True).start()

    def cancel(self) -> None:
        """A request under way is abandoned, and no other is sent."""
        if job := self.job:
            job.over = True

    def _run(self, job: Job) -> None:
        vault = self._vault
        try:
            for step in job.steps:
                try:
                    with llm.connected(vault.settings, vault.folder, job.stop_if_cancelled) as model:
                        if model is None:
                            raise Unreachable("The settings name no model.")
                        step.run(model)
                except (HermariumError, OSError) as error:
                    job.stop_if_cancelled()
                    self.failures = self.failures | {step.key: Failure(job.kind, step.name, error)}
                    if isinstance(error, Unreachable):
                        break
                job.done += 1
        except _Cancelled:
            pass
        finally:
            job.over = True
