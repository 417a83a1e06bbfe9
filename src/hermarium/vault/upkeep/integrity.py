"""Verifies the vault, and rebuilds what is derived."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Table, delete, except_, func, select, true, update

from hermarium.bulk import bulk_work, read_ahead
from hermarium.errors import NotFound, VaultError
from hermarium.vault import OWNER, Transaction, Vault, View, schema
from hermarium.vault.index.chunks import EXTRA_TIER, first_of_tier
from hermarium.vault.index.searchable import Searchable, searchable_files, searchable_messages, searchable_titles
from hermarium.vault.queries import records
from hermarium.vault.schema import activity, blocks, bots, chunks, files, messages, sessions, texts
from hermarium.vault.sql import in_groups, without_index
from hermarium.vault.storage.texts import inflate, is_reference, reference_to
from hermarium.vault.writing.extra_texts import index_extra_texts_again
from hermarium.vault.writing.summaries import add_to_search, counted_activity, summarise

_Owned = tuple[
    int, dict[str | None, int], list[Searchable], dict[str, int]
]  # A bot, sessions' ids, chunks, owners' ids.


def damaged_records(view: View) -> Iterator[str]:
    """Faults that only a backup can mend."""
    yield from view.vault.backend.damage()
    yield from _damaged_texts(view)
    for column in schema.packed_columns():
        known = select(texts.c.reference).where(texts.c.reference == column).exists()
        if lost := view.value(select(func.count()).where(is_reference(column), ~known)):
            yield f"{lost} texts of {column} are missing"
    for table in schema.metadata.tables.values():
        for name, owner in (("bot_id", bots), ("session_id", sessions), ("message_id", messages)):
            if name in table.c and table not in (chunks, activity):
                known = select(owner.c.id).where(owner.c.id == table.c[name]).exists()
                if orphans := view.value(select(func.count()).where(table.c[name].is_not(None), ~known)):
                    yield f"{orphans} of {table.name} have lost their row in {owner.name}"


def _damaged_texts(view: View) -> Iterator[str]:
    places = defaultdict[int, list[Any]](list)
    for ids in in_groups(view.values(select(texts.c.block_id).distinct().order_by(texts.c.block_id)), 1200):
        places.clear()
        for place in view.all(select(texts).where(texts.c.block_id.between(ids[0], ids[-1]))):
            places[place.block_id].append(place)
        for block_id, held in places.items():
            try:
                block = inflate(view.value(select(blocks.c.compressed).where(blocks.c.id == block_id)) or b"?")
            except VaultError:
                block = b""
            if wrong := sum(reference_to(block[start : start + length]) != key for key, _, start, length in held):
                yield f"{wrong} texts in block {block_id} are damaged"


def named_blobs(view: View) -> Sequence[Any]:
    """Each hash that a file has, with one of its names."""
    named = select(files.c.sha256, func.min(files.c.name)).where(files.c.sha256.is_not(None))
    return view.all(named.group_by(files.c.sha256))


def damaged_blobs(view: View) -> Iterator[tuple[str, str]]:
    """The hash of each, and what is wrong."""
    for sha256, name in named_blobs(view):
        digest = hashlib.sha256()
        try:
            for piece in view.vault.blobs.read(sha256):
                digest.update(piece)
        except NotFound:
            yield sha256, f"the bytes of {name} ({sha256}) are missing"
        else:
            if digest.hexdigest() != sha256:
                yield sha256, f"the bytes of {name} ({sha256}) are damaged"


def ask_for_blob(vault: Vault, sha256: str) -> str | None:
    """Have the next push send it again. Returns the name of the machine that pushed it, if one did."""
    pushers = (
        select(bots.c.machine_name).join(files, files.c.bot_id == bots.c.id).where(bots.c.machine != vault.machine)
    )
    with vault.write() as transaction:
        transaction.insert(schema.damaged_blobs, ["sha256"], [(sha256,)])
        return transaction.execute(pushers.where(files.c.sha256 == sha256).limit(1)).scalar()


def stale_derived(view: View) -> Iterator[str]:
    """Faults that `rebuild` mends."""
    indexed, listed = select(view.vault.backend.search_id), select(chunks.c.id)
    if _differ(view, indexed, listed):
        yield "the search index doesn't match its list of chunks"
    count = wrong = 0
    of_records = chunks.c.id < first_of_tier(EXTRA_TIER)
    for _, _, searchable, owners in _searchable(view):
        expected = {(owners[each.owner], each.start, each.tool_call, each.kind, each.at) for each in searchable}
        stored = select(chunks.c.owner_id, chunks.c.start, chunks.c.tool_call, chunks.c.kind, chunks.c.at).where(
            of_records
        )
        wrong += len(expected ^ set(map(tuple, view.all(stored.where(chunks.c.owner_id.in_(owners.values()))))))
        count += len(searchable)
    if wrong or count != view.value(select(func.count()).select_from(chunks).where(of_records)):
        yield "the search index doesn't match the records"
    if _differ(view, counted_activity(true()), select(activity)):
        yield "the daily counts don't match the messages"


def _differ(view: View, one: Any, other: Any) -> bool:
    return any(view.first(except_(*pair).limit(1)) for pair in ((one, other), (other, one)))


def rebuild(vault: Vault) -> None:
    with vault.write() as transaction, vault.read(OWNER) as view:
        rebuild_in(transaction, view)


def rebuild_in(transaction: Transaction, view: View) -> None:
    """The view has the transaction's records on another connection, so they are read while the index is written."""
    transaction.execute(delete(chunks))
    transaction.execute(delete(activity))
    transaction.backend.create_search(transaction.connection)
    with bulk_work(), read_ahead(_searchable(view)) as pages:
        for bot_id, session_ids, searchable, owners in pages:
            add_to_search(transaction, bot_id, session_ids, [(searchable, owners)])
    index_extra_texts_again(transaction)
    summarise(transaction, view.values(select(sessions.c.id)), 0.0)
    transaction.execute(update(bots).values(seq=transaction.seq))


def _searchable(view: View) -> Iterator[_Owned]:
    for bot_id in view.values(select(bots.c.id)):

        def pages(table: Table, bot_id: int = bot_id) -> Iterator[Sequence[Any]]:
            own = without_index(table.c.bot_id) == bot_id
            after, query = 0, select(table.c.uid, table.c.id).where(own).order_by(table.c.id)
            while page := view.all(query.where(table.c.id > after).limit(1500)):
                after = page[-1].id
                yield page

        session_ids: dict[str | None, int] = {uid: row_id for page in pages(sessions) for uid, row_id in page}
        for table in (sessions, messages, files):
            for page in pages(table):
                ids = [row.id for row in page]
                if table is sessions:
                    found = searchable_titles(records.sessions_where(view, sessions.c.id.in_(ids)))
                elif table is messages:
                    found = searchable_messages(records.messages_with_ids(view, ids))
                else:
                    found = searchable_files(records.files_where(view, files.c.id.in_(ids)))
                yield bot_id, session_ids, found, {uid: row_id for uid, row_id in page}
