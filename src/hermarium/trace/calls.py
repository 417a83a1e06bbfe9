"""One call in full: what went in, what came out, and the tools that it ran."""

import json
from collections.abc import Sequence
from datetime import datetime

from msgspec import Struct

from hermarium.codec import json_object
from hermarium.history import links
from hermarium.history.sessions import moment
from hermarium.model import Message, ToolCall, Usage
from hermarium.trace.blocks import Block, Item, estimate
from hermarium.trace.breaks import CacheBreak, break_at, model_of, usage_of
from hermarium.trace.outline import Fidelity, Node, Step, back_from, chain, comparable, depth_of, fork_of
from hermarium.trace.replays import holders, rewritten_nodes
from hermarium.trace.session import Trace
from hermarium.usage.prices import priced_call
from hermarium.vault.queries.messages import first_said_in
from hermarium.vault.queries.sessions import StoredSession

HEAVY = 250  # Tokens.
_NEWEST_READ = 40  # Nodes that are read to find where the new ones begin, when no previous call can tell.
_SPAWNS_WITHIN = 60.0


class Try(Struct):
    at: datetime
    seconds: float | None  # None if it never came back.
    error: dict[str, str] | None


class Field(Struct):
    key: str
    text: str
    tokens: int
    heavy: bool


class Subagent(Struct):
    session: str
    title: str | None
    url: str


class ToolRun(Struct, kw_only=True):
    id: str
    name: str
    arguments: list[Field]
    result: Field | None
    failed: bool
    replayed: int  # By how many later calls.
    subagents: list[Subagent]


class ContextEntry(Struct):
    """A place in the context, counted from 1. A reconstructed reply has its tools' results in the same one."""

    number: int
    items: list[Item]


class CallSummary(Struct, kw_only=True):
    number: int
    turn: int
    fidelity: Fidelity
    purpose: str
    at: datetime
    model: str | None
    compacted: bool
    undone: bool
    message: str | None
    text: str
    reasoning: str | None
    finish_reason: str | None
    seconds: float | None
    usage: Usage | None
    attempts: list[Try]
    url: str


class CallDetail(CallSummary, kw_only=True):
    system: list[Block]
    schemas: list[Block]
    replayed: int  # How many entries come before the new ones.
    new: list[ContextEntry]
    cache_break: CacheBreak | None
    tools: list[ToolRun]


def call_url(session: StoredSession, number: int) -> str:
    return f"{links.trace_page(session.bot, session.id)}?call={number}"


def summary_fields(trace: Trace, step: Step, reply: Message | None) -> dict[str, object]:
    usage = usage_of(trace, step)
    tries = [
        Try(moment(call.at), call.ended_at and round(call.ended_at - call.at, 3), each.details.error)
        for each in step.attempts
        for call in [each.call]
    ]
    return {
        **{name: getattr(step, name) for name in ("number", "turn", "fidelity", "purpose", "undone", "message")},
        "at": moment(step.at),
        "model": model_of(trace, step) or trace.session.model,
        "compacted": trace.is_compacted(step),
        "text": reply.text if reply else "",
        "reasoning": reply and reply.reasoning,
        "finish_reason": reply and reply.finish_reason,
        "seconds": tries[-1].seconds if tries else None,
        "usage": usage and priced_call(trace.view, usage, step.at),
        "attempts": tries,
        "url": call_url(trace.session, step.number),
    }


def call_detail(trace: Trace, step: Step) -> CallDetail:
    """It reads the text of the new band, but not of the replayed one."""
    old, new = bands(trace, step)
    trace.contents.load_messages([step.message, step.previous.message if step.previous else None])
    reply = trace.contents.reply(step)
    return CallDetail(
        **summary_fields(trace, step, reply),  # type: ignore[arg-type]
        system=trace.system(step),
        schemas=trace.schemas(step),
        replayed=len(old),
        new=entries(trace, new),
        cache_break=break_at(trace, step),
        tools=tool_runs(trace, step, reply.tool_calls if reply else []),
    )


def entries(trace: Trace, nodes: Sequence[Node]) -> list[ContextEntry]:
    trace.items(nodes)
    return [ContextEntry(node.depth, trace.items([node])) for node in nodes]


def entries_between(trace: Trace, step: Step, first: int, last: int) -> list[ContextEntry]:
    return entries(trace, chain(step.tip)[max(first, 1) - 1 : last])


def bands(trace: Trace, step: Step) -> tuple[list[Node], list[Node]]:
    """The nodes that earlier calls had sent, or that a compaction put in their place, and those that are new."""
    nodes, previous = chain(step.tip), comparable(step)
    if previous and not trace.is_compacted(step):
        old = depth_of(fork_of(previous.tip, step.tip))
        if old < depth_of(previous.tip):  # Rewritten, so what follows the fork may be copies.
            sent = {node.key for node in back_from(previous.tip)}
            old = next((n for n in range(old, len(nodes)) if nodes[n].key not in sent), len(nodes))
    elif step.purpose == "main":
        newest = nodes[-_NEWEST_READ:]
        trace.items(newest)
        replies = [node.depth for node in newest if trace.items([node])[0].role == "assistant"]
        while len(replies) > 1 and replies[-2] == replies[-1] - 1:  # One reply may be several entries.
            replies.pop()
        old = replies[-1] - 1 if replies else len(nodes) - len(newest)
    else:
        old = 0
    return nodes[:old], nodes[old:]


def tool_runs(trace: Trace, step: Step, calls: Sequence[ToolCall]) -> list[ToolRun]:
    if not calls:
        return []
    later = trace.steps[step.number :]
    following = next((each for each in later if each.previous is step), None)
    sent: dict[Node, list[Block]] = {}
    if following and following.attempts:
        new = bands(trace, following)[1]
        trace.items(new)
        sent = {node: [block for item in trace.items([node]) for block in item.blocks] for node in new}
    # Where capture began, or Hermes rewrote the context, a result goes on in nodes with other keys.
    copies = trace.contents.naming(rewritten_nodes(later), (call.id for call in calls))
    runs = []
    for call in calls:
        own = {node: [block for block in blocks if block.call == call.id] for node, blocks in sent.items()}
        results = [block.text for blocks in own.values() for block in blocks if block.kind == "result"]
        result = "\n".join(results) if results else call.result
        keys = {step.message, *(node.key for node, blocks in own.items() if blocks)}
        keys.update(node.key for node in copies.get(call.id, ()))
        run = ToolRun(
            id=call.id,
            name=call.name,
            arguments=fields_of(call.arguments),
            result=None if result is None else _field("", result),
            failed=call.failed,
            replayed=holders(later, keys),
            subagents=[],
        )
        runs.append(run)
    _add_subagents(trace, step, following, runs)
    return runs


def fields_of(arguments: str) -> list[Field]:
    if not (parsed := json_object(arguments)):
        return [] if arguments.strip() in ("", "{}") else [_field("", arguments)]
    return [
        _field(key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2))
        for key, value in parsed.items()
    ]


def _field(key: str, text: str) -> Field:
    return Field(key, text, estimate(text), estimate(text) >= HEAVY)


def _add_subagents(trace: Trace, step: Step, following: Step | None, runs: Sequence[ToolRun]) -> None:
    """A subagent belongs to the tool call that names it or holds its brief, or else to the one that was running."""
    before = step
    while not step.attempts and before.previous and before.turn == step.turn:
        before = before.previous  # An old Hermes stamps all of a turn's rows at its end.
    earliest = before.at - 1 if before.turn < step.turn or step.attempts else 0
    latest = following.at if following else float("inf")
    for child in (child for child in trace.children if child.relation == "subagent"):
        run = next((each for each in runs if each.result and child.id in each.result.text), None)
        if run is None and earliest <= child.started_at <= latest + _SPAWNS_WITHIN:
            brief = _brief_of(trace, child)
            quoted = json.dumps(brief, ensure_ascii=False)[1:-1]
            holding = (each for each in runs for field in each.arguments if brief in field.text or quoted in field.text)
            run = next(holding, None) if brief else None
            if run is None and step.at <= child.started_at <= latest:
                run = next((each for each in runs if _spawns(each.name)), None)
        if run:
            run.subagents.append(Subagent(child.id, child.title, links.trace_page(child.bot, child.id)))


def _spawns(tool: str) -> bool:
    return any(word in tool.lower() for word in ("delegate", "agent", "task"))


def _brief_of(trace: Trace, child: StoredSession) -> str:
    first = first_said_in(trace.view, child)
    return first.text.strip() if first else ""
