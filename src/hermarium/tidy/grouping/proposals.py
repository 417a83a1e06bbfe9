"""What tidy would merge and why, what it must skip, and what the owner has turned down."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from hermarium import disk
from hermarium.codec import dumps, stable_id
from hermarium.errors import HermariumError
from hermarium.harnesses.hermes.writeback.database import reading
from hermarium.harnesses.hermes.writeback.holds import RECENT, holds
from hermarium.llm import Model, ModelError, Unreachable, has_model
from hermarium.tidy import places
from hermarium.tidy.grouping import judge
from hermarium.tidy.grouping.clusters import clusters
from hermarium.tidy.grouping.conversations import Candidate, Profile, conversations, ids_of
from hermarium.tidy.grouping.resends import resend_groups
from hermarium.tidy.undo.archive import log_failure
from hermarium.vault import OWNER, Vault

_RESENT = "The same request was sent again, in the same place, soon after."


class Proposal(Struct):
    conversations: list[Candidate]
    verdict: judge.Verdict | Literal["skipped", "unjudged", "failed"]
    reason: str
    confidence: float | None = None
    skipped: dict[str, str] = {}  # The reason, by session.

    @property
    def mergeable(self) -> bool:
        return self.verdict in judge.MERGEABLE

    @property
    def key(self) -> str:
        """Changes when anything is said in one of its sessions."""
        return stable_id(*((each.bot.key, each.ids, each.last_at) for each in self.conversations))


def proposals(
    vault: Vault, model: Model | None, bot: str | None = None, *, include_merged: bool = False
) -> Iterator[Proposal]:
    """Latest first. If a model is configured but not given, clusters that it has yet to see come as `unjudged`."""
    with vault.read(OWNER) as view:
        candidates = conversations(view, bot, include_merged=include_merged)
    settings = vault.settings.clustering
    if has_model(vault.settings):
        groups = clusters(candidates, settings)
    else:
        groups = resend_groups(candidates, settings.max_cluster_size)[::-1]
    held, unreadable = _held(vault, [each for group in groups for each in group])
    refused = _dismissed(vault)
    for group in groups:
        if error := group[0].target and unreadable.get(group[0].target):
            yield Proposal(group, "failed", error)
            continue
        free, skipped = [each for each in group if each not in held], [each for each in group if each in held]
        if skipped:
            reasons = {each.id: held[each] for each in skipped}
            rest = "The rest of the group was judged without them." if len(free) > 1 else "Too few are left to merge."
            yield Proposal(skipped if len(free) > 1 else group, "skipped", rest, skipped=reasons)
        for proposal in judged(vault, model, free) if len(free) > 1 else ():
            ids = {each.id for each in proposal.conversations}
            if not (proposal.mergeable and any(ids <= each or each <= ids for each in refused)):
                yield proposal


def dismiss(vault: Vault, proposal: Proposal) -> None:
    """These sessions won't be proposed together again."""
    groups = [*_dismissed(vault), {each.id for each in proposal.conversations}]
    disk.write_durably(places.dismissed(vault), dumps(list(map(sorted, groups))).encode())


def _dismissed(vault: Vault) -> list[set[str]]:
    path = places.dismissed(vault)
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=list[set[str]]) if path.exists() else []
    except ValueError as error:
        raise HermariumError(f"{path} is damaged: {error}. Delete it to see dismissed proposals again.") from None


def judged(vault: Vault, model: Model | None, cluster: list[Candidate]) -> list[Proposal]:
    if not has_model(vault.settings):
        return [Proposal(cluster, "duplicate", _RESENT)]
    try:
        groups = judge.judge(vault, model, cluster) if model else judge.judged_before(vault, cluster)
    except ModelError as error:
        message = log_failure(vault, "judge", ids_of(cluster), error)
        if isinstance(error, Unreachable):
            raise
        return [Proposal(cluster, "failed", message)]
    if groups is None:
        return [Proposal(cluster, "unjudged", "The model has not seen these sessions yet.")]
    return [
        Proposal(
            [cluster[number - 1] for number in sorted(group.sessions)], group.verdict, group.reason, group.confidence
        )
        for group in groups
    ] or [Proposal(cluster, "unrelated", "The model put no two of these sessions together.")]


def _held(vault: Vault, members: Sequence[Candidate]) -> tuple[dict[Candidate, str], dict[Profile, str]]:
    """Why conversations must be left alone, and why that can't be told for some profiles."""
    min_idle = vault.settings.archive.min_idle_seconds
    held = {each: RECENT for each in members if min_idle and each.last_at > time.time() - min_idle}
    by_profile, unreadable = defaultdict[Profile, list[Candidate]](list), {}
    for each in members:
        if each.in_hermes:
            by_profile[each.profile].append(each)
    for profile, own in by_profile.items():
        try:
            with reading(profile.source.database) as database:
                reasons = holds(database, profile.source, ids_of(own), min_idle)
        except (HermariumError, OSError) as error:
            unreadable[profile] = str(error)
        else:
            held |= {each: reasons[session] for each in own for session in each.ids if session in reasons}
    return held, unreadable
