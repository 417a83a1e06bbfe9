"""Writes what was worked out with no transaction open, unless its record has changed or been forgotten meanwhile."""

from collections.abc import Sequence
from typing import Any

from hermarium.vault.schema import embeddings, files, messages
from hermarium.vault.transaction import Transaction
from hermarium.vault.writing.extra_texts import ExtraText, add_extra_text

DOCUMENT = "document"


def add_document_text(transaction: Transaction, file: Any, text: str) -> None:
    """An empty text is stored too, so that the file isn't read again."""
    now = transaction.lookup(files.c.id, [file.id], files.c.sha256, files.c.withheld)
    if any(sha256 == file.sha256 and not withheld for _, sha256, withheld in now):
        extra = ExtraText(file.id, file.bot_id, DOCUMENT, file.name, file.at, text, session_id=file.session_id)
        add_extra_text(transaction, extra)


def add_embeddings(transaction: Transaction, model: str, embedded: Sequence[tuple[Any, bytes]]) -> None:
    now = dict(transaction.lookup(messages.c.id, [message.id for message, _ in embedded], messages.c.text))
    rows = [(each.bot_id, each.id, model, vector) for each, vector in embedded if now.get(each.id) == each.text]
    transaction.delete(embeddings.c.owner_id, (row[1] for row in rows))
    numbered = [(row_id, *row) for row_id, row in zip(transaction.new_ids(len(rows)), rows, strict=True)]
    transaction.insert(embeddings, embeddings.columns.keys(), numbered)
