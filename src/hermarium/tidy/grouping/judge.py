"""Has the model say which conversations of a cluster belong together."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, defstruct
from msgspec.structs import replace

from hermarium.llm import SMALLEST_PART, Model, Overflow
from hermarium.redact import mask
from hermarium.tidy import answers
from hermarium.tidy.grouping.conversations import Candidate, excerpt_length, ids_of
from hermarium.tidy.transcripts import shortened, transcript_of
from hermarium.vault import OWNER, Vault

Verdict = Literal["duplicate", "continuation", "related_not_mergeable", "unrelated"]
MERGEABLE = ("duplicate", "continuation")
_RESULT_LENGTH = 80  # What a tool was asked tells sessions apart better than what it answered.

# It gives no example of a reply, since a small model would copy it, verdict and all.
_TASK = """You are shown excerpts of numbered sessions between a person and an assistant. Sort them into groups
of two or more, and leave out any that fits none. Give each group one verdict:
- duplicate: the same request about the same thing, made again.
- continuation: one piece of work, carried on in a later session.
- related_not_mergeable: the same subject, template or error, but another goal, customer, folder, date or cause.
- unrelated: nothing of substance in common. A shared greeting or preamble counts for nothing.
The same question, asked again after the facts may have changed, is no duplicate.
Duplicates and continuations will be merged, so in doubt keep sessions apart. A session is in at most one group.
Reply with JSON alone: an object whose "groups" is a list. Each group has "sessions" (their numbers), "reason" (one
sentence), "verdict" and "confidence" (from 0 to 1)."""


class Group(Struct):
    sessions: list[int]  # Numbered from 1.
    reason: Annotated[str, Meta(min_length=1, max_length=600)]
    verdict: Verdict
    confidence: Annotated[float, Meta(ge=0, le=1)]


class Ruling(Struct):
    groups: list[Group]


def judge(vault: Vault, model: Model, cluster: Sequence[Candidate]) -> list[Group]:
    question = _question(cluster)
    return _heeded(
        vault, answers.remembered(vault, question, ids_of(cluster), Ruling, lambda: _ask(vault, model, cluster))
    )


def judged_before(vault: Vault, cluster: Sequence[Candidate]) -> list[Group] | None:
    ruling = answers.recall(vault, _question(cluster), Ruling)
    return None if ruling is None else _heeded(vault, ruling)


def _question(cluster: Sequence[Candidate]) -> object:
    return _TASK, [(each.ids, each.last_at, each.cwd, each.lines) for each in cluster]


def _heeded(vault: Vault, ruling: Ruling) -> list[Group]:
    least = vault.settings.llm.min_confidence

    def heeded(group: Group) -> Group:
        if group.verdict not in MERGEABLE or group.confidence >= least:
            return group
        doubt = f"Judged a {group.verdict} with confidence {group.confidence:g}, below {least:g}."
        return replace(group, verdict="related_not_mergeable", reason=f"{doubt} {group.reason}")

    return [heeded(group) for group in ruling.groups if len(group.sessions) > 1]


def _tightest_shape(count: int) -> type:
    """For servers that enforce a schema: it leaves a small model no room to invent sessions."""
    numbers = Annotated[list[Annotated[int, Meta(ge=1, le=count)]], Meta(min_length=2, max_length=count)]
    group: Any = defstruct("Group", [("sessions", numbers)], bases=(Group,))
    return defstruct("Ruling", [("groups", Annotated[list[group], Meta(max_length=count // 2)])])


def _ask(vault: Vault, model: Model, cluster: Sequence[Candidate]) -> Ruling:
    def check(ruling: Ruling) -> None:
        named = [number for group in ruling.groups for number in group.sessions]
        if len(set(named)) < len(named) or not all(1 <= number <= len(cluster) for number in named):
            raise ValueError(f"it must name sessions from 1 to {len(cluster)}, each at most once")

    with vault.read(OWNER) as view:
        said = [mask(transcript_of(view, each).abridged(_RESULT_LENGTH)) for each in cluster]
    share = model.settings.context_chars // len(cluster)
    while True:
        excerpts = [
            f"{_heading(number, each)}\n{shortened(text, min(share, excerpt_length(vault, each)))}"
            for number, (each, text) in enumerate(zip(cluster, said, strict=True), 1)
        ]
        try:
            return model.ask(_TASK, "\n\n".join(excerpts), Ruling, check, _tightest_shape(len(cluster)))
        except Overflow:
            if (share := min(share, max(map(len, excerpts))) // 2) < SMALLEST_PART // 2:
                raise


def _heading(number: int, conversation: Candidate) -> str:
    first = conversation.sessions[0]
    facts = [f"{datetime.fromtimestamp(first.started_at, UTC):%Y-%m-%d %H:%M}", first.channel, first.cwd, first.title]
    return f"## Session {number} ({', '.join(filter(None, facts))})"
