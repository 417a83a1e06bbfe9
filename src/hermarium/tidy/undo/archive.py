"""Makes each change all or nothing, although it touches Hermes, the vault and several files.

A change is listed as unfinished before anything else happens. Hermes' own transaction then decides it, and `settle`
brings the rest into line with whatever Hermes holds: at the end of the run or, after a crash, at the start of the next.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from hermarium import disk
from hermarium.codec import dumps, stable_id
from hermarium.errors import HermariumError, SourceError
from hermarium.harnesses.hermes.writeback import restoring, reviving, titles
from hermarium.harnesses.hermes.writeback.database import reading
from hermarium.harnesses.hermes.writeback.merging import Merge
from hermarium.redact import mask
from hermarium.sync import sync
from hermarium.tidy import places
from hermarium.tidy.grouping.conversations import Profile, local_profiles
from hermarium.tidy.undo import bundles, manifest
from hermarium.tidy.undo.bundles import Bundle
from hermarium.tidy.undo.manifest import Change
from hermarium.vault import OWNER, Vault
from hermarium.vault.index.words import fold
from hermarium.vault.owner import merges
from hermarium.vault.queries.bots import all_bots

_UNFINISHED = ("applying", "restoring")


class Busy(HermariumError):
    """Another process holds the archive."""


class Archive:
    def __init__(self, vault: Vault) -> None:
        self._vault, self.folder = vault, places.archive(vault)
        self.changes = manifest.changes(vault)

    def bundle_path(self, change: Change) -> Path:
        return self.folder / f"{change.id}.json"

    def digest_path(self, change: Change) -> Path:
        """A digest is archived once its merge is undone, or is itself merged."""
        swept = any(source.session == change.merged for other in self.standing() for source in other.sources)
        return (
            places.digests(self._vault) if change.state == "applied" and not swept else self.folder
        ) / f"{change.id}.md"

    def standing(self) -> list[Change]:
        return [change for change in self.changes if change.merged and change.state == "applied"]

    def begin(self, bundle: Bundle, digest: str | None = None, last_at: float = 0) -> Change:
        """Returns once the bundle is verified. Only then may Hermes be changed."""
        change = self.entry_for(bundle)
        change.last_at = last_at
        self.save()
        bundles.save(bundle, self.bundle_path(change))
        if digest is not None:
            disk.write_durably(self.digest_path(change), digest.encode())
        return change

    def entry_for(self, bundle: Bundle) -> Change:
        if listed := next((change for change in self.changes if change.id == bundle.id), None):
            return listed
        change = Change(
            id=bundle.id,
            at=bundle.at,
            state="applying",
            bot=bundle.bot,
            database=bundle.database,
            sources=bundle.sources,
        )
        if merge := bundle.merge:
            change.merged, change.title, change.parents = merge.session.id, merge.session.title, merge.originals.parents
        change.revived = bundle.revival.id if bundle.revival else None
        self.changes.append(change)
        return change

    def save(self) -> None:
        manifest.save(self._vault, self.changes)

    def profile_of(self, bundle: Bundle) -> Profile:
        with self._vault.read(OWNER) as view:
            local = local_profiles(view)
        found = [each for each in local if each.bot.key == bundle.bot]
        found = found or [each for each in local if each.source.database.resolve() == Path(bundle.database).resolve()]
        for profile in found or [each for each in local if _has_trace_of(each, bundle)]:
            return profile
        raise SourceError(f"{bundle.id} is a change to {bundle.database}, which is not among Hermes' homes now.")

    def settle(self) -> None:
        unfinished = [change for change in self.changes if change.state in _UNFINISHED]
        if not unfinished:
            return
        sync(self._vault)
        for change in unfinished:
            try:
                self._settle(change)
            except SourceError as error:
                # One profile that is gone or unreadable must not stop work on the others. The next run tries again.
                log_failure(self._vault, "recover", [each.session for each in change.sources], error)
        for change in self.changes:
            self._place_digest(change)
        self.save()
        for draft in self.folder.glob(".draft-*"):
            draft.unlink()

    def _settle(self, change: Change) -> None:
        path, undoing = self.bundle_path(change), change.state == "restoring"
        bundle = bundles.load(path) if path.exists() else None
        if bundle and _is_in_effect(profile := self.profile_of(bundle), bundle, undoing):
            change.state = "applied"
            if bundle.merge and change.returned:
                change.returned = _really_returned(profile, bundle.merge, change.returned)
            self._link(profile, change)
        elif undoing:
            change.state, change.returned = "restored", []
            if bundle and change.merged:
                merges.unlink(self._vault, profile.bot.row_id, change.merged)
        else:
            for leftover in (self.digest_path(change), path):
                leftover.unlink(missing_ok=True)
            self.changes.remove(change)

    def _link(self, profile: Profile, change: Change) -> None:
        if not change.merged:
            return
        with self._vault.read(OWNER) as view:
            row_ids = {bot.key: bot.row_id for bot in all_bots(view)} | {change.bot: profile.bot.row_id}
        hidden = [each for each in change.sources if each.bot in row_ids and each.session not in change.returned]
        originals = [(row_ids[each.bot], each.session) for each in hidden]
        if change.returned:
            merges.unlink(self._vault, profile.bot.row_id, change.merged)
        merges.link(self._vault, originals, profile.bot.row_id, change.merged)

    def _place_digest(self, change: Change) -> None:
        wanted = self.digest_path(change)
        for found in (folder / wanted.name for folder in (self.folder, places.digests(self._vault))):
            if found != wanted and found.exists():
                disk.write_durably(wanted, found.read_bytes())
                found.unlink()


@contextmanager
def opened(vault: Vault) -> Iterator[Archive]:
    """The archive, settled before and after, under a lock that the system frees if the process dies."""
    lock = FileLock(disk.private_folder(places.archive(vault)) / "tidy.lock")
    try:
        lock.acquire(0)
    except Timeout:
        raise Busy("Another Hermarium process is tidying. Try again when it has finished.") from None
    try:
        archive = Archive(vault)
        archive.settle()
        try:
            yield archive
        finally:
            archive.settle()
    finally:
        lock.release()


def recover(vault: Vault) -> None:
    """Settle what a killed run left unfinished. It doesn't write to Hermes."""
    if any(change.state in _UNFINISHED for change in manifest.changes(vault)):
        with suppress(Busy), opened(vault):
            pass


def new_name(at: float, title: str, *contents: object) -> str:
    slug = "-".join(re.findall("[a-z0-9]+", fold(title).lower()))[:40].strip("-")
    return "-".join(
        filter(None, [f"{datetime.fromtimestamp(at, UTC):%Y%m%d-%H%M%S}", slug, stable_id(at, *contents)[:8]])
    )


def log_failure(vault: Vault, step: str, sessions: Sequence[str], error: Exception) -> str:
    """Returns the error's text, and says there if it could not be logged."""
    message, path = mask(str(error)), places.failures(vault)
    line = dumps({"at": datetime.now(UTC), "step": step, "sessions": sessions, "error": message})
    try:
        disk.private_folder(path.parent)
        path.touch(0o600)
        with path.open("a", encoding="utf-8") as log:
            log.write(line + "\n")
    except OSError as trouble:
        return f"{message} (Not logged: {trouble})"
    return message


def _is_in_effect(profile: Profile, bundle: Bundle, undoing: bool) -> bool:
    with reading(profile.source.database) as database:
        if bundle.revival:
            return reviving.is_there(database, bundle.revival)
        if (merge := bundle.merge) is None:
            return bool(titles.standing(database, bundle.renames))
        if undoing:
            return not restoring.is_undone(database, profile.source, merge)
        return restoring.was_applied(database, merge)


def _really_returned(profile: Profile, merge: Merge, wanted: list[str]) -> list[str]:
    """Another harness's originals never left."""
    with reading(profile.source.database) as database:
        back = restoring.back_in_sight(database, merge)
    return [each for each in wanted if each in back or each not in merge.originals.ids]


def _has_trace_of(profile: Profile, bundle: Bundle) -> bool:
    """For a home that has moved, and a vault that never knew it."""
    ids = [bundle.merge.session.id] if bundle.merge else [each.session for each in bundle.sources]
    if not profile.source.database.exists():
        return False
    with reading(profile.source.database) as database:
        return any(restoring.exists(database, each) for each in ids)
