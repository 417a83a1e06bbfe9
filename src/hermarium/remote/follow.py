"""Keeps a server up to date for as long as this process runs."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing

from hermarium.errors import HermariumError
from hermarium.redact import mask
from hermarium.remote.push import Pushed, connect, push
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.bots import last_change

_POLL, _RECHECK, _LONGEST_WAIT = 0.5, 600.0, 60.0
_log = logging.getLogger(__name__)


def keep_pushing(vault: Vault, url: str | None) -> Iterator[Pushed | HermariumError]:
    """Push whenever the vault changes, and now and then in case the server has lost something."""
    sent, checked_at, wait = None, float("-inf"), 0.0
    while True:
        time.sleep(wait)
        try:
            with vault.read(OWNER) as view:
                change = last_change(view)
            mend = time.monotonic() - checked_at > _RECHECK
            if change != sent or mend:
                with closing(connect(vault, url, None)) as server:  # Anew, since the token may have been replaced.
                    yield push(vault, server, mend=mend)
                sent, checked_at = change, time.monotonic() if mend else checked_at
            wait = _POLL
        except HermariumError as error:
            wait = min(max(2 * wait, _POLL), _LONGEST_WAIT)
            yield error


def push_in_background(vault: Vault) -> None:
    """To `push.url`. A push may be cut off anywhere, so nothing waits for the thread."""

    def run() -> None:
        logged: set[str] = set()
        for outcome in keep_pushing(vault, None):
            lines = (
                [f"{each.source}: {each.message}" for each in outcome.errors]
                if isinstance(outcome, Pushed)
                else [str(outcome)]
            )
            for line in set(lines) - logged:
                logged.add(line)
                _log.warning("%s", mask(line))

    threading.Thread(target=run, name="push", daemon=True).start()
