"""Undoes a change from its bundle, and purges old bundles."""

import time
from pathlib import Path

from msgspec import Struct

from hermarium.errors import BadRequest, HermariumError, NotFound
from hermarium.harnesses.hermes.writeback import restoring, reviving, titles
from hermarium.tidy import places
from hermarium.tidy.undo import archive, bundles
from hermarium.tidy.undo.archive import Archive
from hermarium.tidy.undo.bundles import Bundle
from hermarium.vault import Vault


class Restored(Struct, kw_only=True):
    bundle: str
    bot: str
    sessions: list[str]
    notes: list[str]  # Whatever is not exactly as it was, and why.


class Purge(Struct):
    bundles: list[str]
    size: int
    deleted: bool


def restore(vault: Vault, name: str, session: str | None = None) -> Restored:
    """`name` is a bundle's path, or its name in the archive. With `session`, the rest of the change stands."""
    folder = places.archive(vault)
    path = next((each for each in (Path(name), folder / name, folder / f"{name}.json") if each.is_file()), None)
    if path is None:
        raise NotFound(f"There is no bundle {name!r}, here or in {folder}.")
    bundle = bundles.load(path)
    known = [each.session for each in bundle.sources]
    if session is not None and session not in known:
        raise NotFound(f"{path.name} has no session {session!r}. It has {', '.join(known)}.")
    with archive.opened(vault) as held:
        try:
            return _restore(held, bundle, path, session)
        except (HermariumError, OSError) as error:
            archive.log_failure(vault, "restore", [each.session for each in bundle.sources], error)
            raise


def _restore(held: Archive, bundle: Bundle, path: Path, session: str | None) -> Restored:
    profile = held.profile_of(bundle)
    others = [change for change in held.changes if change.bot == bundle.bot and change.id != bundle.id]
    involved = {each.session for each in bundle.sources} | ({bundle.merge.session.id} if bundle.merge else set())
    for later in held.standing():
        blocks = later in others and later.at > bundle.at and not later.purged
        if bundle.merge and blocks and involved & {each.session for each in later.sources}:
            raise HermariumError(f"A later merge took in these sessions. First restore {held.bundle_path(later)}.")
    change = held.entry_for(bundle)
    if not held.bundle_path(change).exists():
        bundles.save(bundle, held.bundle_path(change))  # Recovery will look for it there.
    sessions = [each.session for each in bundle.sources]
    chosen = bundle.merge.originals.chain_of(session) if bundle.merge and session else {session}
    partly = session is not None and not chosen.union(change.returned).issuperset(sessions)
    if partly:
        sessions = [each for each in sessions if each in chosen]
        change.returned = sorted({*change.returned, *sessions})
    change.state, change.purged = "restoring", False
    held.save()
    if bundle.merge:
        links = {child: parent for other in others for child, parent in other.parents.items()}
        notes = restoring.undo(profile.source, bundle.merge, links, sessions if partly else None)
    elif bundle.revival:
        notes = reviving.undo(profile.source, bundle.revival)
    else:
        notes = titles.undo(profile.source, [each for each in bundle.renames if each.session in sessions])
    return Restored(bundle=str(path), bot=profile.bot.id, sessions=sessions, notes=notes)


def purge(vault: Vault, older_than_days: float, *, confirm: bool) -> Purge:
    """Their changes can't be undone afterwards. The vault and the digests keep what they hold."""
    if not older_than_days >= 0:
        raise BadRequest("The age must be a number of days, 0 or more.")
    with archive.opened(vault) as held:
        before = time.time() - older_than_days * 86_400
        old = [change for change in held.changes if change.at <= before and not change.purged]
        paths = [path for change in old for path in held.folder.glob(f"{change.id}.*")]
        done = Purge(
            [str(path) for path in paths if path.suffix == ".json"], sum(path.stat().st_size for path in paths), confirm
        )
        if confirm:
            for path in paths:
                path.unlink()
            for change in old:
                change.purged = True
            held.save()
    return done
