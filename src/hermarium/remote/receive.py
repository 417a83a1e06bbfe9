"""Takes in what other machines and gateways send."""

from collections.abc import Callable, Iterable
from contextlib import closing, nullcontext

from msgspec.structs import astuple, replace

from hermarium import harnesses
from hermarium.bulk import bulk_work
from hermarium.codec import stable_id
from hermarium.errors import BadRequest, Forbidden, TooLarge
from hermarium.model import Batch, Bot, Derived, File
from hermarium.remote import version_1
from hermarium.remote.delivered_rows import keep_rows
from hermarium.remote.events import add_events
from hermarium.remote.protocol import MOST_RECORDS, Delivery, Receipt
from hermarium.sync import sync_lock
from hermarium.sync.batches import BatchWriter, WriterThread
from hermarium.sync.deriving import Deriver, version_for
from hermarium.sync.forgotten import quote_remover
from hermarium.sync.progress import Progress
from hermarium.vault import OWNER, Scope, Transaction, Vault, View, schema
from hermarium.vault.owner.forgetting import erase
from hermarium.vault.owner.sweeping import sweep
from hermarium.vault.owner.tombstones import without_forgotten
from hermarium.vault.storage.blobs import Blob
from hermarium.vault.writing import intake, senders
from hermarium.vault.writing.derivation_state import bots_to_derive
from hermarium.vault.writing.home import write_home
from hermarium.vault.writing.packing import PackedBatch
from hermarium.vault.writing.problems import record_problems
from hermarium.vault.writing.sync_state import SyncState
from hermarium.vault.writing.writer import write_packed

_PATIENCE = 240.0  # Less than a pusher waits.


def receive_blob(vault: Vault, scope: Scope, sha256: str, content: Iterable[bytes]) -> Blob:
    scope.require_writer()
    vault.blobs.key(sha256)
    blob = vault.blobs.put(content, expected=sha256)
    intake.note_upload(vault, scope, sha256)
    return blob


def checked_bot(vault: Vault, bot: Bot) -> Bot:
    if not (bot.machine and bot.profile):
        raise BadRequest("A bot needs a `machine` and a `profile`.")
    if bot.machine == vault.machine:
        raise Forbidden("That is the server's own machine. Push to another vault.")
    key = bot.key or stable_id(bot.machine, bot.harness, bot.profile)
    return replace(bot, key=key, machine_name=bot.machine_name or bot.machine)


def receive(vault: Vault, scope: Scope, delivery: Delivery) -> Receipt:
    scope.require_writer()
    batch, events = delivery.records, delivery.events
    if sum(map(len, (*astuple(batch), events, delivery.tombstones))) > MOST_RECORDS:
        raise TooLarge(f"A delivery may hold {MOST_RECORDS:,} records.")
    bot = delivery.bot = checked_bot(vault, delivery.bot)
    hashes = {file.sha256 for file in batch.files if file.sha256} | {
        file.sha256 for each in events for file in each.files
    }
    if missing := intake.not_uploaded(vault, scope, hashes):
        raise BadRequest(f"Upload these blobs first: {', '.join(missing[:10])}")
    return take_in(vault, delivery, lambda transaction: senders.admit(transaction, vault.settings, scope, bot))


def take_in(vault: Vault, delivery: Delivery, bot_in: Callable[[Transaction], int]) -> Receipt:
    """Write a delivery whose blobs are here, all or nothing, and derive what it changed."""
    batch = delivery.records
    named, messages = _sessions_in(batch), len(batch.messages) + len(delivery.events)
    # Rows are numbered after those that are kept, so nothing else may add or erase any meanwhile.
    with sync_lock(vault, _PATIENCE) if named or delivery.tombstones else nullcontext():
        with vault.write() as transaction:
            bot_id = bot_in(transaction)
            _write(vault, transaction, bot_id, delivery)
            alias = intake.alias_of(transaction, bot_id)
        messages += _derive(vault, bot_id, named) if named else 0
        sweep(vault)
    return Receipt(alias, len(batch.sessions), messages, len(batch.files))


def _write(vault: Vault, transaction: Transaction, bot_id: int, delivery: Delivery) -> None:
    view, bot, batch, derived = View(vault, OWNER, transaction.connection), delivery.bot, delivery.records, Derived()
    parser = harnesses.parser_of(bot.harness)
    if delivery.tombstones:
        erase(vault, transaction, bot_id, delivery.tombstones)
    if delivery.version == 1:
        version_1.restate_rows(batch, replays=bool(parser and parser.replays))
    offered = {file.sha256 for file in batch.files}
    if parser:  # A gateway replaces its own records as it likes.
        intake.keep_what_is_known(view, bot_id, batch)
    add_events(view, bot_id, delivery.events, batch, derived)
    _normalise(batch)
    _measure(vault, batch.files)
    stored = transaction.ids_by_uid(schema.sessions, bot_id, _sessions_in(batch))
    state = SyncState(vault, bot_id)
    keep_rows(state, stored, batch, derived)
    remove_quote = quote_remover(state, parser)
    for row in batch.rows:
        remove_quote(row)
    outdated = delivery.version == 1 and parser is not None
    if outdated:
        version_1.restate_files(transaction, bot_id, batch, derived)
    kept = without_forgotten(transaction.connection, bot_id, batch)
    if kept.rows != batch.rows:
        remaining = {row.session for row in kept.rows}
        derived.links = [row for row in derived.links if row.session in remaining]
    write_packed(transaction, bot_id, PackedBatch(kept, derived))
    transaction.leave_to_sweep((offered | {file.sha256 for file in batch.files}) - {file.sha256 for file in kept.files})
    if outdated:
        intake.drop_checkpoints(transaction, bot_id, _sessions_in(batch))
    if delivery.home:
        intake.keep_known_runs(view, bot_id, delivery.home)
        write_home(transaction, bot_id, delivery.home)
    if delivery.merges is not None:
        intake.set_merges(transaction, bot_id, bot.machine, map(astuple, delivery.merges))
    if delivery.problems is not None:
        record_problems(transaction, bot_id, delivery.problems)
    if delivery.cursor:
        senders.set_cursor(transaction, bot.key, delivery.cursor)


def _sessions_in(batch: Batch) -> set[str]:
    """Those whose derivation the records may change."""
    owned = [each.session for records in (batch.rows, batch.observations, batch.files) for each in records]
    return {*filter(None, owned), *(session.id for session in batch.sessions)}


def _derive(vault: Vault, bot_id: int, sessions: set[str]) -> int:
    """Returns how many messages changed."""
    bot = next(each for each in bots_to_derive(vault) if each.id == bot_id)
    if version_for(vault, bot) is None:
        return 0
    with closing(WriterThread()) as writer, bulk_work():
        state = SyncState(vault, bot_id)
        deriver = Deriver(state, BatchWriter(state, writer), bot, None)
        for _ in deriver.run_stale(Progress(), sessions):
            pass
    return deriver.messages


def _normalise(batch: Batch) -> None:
    """Of two records with one id the last stands, and a message with no position takes it from its time."""
    batch.sessions = list({each.id: each for each in batch.sessions}.values())
    batch.messages = list({each.id: each for each in batch.messages}.values())
    batch.files = list({each.id: each for each in batch.files}.values())
    owners = [
        each.session
        for group in (batch.messages, batch.rows, batch.observations, batch.prompts, batch.parts, batch.calls)
        for each in group
    ]
    ids = [each.id for group in (batch.sessions, batch.messages, batch.files) for each in group]
    if not all(owners) or not all(ids) or "" in (file.session for file in batch.files):
        raise BadRequest("Every session, message and file needs an `id`, and every record of a session its `session`.")
    for message in batch.messages:
        if message.position < (message.at - 1) * 1_000_000:
            message.position = int(message.at * 1_000_000)


def _measure(vault: Vault, files: list[File]) -> None:
    sizes = {sha256: vault.blobs.size(sha256) for sha256 in {file.sha256 for file in files if file.sha256}}
    for file in files:
        if file.sha256:
            file.size, file.missing = sizes[file.sha256], None
        else:
            file.missing = file.missing or "not sent"
