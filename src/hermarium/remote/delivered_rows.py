"""Adds another machine's rows and observations to those that are kept here. Nothing that it sends removes any."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

import msgspec

from hermarium.codec import dumps
from hermarium.model import Batch, Derived, Link, Observation, Row, RowLinks
from hermarium.remote.protocol import DeliveredRow
from hermarium.sync.recorder import Recorder, digest_of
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
        for event in _in_order(rows[session], observations[session]):
            if isinstance(event, Row):
                _see(recorder, event, delivered, derived)
            elif known := recorder.known(event.key, event.at):
                recorder.observe(known, event.digest, event.status, gone=event.gone, next_row=recorder.next_row)
        delivered.observations += recorder.observations


def _in_order(rows: list[Row], observations: Sequence[Observation]) -> list[Row | Observation]:
    """As the sender saw them: an observation comes just before the row that it names as the next."""
    rows.sort(key=lambda row: (row.number, row.status != "superseded"))  # type: ignore[comparison-overlap]
    events: list[Row | Observation] = [*observations, *_observed_in_version_1(rows), *rows]
    return sorted(events, key=lambda each: each.number if isinstance(each, Row) else each.next_row)


def _observed_in_version_1(rows: Sequence[Row]) -> list[Observation]:
    """Its rows say what has become of them. Those that are gone went before the next row that opens a context."""
    sent = [row for row in rows if isinstance(row, DeliveredRow) and (row.links or row.gone)]
    edited = {row.number for row in sent if row.status == "superseded"}
    current = [row for row in sent if row.status != "superseded"]
    found, next_row = [], rows[-1].number + 1 if rows else 0
    for after, row in pairwise([None, *reversed(current)]):
        assert row is not None and row.status != "superseded"
        if after and (not after.gone or (after.opens and row.status == "undone")):
            next_row = after.number
        if row.gone or row.number in edited:
            found.append(Observation(row.session, row.key, row.at, row.digest, row.status, row.gone, next_row))
    return found[::-1]


def _see(recorder: Recorder, row: Row, batch: Batch, derived: Derived) -> None:
    links = row.links if isinstance(row, DeliveredRow) else []
    if links and row.content is None and row.fields in ("", "{}"):  # So version 1 sends a forgotten row.
        row.forgotten, row.fields = True, dumps(links)
    blank = msgspec.json.decode(row.fields or "[]", type=list[Link]) if row.forgotten else []
    current = row.status != "superseded"  # type: ignore[comparison-overlap]
    row.digest, row.status = row.digest or digest_of(row), row.status if current else "live"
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
    if links and current and isinstance(row, DeliveredRow):
        number = known.row.number if known else row.number
        derived.links.append(RowLinks(row.session, number, row.at, links, row.opens, row.status == "undone"))
