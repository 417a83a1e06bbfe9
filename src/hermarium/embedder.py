"""Asks an OpenAI-compatible server what texts mean. What goes out is masked."""

import os
from collections.abc import Sequence
from functools import lru_cache

import httpx2
import msgspec
import numpy
from msgspec import Struct
from numpy.typing import NDArray

from hermarium.codec import plain
from hermarium.errors import HermariumError
from hermarium.redact import mask
from hermarium.settings import Embeddings

LONGEST = 1500  # Characters. Small models take no more.
_SHORTEST_CUT = 100


class EmbeddingError(HermariumError):
    """The server gave no vectors."""


class _Refused(EmbeddingError):
    """It may take less."""


class _Item(Struct):
    embedding: list[float]
    index: int = 0


class _Reply(Struct):
    data: list[_Item]


def embed(settings: Embeddings, texts: Sequence[str], timeout: float | None = None) -> NDArray[numpy.int8]:
    """A row for each text. Rows have one length, so their dot product says how alike two texts are."""
    masked = [plain(mask(text))[:LONGEST].strip() or "-" for text in texts]
    try:
        vectors = numpy.array(_in_parts(settings, masked, timeout or settings.timeout_seconds), numpy.float32)
    except ValueError:
        raise EmbeddingError(
            f"The embeddings server at {_address(settings)} gave vectors of different sizes."
        ) from None
    vectors /= numpy.maximum(numpy.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    # A byte for each number keeps a large vault's vectors in memory. This scale spans four standard deviations.
    return numpy.array(numpy.clip(numpy.round(vectors * 32 * vectors.shape[1] ** 0.5), -127, 127), numpy.int8)


def _in_parts(settings: Embeddings, texts: list[str], timeout: float) -> list[list[float]]:
    """Servers limit how many texts they take and how long, and each says so in its own way."""
    try:
        return _request(settings, texts, timeout)
    except _Refused:
        if (half := len(texts) // 2) > 0:
            return _in_parts(settings, texts[:half], timeout) + _in_parts(settings, texts[half:], timeout)
        if len(texts[0]) > _SHORTEST_CUT:
            return _in_parts(settings, [texts[0][: len(texts[0]) // 2]], timeout)
        raise


def _request(settings: Embeddings, texts: list[str], timeout: float) -> list[list[float]]:
    server = f"The embeddings server at {_address(settings)}"
    url = f"{(settings.base_url or '').rstrip('/').removesuffix('/embeddings')}/embeddings"
    request = {"input": texts} | ({"model": settings.model} if settings.model else {})
    try:
        response = _client().post(url, json=request, headers=_headers(settings), timeout=timeout)
    except httpx2.HTTPError as error:
        raise EmbeddingError(mask(f"{server} failed: {error}.")) from None
    if not response.is_success:
        failure = _Refused if response.status_code in (400, 413, 422, 500) else EmbeddingError
        raise failure(f"{server} answered {response.status_code}: {' '.join(mask(response.text).split())[:200]}")
    try:
        items = msgspec.json.decode(response.content, type=_Reply).data
    except ValueError:
        items = []
    if len(items) != len(texts) or not all(item.embedding for item in items):
        raise EmbeddingError(f"{server} didn't answer with a vector for each text.")
    return [item.embedding for item in sorted(items, key=lambda item: item.index)]


def _address(settings: Embeddings) -> str:
    return mask(settings.base_url or "")


def _headers(settings: Embeddings) -> dict[str, str]:
    key = (settings.api_key or os.environ.get(settings.api_key_env or "", "")).strip()
    if settings.api_key_env and not key:
        raise EmbeddingError("The variable that `embeddings.api_key_env` names is not set.")
    if not (key.isascii() and key.isprintable()):
        raise EmbeddingError("The embeddings server's API key has characters that no key has. Copy it again.")
    return {"Authorization": f"Bearer {key}"} if key else {}


@lru_cache(maxsize=1)
def _client() -> httpx2.Client:
    # A proxy from the environment would be a connection that the user didn't configure here.
    return httpx2.Client(trust_env=False)
