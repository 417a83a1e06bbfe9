"""A whole session's trace, and the list of sessions, in the shape that the command and the JSON routes give."""

from datetime import datetime

from msgspec import Struct
from msgspec.structs import asdict

from hermarium.history import links
from hermarium.history.sessions import ShownToolCall, moment, shown
from hermarium.model import Message, Usage
from hermarium.trace.calls import CallSummary, summary_fields
from hermarium.trace.findings import Findings, findings_of
from hermarium.trace.outline import Turn
from hermarium.trace.session import Trace
from hermarium.vault import View
from hermarium.vault.queries import traces
from hermarium.vault.queries.sessions import StoredSession, recent_sessions

LISTED = 150
UNKNOWN_WHEN_RECONSTRUCTED = (
    "Reconstructed calls are rebuilt from stored rows. They may lack tool schemas, parameters, additions to the "
    "system prompt and repairs made before sending; retries, side jobs, durations and token counts are mostly unknown."
)


class Meta(Struct, kw_only=True):
    id: str
    bot: str
    title: str | None
    source: str
    model: str | None
    started_at: datetime
    last_at: datetime
    ended_at: datetime | None
    message_count: int
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    url: str


class ReportedCall(CallSummary, kw_only=True):
    tools: list[ShownToolCall]


class ToolStep(ShownToolCall):
    call: int  # The number of the model call that asked for it.


class ReportedTurn(Struct, kw_only=True):
    number: int
    at: datetime
    user: str | None  # What started it.
    recall: str | None
    calls: list[ReportedCall]
    steps: list[ToolStep]  # Each tool call with its result, in the order in which they ran.


class Report(Struct, kw_only=True):
    meta: Meta
    system_prompt: str | None
    turn_count: int
    turns: list[ReportedTurn]
    findings: Findings
    caveat: str | None


def listed_sessions(view: View, bot_id: int | None = None) -> list[Meta]:
    sessions = recent_sessions(view, bot_id=bot_id, limit=LISTED)
    totals = traces.token_totals(view, sessions)
    return [_meta(session, totals.get(session.row_id)) for session in sessions]


def report_of(trace: Trace) -> Report:
    findings = findings_of(trace)
    trace.contents.load_messages(turn.message for turn in trace.turns)
    return Report(
        meta=_meta(trace.session, findings.usage),
        system_prompt=_system_prompt(trace),
        turn_count=len(trace.turns),
        turns=[_turn(trace, number, turn) for number, turn in enumerate(trace.turns, 1)],
        findings=findings,
        caveat=UNKNOWN_WHEN_RECONSTRUCTED if any(not step.attempts for step in trace.steps) else None,
    )


def reported_call(trace: Trace, number: int) -> ReportedCall:
    step = trace.step(number)
    reply = trace.contents.reply(step)
    tools = shown(reply, []).tool_calls if reply else []
    return ReportedCall(**summary_fields(trace, step, reply), tools=tools)  # type: ignore[arg-type]


def opening_of(trace: Trace, turn: Turn) -> Message | None:
    trace.contents.load_messages([turn.message])
    return trace.contents.messages.get(turn.message or "")


def _turn(trace: Trace, number: int, turn: Turn) -> ReportedTurn:
    said = opening_of(trace, turn)
    calls = [reported_call(trace, step.number) for step in turn.steps]
    return ReportedTurn(
        number=number,
        at=moment(turn.at),
        user=said.text if said else None,
        recall=said.recall if said else None,
        calls=calls,
        steps=[ToolStep(**asdict(tool), call=call.number) for call in calls for tool in call.tools],
    )


def _system_prompt(trace: Trace) -> str | None:
    """The latest call's, or the stored one if no call was made."""
    if step := next((step for step in reversed(trace.steps) if step.purpose == "main"), None):
        return "".join(block.text for block in trace.system(step)) or None
    stored = [text for kind, _, text in traces.prompt_versions(trace.view, trace.session) if kind == "system"]
    return trace.contents.system(stored[-1]) if stored else None


def _meta(session: StoredSession, usage: Usage | None) -> Meta:
    return Meta(
        id=session.id,
        bot=session.bot,
        title=session.title,
        source=session.channel,
        model=session.model,
        started_at=moment(session.started_at),
        last_at=moment(session.last_at),
        ended_at=moment(session.ended_at) if session.ended_at else None,
        message_count=session.messages + session.merged_messages,
        input_tokens=usage.input if usage else None,
        output_tokens=usage.output if usage else None,
        cache_read_tokens=usage.cache_read if usage else None,
        cache_write_tokens=usage.cache_write if usage else None,
        url=links.trace_page(session.bot, session.id),
    )
