"""`doctor`: what is wrong with this installation, and what to do about it. It doesn't sync."""

import shutil
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Literal

from msgspec import Struct

from hermarium import harnesses, llm
from hermarium.bridge.connections import check_connections
from hermarium.days import DAY
from hermarium.errors import HermariumError
from hermarium.harnesses.hermes import homes
from hermarium.harnesses.hermes.store import Store
from hermarium.harnesses.source import source_errors
from hermarium.ops.hermes_changes import ITS_SCHEMA, NEWEST_TRIED, unknown_wrappers
from hermarium.redact import mask
from hermarium.remote.status import last_push, pushes_by_hand
from hermarium.sync import last_synced
from hermarium.trace.capture import capture_statuses
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.bots import all_bots, problems_by_bot
from hermarium.vault.queries.kept import withheld_files

Status = Literal["ok", "warning", "error"]
_MEND = "Mend it, then `hermarium sync`."
_LITTLE_ROOM = 500_000_000


class Finding(Struct):
    area: str
    status: Status
    message: str
    remedy: str | None = None


def examine() -> list[Finding]:
    try:
        vault = Vault()
    except (HermariumError, OSError) as error:
        return [Finding("vault", "error", mask(str(error)), "Mend the setting or the database that it names.")]
    with vault:
        areas = (_vault, _withheld, _sources, _hermes, _last_sync, _pushes, _capture, _model, _connections)
        findings = [finding for area in areas for finding in area(vault)]
    return [Finding(each.area, each.status, mask(each.message), each.remedy) for each in findings]


def _vault(vault: Vault) -> Iterator[Finding]:
    yield Finding("vault", "ok", f"{'PostgreSQL' if vault.settings.vault.url else 'SQLite'}, with {vault.folder}")
    try:
        vault.blobs.delete(vault.blobs.put([b"A probe by hermarium doctor."]).sha256)
    except (HermariumError, OSError) as error:
        yield Finding("vault", "error", str(error), "Check the disk, or `vault.blobs` and its keys.")
    if (free := shutil.disk_usage(vault.folder).free) < _LITTLE_ROOM:
        yield Finding("vault", "warning", f"Only {free / 1e6:,.0f} MB are free.", "Make room, or move HERMARIUM_HOME.")


def _withheld(vault: Vault) -> Iterator[Finding]:
    remedy = "Only you can read it, and it is not pushed. `hermarium forget --message ID --confirm` removes it."
    with vault.read(OWNER) as view:
        for file in withheld_files(view):
            message = f"{file.path} was copied because message {file.message} named it, which is no longer allowed."
            yield Finding("files", "warning", message, remedy)


def _sources(vault: Vault) -> Iterator[Finding]:
    sources, failing = harnesses.discover(vault.settings), set()
    for source in sources:
        try:
            with source_errors(), closing(source):
                count = len(source.survey(None).listings)
            yield Finding("sources", "ok", f"{source.home}: {count:,} sessions")
        except HermariumError as error:
            failing.add(str(source.home))
            yield Finding("sources", "error", str(error), "Repair or restore it. The vault keeps what it has read.")
    with vault.read(OWNER) as view:
        bots, problems = all_bots(view), problems_by_bot(view)
    for bot in bots:
        for problem in problems.get(bot.row_id, []) if bot.home not in failing else []:
            yield Finding("sources", "error", f"{problem.source}: {problem.message}", _MEND)
    places, mistyped = harnesses.places_tried(vault.settings), harnesses.missing_places(vault.settings)
    yield from (Finding("sources", "error", f"{each.source}: {each.message}", _MEND) for each in mistyped)
    if places and not (sources or mistyped):
        message = f"No source was found in {', '.join(map(str, places))}."
        yield Finding("sources", "warning" if bots else "error", message, "Set HERMES_HOME to Hermes' folder.")


def _hermes(vault: Vault) -> Iterator[Finding]:
    for source in homes.profiles(vault.settings) if vault.settings.sources.hermes.enabled else ():
        with suppress(HermariumError), source_errors(), closing(Store(source.database)) as store:  # Told above.
            if store.schema_version() > ITS_SCHEMA:
                message = f"{source.home} is from a Hermes newer than {NEWEST_TRIED}, the newest that we have run."
                remedy = "Its rows are kept whole, so an upgrade of Hermarium can mend whatever is misread."
                yield Finding("hermes", "warning", message, remedy)
    with vault.read(OWNER) as view:
        for bot in (each for each in all_bots(view) if each.harness == "hermes"):
            for opening, count in unknown_wrappers(view, bot.row_id).most_common(5):
                message = f"{bot.id}: {count:,} recent messages begin with “[{opening}…”, which Hermes may have added."
                remedy = "If nobody typed that, report these first words and `hermes --version`, and none of the rest."
                yield Finding("hermes", "warning", message, remedy)


def _last_sync(vault: Vault) -> Iterator[Finding]:
    remedy = "Run `hermarium sync` now, and `hermarium service install` to keep syncing."
    if (at := last_synced(vault)) is None:
        yield Finding("sync", "warning", "Nothing has been synced yet, and Hermes deletes files after a day.", remedy)
    elif (age := time.time() - at) >= DAY:
        message = f"The last sync was {age / 3600:,.0f} hours ago, so Hermes may have deleted files that it never saw."
        yield Finding("sync", "warning", message, remedy)
    else:
        yield Finding("sync", "ok", f"The last sync was {age / 60:,.0f} minutes ago.")


def _pushes(vault: Vault) -> Iterator[Finding]:
    followed = last_push(vault)
    for push in filter(None, (followed, *pushes_by_hand(vault))):
        age = f"{(time.time() - push.at) / 60:,.0f} minutes ago" if push.at else None
        message = f"The last push to {push.url} was {age}." if age else f"No push has reached {push.url}."
        if trouble := push.failure or (push.trouble if push is followed or push.left else None):
            remedy = "Run `hermarium push` for the details, and `hermarium service install` to keep pushing."
            yield Finding("push", "error" if push.failure else "warning", f"{message} {trouble}", remedy)
        else:
            yield Finding("push", "ok", message)


def _capture(vault: Vault) -> Iterator[Finding]:
    for status in capture_statuses(vault, OWNER):
        if status.state in ("stopped", "unreadable"):
            yield Finding("capture", "error", f"{status.bot}: {status.trouble}", "Mend that, then `hermarium sync`.")
        elif status.loses_files:
            yield Finding("capture", "warning", f"{status.bot}: its files expire in a day.", status.summary)
        elif status.outdated or status.state in ("waiting", "elsewhere"):
            yield Finding("capture", "warning", f"{status.bot} is not capturing as it should.", status.summary)
        else:
            yield Finding("capture", "ok", f"{status.bot}: {status.state.replace('_', ' ')}")


def _model(vault: Vault) -> Iterator[Finding]:
    try:
        yield Finding("model", "ok", llm.check_endpoint(vault.settings))
    except HermariumError as error:
        yield Finding("model", "error", str(error), "Start the model's server, or mend the `llm` settings.")


def _connections(vault: Vault) -> Iterator[Finding]:
    remedy = "Start `hermes serve` there, or sign in again with `hermarium connect`."
    try:
        checked = check_connections(vault.folder)
    except HermariumError as error:
        yield Finding("connection", "error", str(error), remedy)
        return
    for each in checked:
        status: Status = "ok" if each.ok else "error"
        yield Finding("connection", status, f"{each.name}: {each.summary}", None if each.ok else remedy)
    if not checked:
        yield Finding("connection", "ok", "There is none, so coding agents can read the vault but not ask Hermes.")
