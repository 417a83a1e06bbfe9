"""Embeds what was said, if the settings name a server for that."""

from collections.abc import Callable

from hermarium.sync.progress import ShowProgress
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.unindexed import texts_to_embed, unembedded_messages
from hermarium.vault.sql import in_groups
from hermarium.vault.writing.enrichment import add_embeddings
lazy from hermarium.embedder import embed

_A_REQUEST = 32


def embed_messages(
    vault: Vault,
    progress: ShowProgress = lambda done, total: None,
    since_change: int = 0,
    stopping: Callable[[], bool] = bool,
) -> None:
    """Newest first. Raises EmbeddingError, and keeps what was done until then."""
    settings = vault.settings.embeddings
    if not settings.base_url:
        return

    model = settings.model or ""
    with vault.read(OWNER) as view:
        waiting = unembedded_messages(view, model, since_change)
    for number, ids in enumerate(in_groups(waiting, _A_REQUEST)):
        if stopping():
            return
        progress(number * _A_REQUEST, len(waiting))
        with vault.read(OWNER) as view:
            said = texts_to_embed(view, ids)
        if said:
            vectors = embed(settings, [text for _, text in said])
            with vault.write() as transaction:
                add_embeddings(transaction, model, [(row, vectors[at].tobytes()) for at, (row, _) in enumerate(said)])
