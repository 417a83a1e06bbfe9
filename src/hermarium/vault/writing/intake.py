"""What the vault keeps about bots that are pushed to it."""

import time
from collections.abc import Iterable

from sqlalchemy import delete, select

from hermarium.model import Batch, HomeRecords
from hermarium.vault import OWNER, Scope, Transaction, Vault, View
from hermarium.vault.queries.records import sessions_where
from hermarium.vault.schema import bots, cron_runs, damaged_blobs, files, merges, senders, sessions, uploads
from hermarium.vault.sql import in_groups
from hermarium.vault.writing.session_records import mark_stale

_UNSURE = ("running", "unrecorded")


def keep_what_is_known(view: View, bot_id: int, batch: Batch) -> None:
    """A sender that has gone back to a backup knows less than it once sent: an older title, or no bytes of a file."""
    for group in in_groups(batch.files):
        named = files.c.bot_id == bot_id, files.c.uid.in_([file.id for file in group]), files.c.sha256.is_not(None)
        kept = {row.uid: row for row in view.all(select(files.c.uid, files.c.sha256, files.c.size).where(*named))}
        for file in group:
            if known := kept.get(file.id):
                file.sha256, file.size, file.missing = known.sha256, known.size, None
    delivered = {session.id: session for session in batch.sessions}
    for uids in in_groups(list(delivered)):
        for stored in sessions_where(view, sessions.c.bot_id == bot_id, sessions.c.uid.in_(uids)):
            if (stored.read_at or 0) > (delivered[stored.id].read_at or 0):
                stored.gone |= delivered[stored.id].gone
                delivered[stored.id] = stored
    batch.sessions = list(delivered.values())


def keep_known_runs(view: View, bot_id: int, home: HomeRecords) -> None:
    """A vault that was built anew has only the session of a run that Hermes has deleted, and this one may have more."""
    if any(run.status in _UNSURE for run in home.runs):
        known = select(cron_runs.c.session).where(cron_runs.c.bot_id == bot_id, cron_runs.c.status.not_in(_UNSURE))
        settled = set(view.values(known)) - {None}
        home.runs = [run for run in home.runs if run.status not in _UNSURE or run.session not in settled]


def set_merges(transaction: Transaction, bot_id: int, machine: str, links: Iterable[tuple[str, str, str]]) -> None:
    """Each link is an original, then the key of the bot and the session that it was merged into.

    A link that the sender doesn't name is undone only if its merged session has gone. The sender may have lost it.
    """
    own = select(senders.c.key, senders.c.bot_id).where(senders.c.machine == machine)
    ids = {key: row_id for key, row_id in transaction.execute(own)}
    rows = [(bot_id, session, ids[key], transaction.seq, merged) for session, key, merged in links if key in ids]
    standing = select(sessions.c.id).where(
        sessions.c.bot_id == merges.c.merged_bot_id, sessions.c.uid == merges.c.merged, ~sessions.c.gone
    )
    transaction.execute(delete(merges).where(merges.c.bot_id == bot_id, ~standing.exists()))
    transaction.delete(merges.c.session, (row[1] for row in rows), merges.c.bot_id == bot_id)
    transaction.insert(merges, merges.columns.keys(), rows)


def note_upload(vault: Vault, scope: Scope, sha256: str) -> None:
    with vault.write() as transaction:
        transaction.delete(uploads.c.sha256, [sha256], uploads.c.token == (scope.pusher or ""))
        transaction.insert(uploads, uploads.columns.keys(), [(scope.pusher or "", sha256, time.time())])
        transaction.delete(damaged_blobs.c.sha256, [sha256])


def not_uploaded(vault: Vault, scope: Scope, hashes: Iterable[str]) -> list[str]:
    scope.require_writer()
    wanted, own = set(hashes), select(uploads.c.sha256).where(uploads.c.token == (scope.pusher or ""))
    with vault.read(OWNER) as view:
        uploaded = {each for group in in_groups(wanted) for each in view.values(own.where(uploads.c.sha256.in_(group)))}
    return sorted(each for each in wanted if each not in uploaded or vault.blobs.size(each) is None)


def lost_blobs(vault: Vault, bot_ids: Iterable[int]) -> list[str]:
    """Those that the bots' files name, and that are missing or damaged here."""
    with vault.read(OWNER) as view:
        named = set(view.values(select(files.c.sha256).where(files.c.bot_id.in_(bot_ids), files.c.sha256.is_not(None))))
        damaged = set(view.values(select(damaged_blobs)))
    return sorted(named - (vault.blobs.hashes() - damaged)) if named else []


def alias_of(transaction: Transaction, bot_id: int) -> str:
    return str(transaction.execute(select(bots.c.alias).where(bots.c.id == bot_id)).scalar_one())


def drop_checkpoints(transaction: Transaction, bot_id: int, uids: Iterable[str]) -> None:
    """Have the sessions derived whole, since messages that were sent with them may stand anywhere."""
    mark_stale(transaction, transaction.ids_by_uid(sessions, bot_id, uids).values(), checkpoint=None)
