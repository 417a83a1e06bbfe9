"""What tidy would merge and why, and what it must leave."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from hermarium.codec import stable_id
from hermarium.errors import BadRequest, HermariumError
from hermarium.harnesses.hermes.writeback.database import reading
from hermarium.harnesses.hermes.writeback.holds import RECENT, holds, last_active
from hermarium.harnesses.hermes.writeback.merging import check_mergeable
from hermarium.history.bots import bot_row_id
from hermarium.llm import Model, ModelError, Unreachable, has_model
from hermarium.tidy.grouping import dismissals, judge
from hermarium.tidy.grouping.clusters import clusters
from hermarium.tidy.grouping.conversations import Candidate, conversations, ids_of
from hermarium.tidy.grouping.resends import resend_groups
from hermarium.tidy.undo.archive import log_failure
from hermarium.vault import OWNER, Vault, View
from hermarium.vault.queries.sessions import find_session

_RESENT = "The same request was sent again, in the same place, soon after."


class Hold(NamedTuple):
    reason: str
    until: float | None = None  # When a session that was active too recently will have been idle long enough.


class Proposal(Struct):
    conversations: list[Candidate]
    verdict: judge.Verdict | Literal["chosen", "skipped", "refused", "unjudged", "failed"]
    reason: str
    confidence: float | None = None  # Only the model gives one.
    skipped: dict[str, Hold] = {}  # By session.
    error: Exception | None = None

    @property
    def mergeable(self) -> bool:
        return self.verdict in (*judge.MERGEABLE, "chosen")

    @property
    def key(self) -> str:
        return stable_id(*(each.key for each in self.conversations))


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
    dismissed = dismissals.dismissed(vault)
    groups = [group for group in groups if not dismissals.covers(dismissed, group)]
    held, refused = _obstacles(vault, [each for group in groups for each in group])
    for group in groups:
        if error := refused.get(group[0]):
            yield Proposal(group, "refused", str(error), error=error)
            continue
        free, skipped = [each for each in group if each not in held], [each for each in group if each in held]
        if skipped:
            reasons = {each.id: held[each] for each in skipped}
            rest = "The rest of the group was judged without them." if len(free) > 1 else "Too few are left to merge."
            yield Proposal(skipped if len(free) > 1 else group, "skipped", rest, skipped=reasons)
        for proposal in judged(vault, model, free) if len(free) > 1 else ():
            if not dismissals.covers(dismissed, proposal.conversations):
                yield proposal


def judged(vault: Vault, model: Model | None, cluster: list[Candidate]) -> list[Proposal]:
    if not has_model(vault.settings):
        return [Proposal(cluster, "duplicate", _RESENT)]
    try:
        groups = judge.judge(vault, model, cluster) if model else judge.judged_before(vault, cluster)
    except ModelError as error:
        message = log_failure(vault, "judge", ids_of(cluster), error)
        if isinstance(error, Unreachable):
            raise
        return [Proposal(cluster, "failed", message, error=error)]
    if groups is None:  # Plain re-sends need not wait for the model.
        resends = [Proposal(each, "duplicate", _RESENT) for each in resend_groups(cluster, len(cluster))]
        return [Proposal(cluster, "unjudged", "The model has not seen these sessions yet."), *resends]
    return [
        Proposal(
            [cluster[number - 1] for number in sorted(group.sessions)], group.verdict, group.reason, group.confidence
        )
        for group in groups
    ] or [Proposal(cluster, "unrelated", "The model put no two of these sessions together.")]


def chosen(vault: Vault, session_ids: Sequence[str], bot: str | None = None) -> Proposal:
    """The owner's own choice, which needs no judge but has every guard."""
    with vault.read(OWNER) as view:
        candidates = conversations(view, include_merged=True)
        named = {_holding(view, candidates, each, bot) for each in session_ids}
    return checked(vault, [each for each in candidates if each in named])


def checked(vault: Vault, group: list[Candidate]) -> Proposal:
    if len(group) < 2:
        raise BadRequest("A merge takes at least two conversations.")
    if len({each.target for each in group}) > 1:
        raise BadRequest("These sessions belong to different profiles, and a merge stays within one.")
    held, refused = _obstacles(vault, group)
    if error := refused.get(group[0]):
        return Proposal(group, "refused", str(error), error=error)
    if held:
        return Proposal(group, "skipped", "Not all of them are free.", skipped={each.id: held[each] for each in held})
    return Proposal(group, "chosen", "You chose these sessions.")


def _holding(view: View, candidates: Sequence[Candidate], session_id: str, bot: str | None) -> Candidate:
    session = find_session(view, session_id, bot_row_id(view, bot))
    for each in candidates:
        if session in each.sessions:
            return each
    raise BadRequest(
        f"{session.id} can't be merged. Tidy takes only this machine's chats in which a person spoke, and none that "
        "is gone, archived, merged already or under `clustering.protected_path_globs`."
    )


def _obstacles(vault: Vault, members: Sequence[Candidate]) -> tuple[dict[Candidate, Hold], dict[Candidate, Exception]]:
    """Why conversations must be left alone for now, and why no merge can be written for some."""
    min_idle = vault.settings.archive.min_idle_seconds
    busy = [each for each in members if min_idle and each.last_at > time.time() - min_idle]
    held, refused = {each: Hold(RECENT, each.last_at + min_idle) for each in busy}, dict[Candidate, Exception]()
    by_profile = defaultdict[object, list[Candidate]](list)
    for each in members:
        by_profile[each.target].append(each)
    for group in by_profile.values():
        own = [each for each in group if each.in_hermes]
        try:
            check_mergeable(source := group[0].profile.source)
            with reading(source.database) as database:
                reasons, times = holds(database, source, ids_of(own), min_idle), last_active(database, ids_of(own))
        except (HermariumError, OSError) as error:
            refused |= dict.fromkeys(group, error)
            continue
        for each in own:
            for session in filter(reasons.__contains__, each.ids):
                held[each] = Hold(reasons[session], times[session] + min_idle if reasons[session] == RECENT else None)
    return held, refused
