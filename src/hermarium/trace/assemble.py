"""A session's outline: its captured calls, and reconstructed ones wherever none was captured."""

import threading
from bisect import bisect_right
from collections import OrderedDict, defaultdict
from collections.abc import Mapping, Sequence

from hermarium.derive.alignment.matching import without_calls
from hermarium.sync.capture.calls import details_of
from hermarium.trace.outline import Attempt, Node, Outline, Step, Turn, depth_of
from hermarium.trace.reconstruct import turns_of
from hermarium.vault import View
from hermarium.vault.queries import kept, records, traces
from hermarium.vault.queries.sessions import StoredSession

_KEPT_OUTLINES = 4  # Stepping through a session asks for the same one again and again.
_STORED_WITHIN = 5.0
_outlines: OrderedDict[tuple[object, ...], Outline] = OrderedDict()
_lock = threading.Lock()


def outline_of(view: View, session: StoredSession) -> Outline:
    key = view.vault, session.row_id, session.seq
    with _lock:
        outline = _outlines.pop(key, None)
    outline = outline or _assembled(view, session)
    with _lock:
        _outlines[key] = outline
        if len(_outlines) > _KEPT_OUTLINES:
            _outlines.popitem(last=False)
    return outline


def _assembled(view: View, session: StoredSession) -> Outline:
    rows = kept.links_of(view, {session.row_id: session.id})[session.id]
    repeated = traces.repeated_messages(view, session) if session.merged else ()
    turns = turns_of(rows, traces.prompt_versions(view, session), repeated)
    if captured := _captured_steps(view, session):
        placed = _replace_twins(turns, captured)
        turns = _joined(turns, placed)
        _place(turns, captured, placed)
    steps: list[Step] = []
    latest: dict[str, Step] = {}
    for turn_number, turn in enumerate(turns, 1):
        for step in turn.steps:
            steps.append(step)
            step.number, step.turn = len(steps), turn_number
            if step.purpose in ("main", "review"):  # A review begins as a copy of the conversation.
                own = latest.get(step.purpose)
                step.previous = own if own and (step.purpose == "main" or own.turn == step.turn) else latest.get("main")
                latest[step.purpose] = step
    return Outline(turns, steps)


def _captured_steps(view: View, session: StoredSession) -> list[Step]:
    by_call = defaultdict[int, list[Attempt]](list)
    for call in records.calls_of(view, session.row_id, session.id):
        details = details_of(call)
        by_call[details.call].append(Attempt(call, details))
    stubs = traces.part_stubs(view, session) if by_call else {}
    nodes: dict[str | None, Node | None] = {None: None}
    broken: set[str | None] = set()
    steps = []
    for attempts in by_call.values():
        request = attempts[-1].details.request
        tip = _node(request.messages, stubs, nodes, broken)
        lacks = request.messages in broken or any(
            id and id not in stubs for id in (request.rest, request.system, request.tools)
        )
        step = Step(at=attempts[0].call.at, tip=tip, system=request.system, tools=request.tools, attempts=attempts)
        step.fidelity = "exact" if attempts[-1].details.exact and not lacks else "partial"
        step.purpose, step.summaries = attempts[0].call.purpose, request.summaries
        steps.append(step)
    return steps


def _node(
    part: str | None, stubs: Mapping[str, traces.Stub], nodes: dict[str | None, Node | None], broken: set[str | None]
) -> Node | None:
    """Adds to `nodes` the chain that ends in `part`, and to `broken` those parts whose chain lacks its start."""
    new: dict[str, None] = {}
    while part and part not in nodes and part in stubs and part not in new:
        new[part], part = None, stubs[part].parent
    if part not in nodes or part in broken:
        broken.update([part, *new])
    node = nodes.get(part)
    for id in reversed(new):
        node = nodes[id] = Node(node, depth_of(node) + 1, stubs[id].key, part=id)
    return node


def _replace_twins(turns: Sequence[Turn], captured: Sequence[Step]) -> dict[Step, Turn]:
    """Hermes gives no row ids, so a reply is paired with the call before it that said the same, or else just ended."""
    answered = [step for step in captured if step.purpose == "main" and not step.failed]
    starts = [step.at for step in answered]
    stored = {without_calls(step.reply.links[-1].signature) for turn in turns for step in turn.steps if step.reply}
    placed: dict[Step, Turn] = {}
    taken = 0
    for turn in turns:
        for index, step in enumerate(turn.steps):
            before = range(bisect_right(starts, step.at) - 1, taken - 1, -1)
            signature = step.reply and without_calls(step.reply.links[-1].signature)
            found = next((at for at in before if _reply_of(answered[at]) == signature), None)
            if found is None and before and _reply_of(last := answered[before[0]]) not in stored:
                ended_at = last.attempts[-1].call.ended_at
                found = before[0] if step.at - (ended_at or last.at) <= _STORED_WITHIN else None
            if found is not None:
                twin, taken = answered[found], found + 1
                twin.reply, twin.undone = step.reply, step.undone
                turn.steps[index], placed[twin] = twin, turn
    return placed


def _reply_of(step: Step) -> int:
    return step.attempts[-1].details.reply


def _joined(turns: Sequence[Turn], placed: dict[Step, Turn]) -> list[Turn]:
    """Rows make a new turn of Hermes' nudge to a model, such as to go on. Capture knows better."""
    joined: list[Turn] = []
    for turn in turns:
        ends = [*joined[-1].steps[-1:], *turn.steps[:1]] if joined else []
        ids = [step.attempts[0].details.turn for step in ends if step.attempts]
        if len(ids) == 2 and ids[0] == ids[1]:
            joined[-1].steps += turn.steps
            placed.update({step: joined[-1] for step in turn.steps if step in placed})
        else:
            joined.append(turn)
    return joined


def _place(turns: list[Turn], captured: Sequence[Step], placed: Mapping[Step, Turn]) -> None:
    """Calls that left no row: failures, side jobs, and those whose rows are gone or not there yet."""
    by_id = {step.attempts[0].details.turn: turn for step, turn in placed.items()}
    claimed = set(by_id.values())
    for step in captured:
        if step in placed:
            continue
        turn_id = step.attempts[0].details.turn
        if (turn := by_id.get(turn_id)) is None:
            position = next((n for n in range(len(turns), 0, -1) if turns[n - 1].at <= step.at), 0)
            if not position or (step.purpose == "main" and turns[position - 1] in claimed):
                turns.insert(position, Turn(step.at, None))
                position += 1
            turn = by_id[turn_id] = turns[position - 1]
            claimed.update([turn] if step.purpose == "main" else [])
        turn.steps.insert(bisect_right(turn.steps, step.at, key=lambda each: each.at), step)
