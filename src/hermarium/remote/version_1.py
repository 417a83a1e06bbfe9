"""Restates a delivery of protocol version 1 as today's kept records.

Its rows carried their links and what had become of them, and its messages had ids of an earlier derivation.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from hermarium.codec import dumps
from hermarium.derive.ids import file_id, loose_file_id
from hermarium.model import Batch, Derived, Observation
from hermarium.remote.protocol import DeliveredRow, Records
from hermarium.vault import Transaction
from hermarium.vault.queries.old_ids import successors


def restate_rows(records: Records, *, replays: bool) -> None:
    by_session = defaultdict[str, list[DeliveredRow]](list)
    records.rows.sort(key=lambda row: (row.number, row.status != "superseded"))
    for row in records.rows:
        by_session[row.session].append(row)
    for rows in by_session.values():
        records.observations += _observations(rows)
        last_copy = max((row.number for row in rows if any(link.copy for link in row.links)), default=-1)
        for row in rows:
            row.inherited = not replays and row.number <= last_copy
            if row.links and row.content is None and row.fields in ("", "{}"):
                row.forgotten, row.fields = True, dumps(row.links)
            if row.status == "superseded":
                row.status, row.links = "live", []
    for session in records.sessions:
        if session.relation == "subagent" and any(row.inherited for row in by_session[session.id]):
            session.copies_from = session.parent


def _observations(rows: Sequence[DeliveredRow]) -> list[Observation]:
    """Rows that are gone went before the next one that is not, or that begins their rewrite."""
    edited = {row.number for row in rows if row.status == "superseded"}
    found, next_row = [], rows[-1].number + 1
    for after, row in pairwise([None, *(row for row in reversed(rows) if row.status != "superseded")]):
        assert row is not None and row.status != "superseded"
        if after and (not after.gone or (after.opens and row.status == "undone")):
            next_row = after.number
        if row.gone or row.number in edited:
            found.append(Observation(row.session, row.key, row.at, row.digest, row.status, row.gone, next_row))
    return found[::-1]


def restate_files(transaction: Transaction, bot_id: int, batch: Batch, derived: Derived) -> None:
    """Give files their messages' present ids. One from outside the cache is withheld until it is vouched for."""
    heirs = successors(transaction.connection, bot_id, (file.message for file in batch.files if file.message))
    resent = {message.id for message in batch.messages if not message.captured}
    for file in batch.files:
        if file.message in heirs or file.message in resent:
            file.withheld = bool(file.sha256) and (file.path.startswith(("/", "~", "\\")) or file.path[1:2] == ":")
        if file.message in heirs and file.message not in resent:
            old, file.message = file.id, heirs[file.message]
            if old != loose_file_id(file.path):
                file.id = derived.old_ids[old] = file_id(file.message, file.path)
