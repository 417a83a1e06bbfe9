"""Puts a conversation that Hermes has pruned back, so that it can be resumed."""

import time
from contextlib import nullcontext

from msgspec import Struct
from msgspec.structs import replace

from hermarium.derive.observed import observed_rows
from hermarium.errors import HermariumError
from hermarium.harnesses import inline
from hermarium.harnesses.hermes.writeback import reviving
from hermarium.history.bots import bot_row_id
from hermarium.model import Row
from hermarium.tidy.grouping.conversations import Profile, local_profiles
from hermarium.tidy.undo import archive
from hermarium.tidy.undo.bundles import Bundle, Original
from hermarium.vault import OWNER, Vault, View
from hermarium.vault.queries import kept
from hermarium.vault.queries.sessions import StoredSession, conversation_of, find_session, record_of
from hermarium.vault.queries.traces import has_blob


class Revived(Struct, kw_only=True):
    session: str  # Its id in Hermes.
    bot: str
    resume: str
    was_gone: bool
    rows: int = 0
    bundle: str | None = None  # Set once it is applied.


def revive(vault: Vault, session_id: str, bot: str | None = None, *, apply: bool = False) -> Revived:
    """Of a chain of compressions it takes the last session, which holds the whole context."""
    archive.recover(vault)
    with archive.opened(vault) if apply else nullcontext() as held:
        with vault.read(OWNER) as view:
            last = conversation_of(view, find_session(view, session_id, bot_row_id(view, bot)))[-1]
            profile = _profile_of(view, last)
            if not last.gone:
                return Revived(session=last.id, bot=last.bot, resume=profile.resume_command(last.id), was_gone=False)
            session, rows = record_of(view, last), _last_rows(view, last)
        if not rows:
            raise HermariumError(f"The vault has none of Hermes' own rows of {last.id}, so it can't be put back.")
        revival = reviving.plan(profile.source, session, rows)
        resume = profile.resume_command(revival.id)
        done = Revived(session=revival.id, bot=last.bot, resume=resume, was_gone=True, rows=revival.rows)
        if held:
            now = time.time()
            bundle = Bundle(
                id=archive.new_name(now, "revived", revival.id),
                at=now,
                bot=profile.bot.key,
                database=str(profile.source.database),
                sources=[Original(profile.bot.key, profile.bot.harness, last.id)],
                revival=revival,
            )
            done.bundle = str(held.bundle_path(held.begin(bundle)))
            reviving.apply(profile.source, revival, session, rows)
        return done


def _profile_of(view: View, session: StoredSession) -> Profile:
    for profile in local_profiles(view):
        if profile.bot.row_id == session.bot_id:
            return profile
    raise HermariumError(f"Only a session of a Hermes home on this machine can be revived, and {session.bot} is none.")


def _last_rows(view: View, session: StoredSession) -> list[Row]:
    """As Hermes last had them, with their pictures, and without what the owner has forgotten."""

    def picture(sha256: str) -> bytes | None:
        return b"".join(view.vault.blobs.read(sha256)) if has_blob(view, session.bot_id, sha256) else None

    own = {session.row_id: session.id}
    seen = observed_rows(kept.rows_of(view, own)[session.id], kept.observations_of(view, own)[session.id])
    return [
        replace(row, status=each.status, content=row.content and inline.put_back(row.content, picture))
        for each in seen
        if not each.gone and not (row := each.row).forgotten
    ]
