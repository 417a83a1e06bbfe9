"""Carries out proposals: drafts the merged session, saves the bundle, and changes Hermes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace

from hermarium import llm
from hermarium.errors import HermariumError
from hermarium.harnesses.hermes.writeback import merging
from hermarium.harnesses.hermes.writeback.holds import Held
from hermarium.harnesses.hermes.writeback.merging import CHANGED, AsRead, Merge
from hermarium.llm import Model, Unreachable
from hermarium.sync import sync
from hermarium.tidy import places
from hermarium.tidy.grouping.conversations import Candidate, ids_of
from hermarium.tidy.grouping.proposals import Proposal, chosen, proposals
from hermarium.tidy.merging.drafts import Draft, draft
from hermarium.tidy.undo import archive
from hermarium.tidy.undo.archive import Archive
from hermarium.tidy.undo.bundles import Bundle, Original
from hermarium.tidy.undo.manifest import Change
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.openings import cursors_of, partly_forgotten
from hermarium.vault.queries.sessions import sessions_with_ids


class Skip(Struct):
    session: str
    reason: str
    until: datetime | None = None


class Outcome(Struct, kw_only=True):
    sessions: list[str]
    bot: str
    verdict: str
    reason: str
    confidence: float | None
    skipped: list[Skip]
    title: str | None = None
    draft: str | None = None
    merged: str | None = None
    bundle: str | None = None
    digest: str | None = None
    resume: str | None = None
    error: str | None = None


def compact(
    vault: Vault,
    bot: str | None = None,
    session_ids: Sequence[str] = (),
    *,
    apply: bool = False,
    preview: bool = False,
    include_merged: bool = False,
    delete: bool = False,
) -> Iterator[Outcome]:
    """The sessions that are named, or else all that is proposed. A group that fails says so, and the others go on."""
    archive.recover(vault)
    with (
        archive.opened(vault) if apply else nullcontext() as held,
        llm.connected(vault.settings, vault.folder) as model,
    ):
        found = proposals(vault, model, bot, include_merged=include_merged)
        for proposal in [chosen(vault, session_ids, bot)] if session_ids else found:
            outcome = _outcome(proposal)
            if proposal.mergeable and (apply or preview):
                _carry_out(vault, held, model, proposal.conversations, delete, outcome)
            elif proposal.verdict == "refused" and proposal.error and apply:
                outcome.error = archive.log_failure(vault, "merge", outcome.sessions, proposal.error)
            elif session_ids and apply:
                outcome.error = "They were not merged, since not all of them are free."
            yield outcome


def merge(vault: Vault, held: Archive, group: Sequence[Candidate], drafted: Draft, *, delete: bool = False) -> Change:
    """Raises Held if a session is in use, or no longer as it was judged."""
    profile, last_at = group[0].profile, max(each.last_at for each in group)
    planned = merging.plan(
        profile.source,
        ids_of([each for each in group if each.in_hermes]),
        title=drafted.title,
        turns=drafted.turns,
        cwd=next((each.cwd for each in reversed(group) if each.cwd), None),
        last_at=last_at,
        delete=delete,
    )
    # After the snapshot: a change before this point shows here, and a later one inside the transaction.
    if changed := _changed(vault, group, planned):
        raise Held(dict.fromkeys(changed, CHANGED))
    now, session = time.time(), planned.session
    bundle = Bundle(
        id=archive.new_name(now, session.title, session.id),
        at=now,
        bot=profile.bot.key,
        database=str(profile.source.database),
        sources=[Original(each.bot.key, each.bot.harness, session_id) for each in group for session_id in each.ids],
        merge=_without_forgotten(vault, group, planned),
    )
    change = held.begin(bundle, drafted.markdown(session.title), last_at)
    merging.apply(profile.source, planned, vault.settings.archive.min_idle_seconds)
    return change


def _carry_out(
    vault: Vault, held: Archive | None, model: Model | None, group: Sequence[Candidate], delete: bool, outcome: Outcome
) -> None:
    """Without the archive, it only drafts."""
    try:
        drafted = draft(vault, model, group)
        if not held:
            outcome.title, outcome.draft = drafted.title, drafted.markdown(drafted.title)
            return
        change = merge(vault, held, group, drafted, delete=delete)
    except Held as refusal:
        outcome.skipped = [Skip(*each) for each in refusal.reasons.items()]
    except (HermariumError, OSError) as error:
        outcome.error = archive.log_failure(vault, "merge" if held else "draft", outcome.sessions, error)
        if isinstance(error, Unreachable):
            raise
    else:
        outcome.title, outcome.merged, outcome.bundle = change.title, change.merged, str(held.bundle_path(change))
        outcome.digest = str(places.digests(vault) / f"{change.id}.md")
        outcome.resume = group[0].profile.resume_command(str(change.merged))


def _outcome(proposal: Proposal) -> Outcome:
    return Outcome(
        sessions=ids_of(proposal.conversations),
        bot=(proposal.conversations[0].target or proposal.conversations[0]).bot.id,
        verdict=proposal.verdict,
        reason=proposal.reason,
        confidence=proposal.confidence,
        skipped=[
            Skip(session, reason, datetime.fromtimestamp(until, UTC) if until else None)
            for session, (reason, until) in proposal.skipped.items()
        ],
        error=proposal.reason if proposal.verdict == "failed" else None,
    )


def _changed(vault: Vault, group: Sequence[Candidate], planned: Merge) -> list[str]:
    """The sessions that are no longer as they were judged, or of which the vault lacks something."""
    if not all(each.in_hermes for each in group):
        sync(vault)  # Only sync can tell what another harness holds.
    judged = {session.row_id: session for each in group for session in each.sessions}
    with vault.read(OWNER) as view:
        stored = {each.row_id: each for each in sessions_with_ids(view, judged)}
        cursors = cursors_of(view, list(judged))
    changed = [
        was.id
        for row_id, was in judged.items()
        if (now := stored.get(row_id)) is None or (now.messages, now.last_at) != (was.messages, was.last_at)
    ]
    own = [session for each in group if each.in_hermes for session in each.sessions]
    read = {session.id: AsRead(session.end_reason, cursors.get(session.id)) for session in own}
    return changed + merging.changed_since(group[0].profile.source, planned.originals, read)


def _without_forgotten(vault: Vault, group: Sequence[Candidate], planned: Merge) -> Merge:
    """Hermes still has what the owner forgot, perhaps in the title or a reply too, so such a session isn't copied."""
    own = {session.row_id: session.id for each in group if each.in_hermes for session in each.sessions}
    with vault.read(OWNER) as view:
        ids = sorted(own[row_id] for row_id in partly_forgotten(view, list(own)))
    if ids and planned.delete:
        raise HermariumError(
            f"You had part of {ids[0]} forgotten, so its bundle can hold no copy of it, and a delete could not be "
            "undone. Merge without --delete-originals, which hides the originals instead."
        )
    return replace(planned, originals=planned.originals.withholding(ids))
