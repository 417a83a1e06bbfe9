"""Makes the text of kept documents searchable."""

import math
import time
from collections.abc import Callable
from contextlib import closing

from hermarium.errors import NotFound
from hermarium.extraction import MEDIA_TYPES, Extractor
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.unindexed import unread_documents
from hermarium.vault.writing.enrichment import add_document_text

LARGEST = 25_000_000  # Bytes.
_COMMIT_EVERY = 1.0  # Seconds.


def index_documents(vault: Vault, seconds: float = math.inf, stopping: Callable[[], bool] = bool) -> int:
    """Newest first, until the time is up. Returns how many are left."""
    with vault.read(OWNER) as view:
        waiting = list(reversed(unread_documents(view, MEDIA_TYPES, LARGEST)))
    deadline = time.monotonic() + seconds
    with closing(Extractor()) as extractor:
        while waiting and time.monotonic() < deadline and not stopping():
            read, commit_at = [], time.monotonic() + _COMMIT_EVERY
            while waiting and time.monotonic() < commit_at:
                file = waiting.pop()
                try:
                    read.append((file, extractor.text_of(file.media_type, b"".join(vault.blobs.read(file.sha256)))))
                except NotFound:
                    continue  # `check` names a lost blob, and the file is read once it is back.
            if read:
                with vault.write() as transaction:
                    for file, text in read:
                        add_document_text(transaction, file, text)
    return len(waiting)
