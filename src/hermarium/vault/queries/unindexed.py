"""The documents and messages that wait to have their text read, or their meaning embedded."""

from collections.abc import Collection, Sequence
from typing import Any

from sqlalchemy import select

from hermarium.vault.schema import embeddings, extra_texts, files, messages, sessions
from hermarium.vault.scope import View
from hermarium.vault.storage.texts import Packer


def unread_documents(view: View, media_types: Collection[str], largest: int) -> Sequence[Any]:
    """Newest first."""
    read = select(extra_texts.c.owner_id).where(extra_texts.c.owner_id == files.c.id).exists()
    wanted = (
        files.c.media_type.in_(media_types),
        files.c.sha256.is_not(None),
        files.c.size <= largest,
        ~files.c.withheld,
    )
    query = select(*files.c["id", "bot_id", "session_id", "name", "at", "media_type", "sha256"])
    return view.all(query.where(*wanted, ~read).order_by(files.c.at.desc()))


def unembedded_messages(view: View, model: str, since_change: int) -> list[int]:
    """The row ids of what was said outside cron runs, newest first."""
    done = select(embeddings.c.id).where(embeddings.c.owner_id == messages.c.id, embeddings.c.model == model).exists()
    changed = select(sessions.c.id).where(sessions.c.seq > since_change, sessions.c.channel != "cron")
    said = messages.c.role != "notice", messages.c.text != Packer.inline(""), ~messages.c.repeated
    query = select(messages.c.id).where(messages.c.session_id.in_(changed), *said, ~done)
    return view.values(query.order_by(messages.c.at.desc()))


def texts_to_embed(view: View, ids: Collection[int]) -> list[tuple[Any, str]]:
    """Each message's `id`, `bot_id` and packed `text`, with the text itself."""
    found = view.all(select(*messages.c["id", "bot_id", "text"]).where(messages.c.id.in_(ids)))
    texts = view.unpacker(row.text for row in found)
    return [(row, texts.text(row.text)) for row in found]
