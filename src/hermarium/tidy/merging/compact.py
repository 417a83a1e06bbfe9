"""Carries out proposals: drafts the merged session, saves the bundle, and changes Hermes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, nullcontext

from msgspec import Struct

from hermarium import llm
from hermarium.errors import HermariumError
from hermarium.harnesses.hermes import merged
from hermarium.harnesses.hermes.store import Store
from hermarium.harnesses.hermes.writeback import merging, snapshot
from hermarium.harnesses.hermes.writeback.database import reading
from hermarium.harnesses.hermes.writeback.holds import Held
from hermarium.harnesses.hermes.writeback.merging import CHANGED, Merge, NewSession
from hermarium.harnesses.hermes.writeback.snapshot import Snapshot
from hermarium.harnesses.hermes.writeback.titles import Titles
from hermarium.llm import Model, Unreachable
from hermarium.sync import sync
from hermarium.tidy import places
from hermarium.tidy.grouping.conversations import Candidate, ids_of
from hermarium.tidy.grouping.proposals import Proposal, proposals
from hermarium.tidy.merging.drafts import draft
from hermarium.tidy.undo import archive
from hermarium.tidy.undo.archive import Archive
from hermarium.tidy.undo.bundles import Bundle, Original
from hermarium.vault import OWNER, Vault
from hermarium.vault.queries.openings import cursors_of
from hermarium.vault.queries.sessions import sessions_with_ids


class Skip(Struct):
    session: str
    reason: str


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
    *,
    apply: bool = False,
    preview: bool = False,
    include_merged: bool = False,
    delete: bool = False,
) -> Iterator[Outcome]:
    """A group that fails says so in its outcome, and the others go on."""
    archive.recover(vault)
    with archive.opened(vault) if apply else nullcontext() as held, llm.connected(vault.settings) as model:
        for proposal in proposals(vault, model, bot, include_merged=include_merged):
            if proposal.mergeable and (apply or preview):
                yield carry_out(vault, held, model, proposal, delete=delete)
            else:
                yield _outcome(proposal)


def carry_out(vault: Vault, held: Archive | None, model: Model | None, proposal: Proposal, *, delete: bool) -> Outcome:
    """Without the archive, it only drafts."""
    outcome = _outcome(proposal)
    try:
        if held:
            _merge(vault, held, model, proposal.conversations, delete, outcome)
        else:
            drafted = draft(vault, model, proposal.conversations)
            outcome.title, outcome.draft = drafted.title, drafted.markdown(drafted.title)
    except Held as refusal:
        outcome.skipped = [Skip(*each) for each in refusal.reasons.items()]
    except (HermariumError, OSError) as error:
        outcome.error = archive.log_failure(vault, "merge" if held else "draft", outcome.sessions, error)
        if isinstance(error, Unreachable):
            raise
    return outcome


def _outcome(proposal: Proposal) -> Outcome:
    return Outcome(
        sessions=ids_of(proposal.conversations),
        bot=(proposal.conversations[0].target or proposal.conversations[0]).bot.id,
        verdict=proposal.verdict,
        reason=proposal.reason,
        confidence=proposal.confidence,
        skipped=[Skip(*each) for each in proposal.skipped.items()],
        error=proposal.reason if proposal.verdict == "failed" else None,
    )


def _merge(
    vault: Vault, held: Archive, model: Model | None, group: Sequence[Candidate], delete: bool, outcome: Outcome
) -> None:
    profile = group[0].profile
    source = profile.source
    merging.check_mergeable(source)
    drafted = draft(vault, model, group)
    with reading(source.database) as database:
        originals = snapshot.take(database, ids_of([each for each in group if each.in_hermes]))
        title = Titles(database).claim(drafted.title)
        if delete:
            merging.check_deletable(database, originals)
    # After the snapshot: a change before this point shows here, and a later one inside the transaction.
    if changed := _changed(vault, group, originals):
        raise Held(dict.fromkeys(changed, CHANGED))
    now = time.time()
    cwd = next((each.cwd for each in reversed(group) if each.cwd), None)
    session = NewSession(id=merged.new_id(now), at=now, title=title, cwd=cwd, turns=drafted.turns)
    merge = Merge(session=session, originals=originals, delete=delete)
    bundle = Bundle(
        id=archive.new_name(now, title, session.id),
        at=now,
        bot=profile.bot.key,
        database=str(source.database),
        sources=[Original(each.bot.key, each.bot.harness, session_id) for each in group for session_id in each.ids],
        merge=merge,
    )
    change = held.begin(bundle, drafted.markdown(title), max(each.last_at for each in group))
    merging.apply(source, merge, vault.settings.archive.min_idle_seconds)
    outcome.title, outcome.merged, outcome.bundle = title, session.id, str(held.bundle_path(change))
    outcome.digest = str(places.digests(vault) / f"{change.id}.md")
    outcome.resume = profile.resume_command(session.id)


def _changed(vault: Vault, group: Sequence[Candidate], originals: Snapshot) -> list[str]:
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
    records = {record["id"]: record for record in originals.sessions}
    with closing(Store(group[0].profile.source.database)) as store:
        for was in (session for each in group if each.in_hermes for session in each.sessions):
            record = records.get(was.id)
            same_row = record and not record["archived"] and record.get("end_reason") == was.end_reason
            if not same_row or str(store.counts(was.id)) != cursors.get(was.id):
                changed.append(was.id)
    return changed
