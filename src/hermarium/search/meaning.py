"""Finds the messages whose meaning is nearest to a question's. It loads numpy, so import it only when needed."""

import threading
from weakref import WeakKeyDictionary

import numpy

from hermarium.embedder import EmbeddingError, embed
from hermarium.vault import Vault, View
from hermarium.vault.queries.embeddings import embeddings_after

_PATIENCE = 3.0  # Seconds.
_NEAREST = 100
_A_READ = 5000


class _Vectors:
    """Those that one scope may see. One whose message has gone may stay, since a hit is looked up again."""

    def __init__(self, size: int) -> None:
        self.last_id = 0
        self.owners = numpy.empty((0, 2), numpy.int64)  # Each row's message and bot.
        self.matrix = numpy.empty((0, size), numpy.int8)
        self.misfits = 0

    def catch_up(self, view: View, model: str) -> None:
        owners, matrices, size = [self.owners], [self.matrix], self.matrix.shape[1]
        while rows := embeddings_after(view, model, self.last_id, _A_READ):
            fitting = [row for row in rows if len(row.vector) == size]
            self.last_id, self.misfits = rows[-1].id, self.misfits + len(rows) - len(fitting)
            owners.append(numpy.array([row[1:3] for row in fitting], numpy.int64).reshape(-1, 2))
            matrices.append(numpy.frombuffer(b"".join(row.vector for row in fitting), numpy.int8).reshape(-1, size))
        if len(owners) > 1:
            self.owners, self.matrix = numpy.concatenate(owners), numpy.concatenate(matrices)


_loaded = WeakKeyDictionary[Vault, dict[tuple[frozenset[int] | None, int], _Vectors]]()
_loading = threading.Lock()


def likeness_to(view: View, question: str, bot_id: int | None) -> dict[int, float]:
    """By row id, the nearest messages, from 1 for the very nearest down to 0. Raises EmbeddingError."""
    settings = view.vault.settings.embeddings
    [asked] = embed(settings, [question], min(_PATIENCE, settings.timeout_seconds))
    with _loading:
        vectors = _loaded.setdefault(view.vault, {}).setdefault((view.scope.bots, len(asked)), _Vectors(len(asked)))
        vectors.catch_up(view, settings.model or "")
        owners, matrix = vectors.owners, vectors.matrix
    if vectors.misfits:
        raise EmbeddingError("The embeddings server now has another model. Put its name in `embeddings.model`.")
    if not len(owners):
        raise EmbeddingError("Nothing is embedded yet. Run `hermarium sync`, or leave the app running.")
    scores, messages = numpy.einsum("ij,j->i", matrix, asked.astype(numpy.float32)), owners[:, 0]
    if bot_id is not None:
        scores, messages = scores[owners[:, 1] == bot_id], messages[owners[:, 1] == bot_id]
    if not len(scores):
        return {}
    # Models differ in how alike they take any two texts to be, so only what stands out from the rest counts.
    nearest = numpy.argsort(-scores)[: _NEAREST + 1]
    top, floor = scores[nearest[0]], max(scores[nearest[-1]], scores.mean() + scores.std() / 2)
    return {int(messages[at]): float((scores[at] - floor) / (top - floor)) for at in nearest if scores[at] > floor}
