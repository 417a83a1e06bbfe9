"""The text that was read from a kept document."""

from typing import NamedTuple

from sqlalchemy import select

from hermarium.vault.queries.old_ids import current_id
from hermarium.vault.scope import View


class Document(NamedTuple):
    name: str
    session_id: int | None
    text: str | None  # None for a file that wasn't read.


def documents_with_id(view: View, file_id: str) -> list[Document]:
    files, extras = view.files, view.extra_texts
    query = select(files.c.name, files.c.session_id, extras.c.text)
    query = query.outerjoin_from(files, extras, extras.c.owner_id == files.c.id)
    found = view.all(query.where(files.c.uid == current_id(view, files, file_id)))
    texts = view.unpacker(row.text for row in found)
    return [Document(row.name, row.session_id, texts.optional(row.text)) for row in found]
