"""Tidy one decision at a time, as its page does. Looking asks no model, and applying writes what was shown."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial

from msgspec import Struct

from hermarium.errors import BadRequest, HermariumError, NotFound
from hermarium.harnesses.hermes.writeback.holds import Held
from hermarium.harnesses.hermes.writeback.titles import Rename
from hermarium.llm import Model
from hermarium.tidy import titles
from hermarium.tidy.grouping import dismissals, proposals
from hermarium.tidy.grouping.conversations import Candidate, Profile, conversations, local_profiles
from hermarium.tidy.grouping.proposals import Proposal
from hermarium.tidy.memory import dream, files
from hermarium.tidy.merging import drafts
from hermarium.tidy.merging.compact import merge
from hermarium.tidy.naming import derived_title, has_words, shown_title
from hermarium.tidy.titles import Retitled
from hermarium.tidy.undo import archive, bundles
from hermarium.tidy.undo.manifest import Change
from hermarium.tidy.undo.restore import Restored, restore
from hermarium.tidy.work import Step
from hermarium.vault import OWNER, Vault


class Stale(HermariumError):
    """What the page showed has changed since."""


class Review(Struct, kw_only=True):
    mergeable: list[Proposal]
    unjudged: list[Proposal]
    left: list[Proposal]  # Skipped, refused, or judged to belong apart.
    dismissed: list[tuple[set[str], list[Candidate]]]  # Latest first.


class Merged(Struct):
    change: Change
    resume: str


class PastChange(Struct):
    change: Change
    profile: Profile | None
    renames: list[Rename]


def review(vault: Vault) -> Review:
    archive.recover(vault)
    found, turned_down = list(proposals.proposals(vault, None)), dismissals.dismissed(vault)
    known = _candidates(vault) if turned_down else []
    groups = [(ids, [each for each in known if each.id in ids]) for ids in reversed(turned_down)]
    return Review(
        mergeable=[each for each in found if each.mergeable],
        unjudged=[each for each in found if each.verdict == "unjudged"],
        left=[each for each in found if not each.mergeable and each.verdict != "unjudged"],
        dismissed=[(ids, group) for ids, group in groups if len(group) > 1],
    )


def past_changes(vault: Vault) -> list[PastChange]:
    """Latest first."""
    with vault.read(OWNER) as view:
        profiles = {profile.bot.key: profile for profile in local_profiles(view)}
    held, found = archive.Archive(vault), []
    for change in reversed(held.changes):
        found.append(past := PastChange(change, profiles.get(change.bot), []))
        if not (change.merged or change.revived):
            with suppress(OSError, HermariumError):  # Its bundle may be purged, and the change is still listed.
                past.renames = bundles.load(held.bundle_path(change)).renames
    return found


def group_of(vault: Vault, keys: Collection[str]) -> list[Candidate]:
    group = [each for each in _candidates(vault) if each.key in keys]
    if len(group) < len(set(keys)):
        raise Stale("These sessions have changed since the page showed them.")
    return group


def name_of(group: Sequence[Candidate]) -> str:
    return " + ".join(dict.fromkeys(map(shown_title, group)))


def judging(vault: Vault) -> list[Step]:
    def judge(cluster: list[Candidate], model: Model) -> None:
        if error := proposals.judged(vault, model, cluster)[0].error:
            raise error

    waiting = review(vault).unjudged
    return [Step(each.key, name_of(each.conversations), partial(judge, each.conversations)) for each in waiting]


def digest_key(group: Sequence[Candidate]) -> str:
    return " ".join(["digest", *(each.key for each in group)])


def digesting(vault: Vault, group: list[Candidate]) -> list[Step]:
    _check(vault, group)
    step = Step(digest_key(group), name_of(group), lambda model: drafts.draft(vault, model, group))
    return [] if drafts.digested_before(vault, group) else [step]


def apply(vault: Vault, group: list[Candidate], digest: tuple[str, str] | None = None) -> Merged:
    """With a digest's title and text, or else as a joined transcript."""
    if digest and not all(map(has_words, digest)):
        raise BadRequest("A digest needs a title and a text.")
    with archive.opened(vault) as held:
        _check(vault, group)
        drafted = drafts.as_digest(*digest, len(group)) if digest else drafts.draft(vault, None, group)
        change = merge(vault, held, group, drafted)
    return Merged(change, group[0].profile.resume_command(str(change.merged)))


def suggested_titles(vault: Vault) -> list[tuple[Candidate, Retitled]]:
    """Latest first: the model's title if it has given one, or else the start of the request."""
    untitled = titles.untitled(vault)
    planned = titles.retitle(
        vault, None, untitled, lambda each: titles.asked_before(vault, each) or derived_title(each)
    )
    by_session = {(each.bot, each.session): each for each in planned}
    return [(each, plan) for each in reversed(untitled) if (plan := by_session.get((each.bot.id, each.ids[-1])))]


def titling(vault: Vault) -> list[Step]:
    waiting = [each for each, plan in suggested_titles(vault) if plan.new and not titles.asked_before(vault, each)]
    return [
        Step(f"title {each.key}", shown_title(each), partial(titles.ask, vault, conversation=each)) for each in waiting
    ]


def dreaming(vault: Vault, bot: str) -> list[Step]:
    return [
        Step(f"memory {bot} {number}", memory.name_of(number), partial(memory.read, number=number))
        for memory in dream.memories(vault, bot)
        for number in memory.next_to_read()
    ]


def write_memory(vault: Vault, bot: str, key: str) -> str:
    """Returns the index's path."""
    with archive.opened(vault):
        [memory] = dream.memories(vault, bot)
        if (found := memory.dream()).key != key:
            raise Stale("The findings have changed since the page showed them.")
        files.write(vault, memory.profile, found.entries)
    return found.index


def undo(vault: Vault, change_id: str) -> Restored:
    """Only a listed change, so that a page can't name a path."""
    held = archive.Archive(vault)
    for change in held.changes:
        if change.id == change_id:
            return restore(vault, str(held.bundle_path(change)))
    raise NotFound("There is no such change.")


def _candidates(vault: Vault) -> list[Candidate]:
    with vault.read(OWNER) as view:
        return conversations(view)


def _check(vault: Vault, group: list[Candidate]) -> None:
    proposal = proposals.checked(vault, group)
    if proposal.error:
        raise proposal.error
    if proposal.skipped:
        raise Held({session: hold.reason for session, hold in proposal.skipped.items()})
