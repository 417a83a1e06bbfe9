"""Reads the vectors that stand for what messages mean."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from hermarium.vault.scope import View


def embeddings_after(view: View, model: str, last_id: int, limit: int) -> Sequence[Any]:
    """Each one's id, message, bot and vector, in the order in which they were written."""
    table = view.embeddings
    query = select(*table.c["id", "owner_id", "bot_id", "vector"]).where(table.c.id > last_id, table.c.model == model)
    return view.all(query.order_by(table.c.id).limit(limit))
