"""Takes in what other machines and gateways send."""

from collections.abc import Iterable
from contextlib import closing, nullcontext
from typing import Any

import msgspec
from msgspec.structs import astuple, replace

from hermarium import harnesses
from hermarium.bulk import bulk_work
from hermarium.codec import loads, stable_id
from hermarium.errors import BadRequest, Forbidden, TooLarge
from hermarium.media_types import media_type_of
from hermarium.model import Batch, Bot, Derived, File, Message, Session
from hermarium.remote import version_1
from hermarium.remote.delivered_rows import keep_rows
from hermarium.remote.protocol import MOST_RECORDS, VERSION, Delivery, Event, Receipt, ServerState
from hermarium.sync import sync_lock
from hermarium.sync.batches import BatchWriter, WriterThread
from hermarium.sync.deriving import Deriver, version_for
from hermarium.sync.progress import Progress
from hermarium.vault import Scope, Transaction, Vault, schema
from hermarium.vault.owner.forgetting import erase, sweep
from hermarium.vault.owner.tombstones import without_forgotten
from hermarium.vault.storage.blobs import Blob
from hermarium.vault.writing import intake
from hermarium.vault.writing.derivation_state import bots_to_derive
from hermarium.vault.writing.packing import PackedBatch
from hermarium.vault.writing.problems import record_problems
from hermarium.vault.writing.sync_state import SyncState
from hermarium.vault.writing.writer import write_packed

_PATIENCE = 240.0  # Less than a pusher waits.


def parse(body: bytes, kind: Any) -> Any:
    try:
        document = loads(body)
        if isinstance(document, dict) and isinstance(version := document.get("version"), int) and version > VERSION:
            raise BadRequest(f"This server speaks version {VERSION}, not {version}. Upgrade Hermarium on the server.")
        return msgspec.convert(document, kind)
    except ValueError as error:
        raise BadRequest(f"The body is not valid: {error}") from None


def server_state(vault: Vault, scope: Scope) -> ServerState:
    return ServerState(VERSION, intake.cursors(vault, scope))


def receive_blob(vault: Vault, scope: Scope, sha256: str, content: Iterable[bytes]) -> Blob:
    scope.require_writer()
    vault.blobs.key(sha256)
    blob = vault.blobs.put(content, expected=sha256)
    intake.note_upload(vault, scope, sha256)
    return blob


def check_size(size: int, limit: int) -> None:
    if size > limit:
        raise TooLarge(f"The body is over the limit of {limit >> 20:,} MiB.")


def receive(vault: Vault, scope: Scope, delivery: Delivery) -> Receipt:
    scope.require_writer()
    bot, batch = delivery.bot, delivery.records
    if sum(map(len, (*astuple(batch), delivery.events, delivery.tombstones))) > MOST_RECORDS:
        raise TooLarge(f"A delivery may hold {MOST_RECORDS:,} records.")
    if not (bot.machine and bot.profile):
        raise BadRequest("A bot needs a `machine` and a `profile`.")
    if bot.machine == vault.machine:
        raise Forbidden("That is the server's own machine. Push to another vault.")
    bot = replace(
        bot,
        key=bot.key or stable_id(bot.machine, bot.harness, bot.profile),
        machine_name=bot.machine_name or bot.machine,
    )
    for event in delivery.events:
        _add_event(batch, event)
    _normalise(batch)
    _check_blobs(vault, scope, batch.files)
    messages, named = len(batch.messages), _sessions_in(batch)
    # Rows are numbered after those that are kept, so nothing else may add or erase any meanwhile.
    with sync_lock(vault, _PATIENCE) if named or delivery.tombstones else nullcontext():
        bot_id, alias = _write(vault, scope, bot, delivery)
        messages += _derive(vault, bot_id, named) if named else 0
        sweep(vault)
    return Receipt(alias, len(batch.sessions), messages, len(batch.files))


def _write(vault: Vault, scope: Scope, bot: Bot, delivery: Delivery) -> tuple[int, str]:
    """All or nothing. Returns the bot's row id and its alias."""
    batch, derived, parser = delivery.records, Derived(), harnesses.parser_of(bot.harness)
    if delivery.version == 1:
        version_1.restate_rows(batch, replays=bool(parser and parser.replays))
    outdated = delivery.version == 1 and parser is not None
    with vault.write() as transaction:
        bot_id = intake.admit(transaction, vault.settings, scope, bot)
        if delivery.tombstones:
            erase(transaction, bot_id, delivery.tombstones)
        batch.sessions += _new_sessions(transaction, bot_id, batch, delivery.events)
        owners = _sessions_in(batch)
        keep_rows(SyncState(vault, bot_id), transaction.ids_by_uid(schema.sessions, bot_id, owners), batch, derived)
        if outdated:
            version_1.restate_files(transaction, bot_id, batch, derived)
        kept = without_forgotten(transaction.connection, bot_id, batch)
        if kept.rows != batch.rows:
            remaining = {row.session for row in kept.rows}
            derived.links = [row for row in derived.links if row.session in remaining]
        write_packed(transaction, bot_id, PackedBatch(kept, derived))
        if outdated:
            intake.drop_checkpoints(transaction, bot_id, _sessions_in(batch))
        if delivery.merges is not None:
            intake.set_merges(transaction, bot_id, bot.machine, map(astuple, delivery.merges))
        if delivery.problems is not None:
            record_problems(transaction, bot_id, delivery.problems)
        if delivery.cursor:
            intake.set_cursor(transaction, bot_id, delivery.cursor)
        return bot_id, intake.alias_of(transaction, bot_id)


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


def _add_event(batch: Batch, event: Event) -> None:
    uid = stable_id(event.session, event.id)
    batch.messages.append(
        Message(
            id=uid,
            session=event.session,
            role="human" if event.direction == "inbound" else "bot",
            text=event.text,
            at=event.at,
            sender=event.sender,
            captured=True,
        )
    )
    batch.files += [
        File(
            id=stable_id(uid, index),
            name=file.name,
            direction=event.direction,
            at=event.at,
            media_type=media_type_of(file.name, file.media_type),
            session=event.session,
            message=uid,
            sha256=file.sha256,
        )
        for index, file in enumerate(event.files)
    ]


def _new_sessions(transaction: Transaction, bot_id: int, batch: Batch, events: list[Event]) -> list[Session]:
    firsts = {event.session: event for event in reversed(events)}
    known = {*transaction.ids_by_uid(schema.sessions, bot_id, firsts), *(session.id for session in batch.sessions)}
    return [
        Session(id=uid, channel=event.channel, started_at=event.at, chat=event.chat)
        for uid, event in firsts.items()
        if uid not in known
    ]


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


def _check_blobs(vault: Vault, scope: Scope, files: list[File]) -> None:
    hashes = {file.sha256 for file in files if file.sha256}
    if missing := intake.not_uploaded(vault, scope, hashes):
        raise BadRequest(f"Upload these blobs first: {', '.join(missing[:10])}")
    sizes = {sha256: vault.blobs.size(sha256) for sha256 in hashes}
    for file in files:
        if file.sha256:
            file.size, file.missing = sizes[file.sha256], None
        else:
            file.missing = file.missing or "not sent"
