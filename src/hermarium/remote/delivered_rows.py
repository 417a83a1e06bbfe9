"""Adds another machine's rows and observations to those that are kept here. Nothing that it sends removes any."""

from collections import defaultdict

import msgspec

from hermarium.model import Batch, Derived, Link, Observation, Row, RowLinks
from hermarium.remote.protocol import DeliveredRow
from hermarium.sync.recorder import Recorder, digest_of
from hermarium.vault.queries.changes import in_order_seen
from hermarium.vault.writing.sync_state import SyncState


def keep_rows(state: SyncState, stored: dict[str, int], delivered: Batch, derived: Derived) -> None:
    """Leave in the batch only the rows and observations that are new here, with this vault's numbers."""
    rows, observations = defaultdict[str, list[Row]](list), defaultdict[str, list[Observation]](list)
    for row in delivered.rows:
        rows[row.session].append(row)
    for observation in delivered.observations:
        observations[observation.session].append(observation)
    delivered.rows, delivered.observations = [], []
    for session in dict.fromkeys([*rows, *observations]):
        recorder = Recorder(session, *(state.rows(stored[session], session) if session in stored else ()))
        for event in in_order_seen(rows[session], observations[session]):
            if isinstance(event, Row):
                _see(recorder, event, delivered, derived)
            elif known := recorder.known(event.key, event.at):
                recorder.observe(known, event.digest, event.status, gone=event.gone, next_row=recorder.next_row)
        delivered.observations += recorder.observations


def _see(recorder: Recorder, row: Row, batch: Batch, derived: Derived) -> None:
    blank = msgspec.json.decode(row.fields or "[]", type=list[Link]) if row.forgotten else []
    row.digest = row.digest or digest_of(row)
    if (known := recorder.known(row.key, row.at)) is None:
        recorder.add(row)
        batch.rows.append(row)
    elif row.forgotten and not known.row.forgotten:
        derived.forgotten_rows.append(RowLinks(row.session, known.row.number, row.at, blank))
    else:
        if edited := recorder.add_version(known, row):
            batch.rows.append(row)
        # A sender that has gone back to a backup may still have as live what we know to be compacted.
        digest, status = (
            row.digest if edited else known.row.digest,
            known.status if row.status == "live" else row.status,
        )
        recorder.observe(known, digest, status, gone=known.gone, next_row=recorder.next_row)
    if isinstance(row, DeliveredRow) and row.links:  # They say which new message each old id leads to.
        number = known.row.number if known else row.number
        derived.links.append(RowLinks(row.session, number, row.at, row.links, row.opens, row.status == "undone"))
