"""Why a session cost what it did."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct

from hermarium.model import Usage
from hermarium.trace.blocks import CATEGORIES, Block
from hermarium.trace.breaks import CacheBreak, break_at, usage_of
from hermarium.trace.outline import Node, Step
from hermarium.trace.replays import sendings
from hermarium.trace.session import Trace
from hermarium.usage.ledger import session_usage

_MOST_RESENT = 10
_PREVIEW = 120


class Context(Struct):
    """The estimated tokens of one call's input."""

    call: int
    system: int = 0
    tools: int = 0
    recall: int = 0
    chat: int = 0
    results: int = 0
    unknown: int = 0  # What the provider counted beyond what could be reconstructed.

    @property
    def total(self) -> int:
        return self.system + self.tools + self.recall + self.chat + self.results + self.unknown


class Resent(Struct, kw_only=True):
    kind: str  # arguments or result
    tool: str
    call: int  # The one that ran the tool, or 1 if the session inherited it.
    tokens: int
    times: int
    total: int
    preview: str


class UnusedTool(Struct):
    name: str
    tokens: int
    times: int
    total: int


class Findings(Struct, kw_only=True):
    """Token counts are estimates, except those in `usage`."""

    usage: Usage | None
    context: list[Context]
    resent: list[Resent]
    unused_tools: list[UnusedTool]
    schemas_known: bool
    cache_breaks: list[CacheBreak]


def findings_of(trace: Trace) -> Findings:
    times = sendings(trace.steps)
    nodes = sorted(times, key=lambda node: node.depth)
    trace.items(nodes)
    trace.contents.load_messages(step.message for step in trace.steps)
    trace.contents.load_values(step.attempts[-1].call.response for step in trace.steps if step.attempts)
    blocks = {node: [block for item in trace.items([node]) for block in item.blocks] for node in nodes}
    runs = [(step, call) for step in trace.steps if (reply := trace.contents.reply(step)) for call in reply.tool_calls]
    return Findings(
        usage=session_usage(trace.view, trace.session),
        context=_contexts(trace, blocks),
        resent=_resent(blocks, times, {call.id: step.number for step, call in reversed(runs)}),
        unused_tools=_unused(trace, {call.name for _, call in runs}),
        schemas_known=any(trace.schemas(step) for step in trace.steps),
        cache_breaks=[found for step in trace.steps if (found := break_at(trace, step))],
    )


def _contexts(trace: Trace, blocks: dict[Node, list[Block]]) -> list[Context]:
    """`blocks` has each parent before its children."""
    sums: dict[Node | None, list[int]] = {None: [0] * len(CATEGORIES)}
    for node, own in blocks.items():
        sums[node] = _added(sums[node.parent], own)
    heads: dict[object, list[int]] = {}
    contexts = []
    for step in trace.steps:
        if (step.system, step.tools) not in heads:
            heads[step.system, step.tools] = _added(sums[None], [*trace.system(step), *trace.schemas(step)])
        both = zip(heads[step.system, step.tools], sums[step.tip], strict=True)
        contexts.append(Context(step.number, *(head + rest for head, rest in both)))
    _add_unknown(trace, contexts)
    return contexts


def _add_unknown(trace: Trace, contexts: list[Context]) -> None:
    """Calls without counts of their own share the rest of the session's evenly, since schemas go with each."""
    rest, uncounted = sum(_prompt_tokens(each) for each in trace.usage if not each.task), []
    for step, context in zip(trace.steps, contexts, strict=True):
        usage = usage_of(trace, step)
        if step.purpose == "main":
            rest -= _prompt_tokens(usage) if usage else context.total
        if not step.attempts and usage:
            context.unknown = max(_prompt_tokens(usage) - context.total, 0)
        elif not step.attempts:
            uncounted.append(context)
    for context in uncounted:
        context.unknown = max(rest, 0) // len(uncounted)


def _prompt_tokens(usage: Usage) -> int:
    return usage.input + usage.cache_read + usage.cache_write


def _added(tokens: list[int], blocks: Iterable[Block]) -> list[int]:
    added = list(tokens)
    for block in blocks:
        added[CATEGORIES.index(block.category)] += block.tokens
    return added


def _resent(blocks: dict[Node, list[Block]], times: Counter[Node], ran: dict[str, int]) -> list[Resent]:
    names = {block.call: block.title for own in blocks.values() for block in own if block.kind == "arguments"}
    copies = defaultdict[tuple[str, str], list[tuple[Block, int]]](list)
    for node, own in blocks.items():
        for block in own:
            if block.kind in ("arguments", "result"):
                copies[block.kind, block.call or block.text].append((block, times[node]))
    found = []
    for sent in copies.values():
        block = max((block for block, _ in sent), key=lambda block: block.tokens)  # A compaction shortens copies.
        resent = Resent(
            kind=block.kind,
            tool=names.get(block.call, ""),
            call=ran.get(block.call, 1),
            tokens=block.tokens,
            times=sum(count for _, count in sent),
            total=sum(copy.tokens * count for copy, count in sent),
            preview=" ".join(block.text[: 2 * _PREVIEW].split())[:_PREVIEW],
        )
        found.append(resent)
    return sorted((each for each in found if each.times > 1), key=lambda each: -each.total)[:_MOST_RESENT]


def _unused(trace: Trace, used: set[str]) -> list[UnusedTool]:
    versions: dict[object, Step] = {step.tools: step for step in trace.steps}
    unused: dict[str, UnusedTool] = {}
    for version, times in Counter(step.tools for step in trace.steps).items():
        for schema in trace.schemas(versions[version]):
            if schema.title not in used:
                tool = unused.setdefault(schema.title, UnusedTool(schema.title, schema.tokens, 0, 0))
                tool.times += times
                tool.total += times * schema.tokens
    return sorted(unused.values(), key=lambda tool: -tool.total)
