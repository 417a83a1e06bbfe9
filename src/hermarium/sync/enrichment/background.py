"""Indexes documents and embeds messages beside a running server, so that neither holds up a new message."""

import logging
import threading
from collections.abc import Callable

from hermarium.errors import HermariumError
from hermarium.redact import mask
from hermarium.sync.enrichment.documents import index_documents
from hermarium.sync.enrichment.embeddings import embed_messages
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.bots import last_change

_PAUSE, _LONGEST_PAUSE = 2.0, 60.0
_BETWEEN_MERGES = 0.02  # Seconds, in which a waiting writer gets its turn.
_log = logging.getLogger(__name__)


class Enricher(threading.Thread):
    def __init__(self, vault: Vault, importing: Callable[[], bool]) -> None:
        super().__init__(name="enrich", daemon=True)
        self._vault, self._importing, self._stopping = vault, importing, threading.Event()

    def stop(self) -> None:
        """It isn't waited for, since it may be waiting for a server. Whatever it has half done is done again."""
        self._stopping.set()

    def run(self) -> None:
        pause, done, logged = _PAUSE, 0, ""
        while not self._stopping.wait(pause):
            try:
                with self._vault.read(OWNER) as view:
                    change = last_change(view)
                if change != done and not self._importing():
                    self._merge_search()
                    index_documents(self._vault, stopping=self._stopping.is_set)
                    embed_messages(self._vault, since_change=done, stopping=self._stopping.is_set)
                    done = change
                pause, logged = _PAUSE, ""
            except (HermariumError, OSError) as error:
                pause = min(pause * 2, _LONGEST_PAUSE)
                if str(error) != logged:
                    _log.warning("%s", mask(logged := str(error)))

    def _merge_search(self) -> None:
        with self._vault.reporting_failures():
            while self._vault.backend.merge_search() and not self._stopping.wait(_BETWEEN_MERGES):
                pass
