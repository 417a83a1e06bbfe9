"""Makes text searchable that is no message, title or file name: a document's, or a version of a memory file."""

from typing import NamedTuple

from msgspec.structs import replace
from sqlalchemy import select

from hermarium.codec import plain
from hermarium.vault.index.chunks import EXTRA_TIER, OWNER_TIER, cut, in_tier
from hermarium.vault.index.searchable import searchable_chunk
from hermarium.vault.schema import extra_texts
from hermarium.vault.sql import in_groups
from hermarium.vault.storage.texts import Packer, Unpacker, in_blocks, store_texts
from hermarium.vault.transaction import Transaction
from hermarium.vault.writing.summaries import add_to_search


class ExtraText(NamedTuple):
    """`Transaction.unindex([owner_id])` removes it."""

    owner_id: int  # The row id of the record that it is the text of. Take a new one from `Transaction.new_ids`.
    bot_id: int
    kind: str  # The hit's kind, such as document or memory.
    name: str  # The hit's title. It is searched with the text.
    at: float
    text: str
    page: str | None = None  # Where a hit leads, as a path under the bot's page. A file's text leads to the file.
    session_id: int | None = None
    owner_only: bool = False


def add_extra_text(transaction: Transaction, extra: ExtraText) -> None:
    """An owner has one text, which never changes."""
    if list(transaction.lookup(extra_texts.c.owner_id, [extra.owner_id])):
        return
    packer = Packer()
    row = extra._asdict() | {"name": plain(extra.name), "text": packer.pack(extra.text)}
    store_texts(transaction, in_blocks(packer.long_texts))
    transaction.insert(extra_texts, list(row), [tuple(row.values())])
    _index(transaction, extra)


def index_extra_texts_again(transaction: Transaction) -> None:
    """For an index that was emptied."""
    for owners in in_groups(transaction.execute(select(extra_texts.c.owner_id)).scalars().all(), 50):
        rows = transaction.execute(select(extra_texts).where(extra_texts.c.owner_id.in_(owners))).all()
        texts = Unpacker(transaction.connection, (row.text for row in rows))
        for row in rows:
            _index(transaction, ExtraText(**row._asdict())._replace(text=texts.text(row.text)))


def _index(transaction: Transaction, extra: ExtraText) -> None:
    tier, found = OWNER_TIER if extra.owner_only else EXTRA_TIER, []
    for chunk in cut(extra.kind, None, extra.text) if extra.text.strip() else ():
        searchable = searchable_chunk("", "", extra.at, replace(chunk, text=f"{extra.name}\n{chunk.text}"))
        found.append(replace(searchable, rank=in_tier(searchable.rank, tier)))
    sessions = {} if extra.session_id is None else {"": extra.session_id}
    add_to_search(transaction, extra.bot_id, sessions, [(found, {"": extra.owner_id})])
