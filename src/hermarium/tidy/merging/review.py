"""Tidy one proposal at a time, as its page does."""

from msgspec import Struct

from hermarium import llm
from hermarium.errors import HermariumError, NotFound
from hermarium.tidy.grouping import proposals
from hermarium.tidy.grouping.conversations import Profile, local_profiles
from hermarium.tidy.grouping.proposals import Proposal
from hermarium.tidy.merging.compact import Outcome, carry_out
from hermarium.tidy.undo import archive, manifest
from hermarium.tidy.undo.manifest import Change
from hermarium.tidy.undo.restore import Restored, restore
from hermarium.vault import OWNER, Vault

_JUDGED_AT_ONCE = 5


class Review(Struct, kw_only=True):
    mergeable: list[Proposal]
    left: list[Proposal]  # Skipped, failed, or judged to belong apart.
    unjudged: int
    has_model: bool
    changes: list[Change]  # Latest first.
    profiles: dict[str, Profile]  # By their bots' keys.


def review(vault: Vault) -> Review:
    """It asks no model, so looking costs nothing."""
    archive.recover(vault)
    found = list(proposals.proposals(vault, None))
    with vault.read(OWNER) as view:
        profiles = {profile.bot.key: profile for profile in local_profiles(view)}
    return Review(
        mergeable=[each for each in found if each.mergeable],
        left=[each for each in found if not each.mergeable and each.verdict != "unjudged"],
        unjudged=sum(each.verdict == "unjudged" for each in found),
        has_model=llm.has_model(vault.settings),
        changes=manifest.changes(vault)[::-1],
        profiles=profiles,
    )


def judge_some(vault: Vault) -> None:
    """A few clusters, so that the page comes back. One that always fails doesn't use up the turn of the others."""
    waiting = [each.conversations for each in proposals.proposals(vault, None) if each.verdict == "unjudged"]
    judged, failures = 0, []
    with llm.connected(vault.settings) as model:
        for cluster in waiting:
            first, *_ = proposals.judged(vault, model, cluster)
            if first.verdict == "failed":
                failures.append(first.reason)
            else:
                judged += 1
            if _JUDGED_AT_ONCE in (judged, len(failures)):
                break
    if failures:
        raise HermariumError(failures[0])


def apply(vault: Vault, key: str) -> Outcome:
    with archive.opened(vault) as held, llm.connected(vault.settings) as model:
        outcome = carry_out(vault, held, model, _find(vault, key), delete=False)
    if outcome.merged is None:
        raise HermariumError(outcome.error or " ".join(f"{each.session}: {each.reason}." for each in outcome.skipped))
    return outcome


def dismiss(vault: Vault, key: str) -> None:
    with archive.opened(vault):
        proposals.dismiss(vault, _find(vault, key))


def undo(vault: Vault, change_id: str) -> Restored:
    """Only a listed change, so that a page can't name a path."""
    held = archive.Archive(vault)
    for change in held.changes:
        if change.id == change_id:
            return restore(vault, str(held.bundle_path(change)))
    raise NotFound("There is no such change.")


def _find(vault: Vault, key: str) -> Proposal:
    for proposal in proposals.proposals(vault, None):
        if proposal.mergeable and proposal.key == key:
            return proposal
    raise NotFound("That proposal no longer stands: its sessions have changed or are in use. Look at the list again.")
