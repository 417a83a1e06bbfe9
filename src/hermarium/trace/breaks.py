"""Finds what broke the prompt cache: the first thing in a request that differs from the previous one."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Literal

from msgspec import Struct
lazy from rapidfuzz.distance import Prefix

from hermarium.model import Usage
from hermarium.trace.blocks import Block, Item, item_of
from hermarium.trace.contents import Wire
from hermarium.trace.outline import Step, chain, comparable, depth_of, fork_of
from hermarium.trace.session import Trace

# unchanged: the provider read far less from its cache although the request only grew.
Cause = Literal["model", "tools", "system", "compaction", "messages", "unchanged"]

_DIFF_LINES, _DIFF_WIDTH, _LEAD = 4, 160, 40
_LEAST_CACHED = 1024


class CacheBreak(Struct, kw_only=True):
    call: int
    cause: Cause
    place: str = ""  # A tool, a section of the system prompt, or a message's role.
    diff: list[str] = []  # Each line starts with a space, - or +.
    idle_seconds: float = 0
    cache_read: int | None = None
    cache_read_before: int | None = None


def break_at(trace: Trace, step: Step) -> CacheBreak | None:
    if (previous := comparable(step)) is None:
        return None
    before, now = usage_of(trace, previous), usage_of(trace, step)
    found = next(_differences(trace, previous, step), None)
    if (
        found is None
        and before
        and now
        and before.cache_read >= _LEAST_CACHED
        and now.cache_read < before.cache_read / 2
    ):
        found = CacheBreak(call=step.number, cause="unchanged")
    if found:
        found.idle_seconds = round(step.at - previous.at, 1)
        found.cache_read = now.cache_read if now else None
        found.cache_read_before = before.cache_read if before else None
    return found


def usage_of(trace: Trace, step: Step) -> Usage | None:
    """The provider's counts: captured, or stored with the reply by a harness that does so."""
    if step.usage or not step.message:
        return step.usage
    trace.contents.load_messages([step.message])
    reply = trace.contents.messages.get(step.message)
    return reply.usage if reply else None


def model_of(trace: Trace, step: Step) -> str | None:
    if step.attempts:
        return step.attempts[-1].details.model
    usage = usage_of(trace, step)
    return (usage and usage.model) or trace.model_at(step.at)


def _differences(trace: Trace, previous: Step, step: Step) -> Iterator[CacheBreak]:
    """In the order in which providers build the prefix that they cache."""
    old_model, model = model_of(trace, previous), model_of(trace, step)
    if old_model and model and old_model != model:
        yield CacheBreak(call=step.number, cause="model", diff=small_diff(old_model, model))
    compacted = trace.is_compacted(step)
    if previous.tools != step.tools:
        yield from _first_block(step, "tools", trace.schemas(previous), trace.schemas(step))
    if previous.system != step.system:
        cause: Cause = "compaction" if compacted else "system"
        yield from _first_block(step, cause, trace.system(previous), trace.system(step))
    fork = fork_of(previous.tip, step.tip)
    if depth_of(fork) < depth_of(previous.tip):
        # Copies differ from their originals as nodes, so the texts decide.
        old, new = (trace.contents.sent(chain(each.tip, fork)) for each in (previous, step))
        for was, now in zip_longest(old, new[: len(old)], fillvalue=Wire()):
            if diff := _message_diff(was, now, exact=bool(step.attempts) and not _was_all_cached(previous, step)):
                cause = "compaction" if compacted else "messages"
                yield CacheBreak(call=step.number, cause=cause, place=item_of(was).role, diff=diff)


def _message_diff(was: Wire, now: Wire, *, exact: bool) -> list[str]:
    """With `exact`, a field that no reader would miss counts too, such as the `name` of a tool's result."""
    shown, shown_now = (_whole(item_of(each)) if each else "" for each in (was, now))
    if shown != shown_now:
        return small_diff(shown, shown_now)
    if was == now or not exact:
        return []
    return small_diff(*(json.dumps(each, ensure_ascii=False, indent=1, sort_keys=True) for each in (was, now)))


def _was_all_cached(previous: Step, step: Step) -> bool:
    """Some providers leave such fields out of the prompt, and their counts show it."""
    before, now = previous.usage, step.usage
    return bool(before and now and now.cache_read >= before.input + before.cache_read + before.cache_write > 0)


def _first_block(step: Step, cause: Cause, old: Sequence[Block], new: Sequence[Block]) -> Iterator[CacheBreak]:
    pairs = list(zip_longest(old, new, fillvalue=Block("other", "")))
    # A section that comes or goes also changes the blank lines at the end of the one before it.
    for was, now in sorted(pairs, key=lambda pair: pair[0].text.rstrip() == pair[1].text.rstrip()):
        if was != now:
            added = now.title and all(block.title != now.title for block in old)
            place = now.title if added or not was.text else was.title
            yield CacheBreak(call=step.number, cause=cause, place=place, diff=small_diff(was.text, now.text))


def _whole(item: Item) -> str:
    return "\n".join(
        f"{block.title} {block.text}" if block.kind == "arguments" else block.text for block in item.blocks
    )


def small_diff(old: str, new: str) -> list[str]:
    """The first lines that differ, after one that doesn't. Long lines are cut around the difference."""
    was, now = old.splitlines(), new.splitlines()
    same = next((n for n, (one, other) in enumerate(zip(was, now, strict=False)) if one != other), None)
    same = min(len(was), len(now)) if same is None else same
    context, was, now = was[:same][-1:], was[same:], now[same:]
    # They are in step again at the first line that both have.
    later = {line: n for n, line in reversed(list(enumerate(now))) if line.strip()}
    removed, added = next(((n, later[line]) for n, line in enumerate(was) if line in later), (len(was), len(now)))
    start = max(Prefix.similarity(was[0], now[0]) - _LEAD, 0) if removed and added else 0
    return [
        sign + _cut(line, 0 if number or sign == " " else start)
        for sign, lines in ((" ", context), ("-", was[:removed]), ("+", now[:added]))
        for number, line in enumerate(lines[:_DIFF_LINES])
    ]


def _cut(line: str, start: int) -> str:
    return "…" * bool(start) + line[start : start + _DIFF_WIDTH] + "…" * (len(line) > start + _DIFF_WIDTH)
