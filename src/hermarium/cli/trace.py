"""Commands that trace model calls, and that set up their capture."""

from collections.abc import Callable

import click

from hermarium.cli.console import Console, bot_option, with_console
from hermarium.errors import BadRequest, HermariumError
from hermarium.history.links import base_url
from hermarium.model import Problem, Usage
from hermarium.trace import capture as capturing
from hermarium.trace.blocks import CATEGORIES
from hermarium.trace.breaks import CacheBreak
from hermarium.trace.calls import CallDetail, CallSummary, call_detail
from hermarium.trace.capture import CaptureStatus
from hermarium.trace.findings import Findings
from hermarium.trace.report import UNKNOWN_WHEN_RECONSTRUCTED, Report, report_of
from hermarium.trace.session import Trace
from hermarium.vault import OWNER, Scope, Vault
from hermarium.vault.queries.bots import StoredBot

_CAUSES = {
    "model": "the model changed",
    "tools": "the tool schemas changed",
    "system": "the system prompt changed",
    "compaction": "a compaction rewrote the context",
    "messages": "an earlier message changed",
    "unchanged": "nothing changed, yet the provider read less from its cache",
}


@click.command()
@click.argument("session_id", metavar="ID")
@click.option("--call", "number", type=click.IntRange(1), help="One call, counted from 1 through the session.")
@click.option("--request", is_flag=True, help="Print that call's request body, as JSON.")
@click.option("--attempt", type=click.IntRange(1), help="With --request: an earlier attempt, not the last.")
@bot_option
@with_console
def trace(
    console: Console, session_id: str, number: int | None, request: bool, attempt: int | None, bot: str | None
) -> None:
    """Show a session's model calls, and why it cost what it did.

    Example: hermarium trace 20260622_090000 --call 3 --request
    """
    console.as_json |= request
    if (request and number is None) or (attempt and not request):
        raise BadRequest("--request needs --call N, and --attempt needs --request.")
    with console.read() as view:
        opened = Trace(view, session_id, bot)
        if number is None:
            console.answer(report_of(opened), lambda report: _print_report(console, report))
        elif request:
            step = opened.step(number)
            if step.fidelity != "exact":
                console.note(f"This request is {step.fidelity}: it is not all that the model received.")
            console.answer(opened.contents.request(step, attempt), print)
        else:
            console.answer(call_detail(opened, opened.step(number)), lambda call: _print_call(console, call))


def _print_report(console: Console, report: Report) -> None:
    meta, calls = report.meta, [call for turn in report.turns for call in turn.calls]
    console.say(meta.title or meta.id, bold=True)
    console.say(f"{meta.id} of {meta.bot}. Turns: {report.turn_count:,}. Calls: {len(calls):,}.")
    console.say(f"{_counts(report.findings.usage)}\n{base_url(console.vault.settings)}{meta.url}\n")
    columns = [*CATEGORIES, *["unknown"] * any(context.unknown for context in report.findings.context)]
    rows = [
        (
            *(call.number, call.turn, call.fidelity, *(getattr(context, name) for name in columns)),
            *((call.usage.input, call.usage.cache_read, call.usage.output) if call.usage else [None] * 3),
            ", ".join([*_marks(call), *(tool.name for tool in call.tools)]),
        )
        for call, context in zip(calls, report.findings.context, strict=True)
    ]
    estimates = [f"~{name.title()}" for name in columns]
    console.table(["Call", "Turn", "Fidelity", *estimates, "Input", "Cached", "Output", "What"], rows)
    console.say("Columns with ~ are tokens ~est; the others are the provider's.", dim=True)
    _print_findings(console, report.findings)
    if report.caveat:
        console.say(f"\n{report.caveat}", dim=True)


def _print_findings(console: Console, findings: Findings) -> None:
    if findings.resent:
        console.say("\nRe-sent most (tokens ~est)", bold=True)
        rows = [(r.call, r.tool, r.kind, r.tokens, r.times, r.total, r.preview[:50]) for r in findings.resent]
        console.table(["Call", "Tool", "Part", "Tokens", "Sent", "Total", "Starts with"], rows)
    if findings.unused_tools:
        console.say("\nTools never used (tokens ~est)", bold=True)
        unused = [(tool.name, tool.tokens, tool.times, tool.total) for tool in findings.unused_tools]
        console.table(["Tool", "Tokens", "Sent", "Total"], unused)
    console.say("\nCache breaks" if findings.cache_breaks else "\nNo cache break was found.", bold=True)
    for found in findings.cache_breaks:
        _print_break(console, found)


def _print_break(console: Console, found: CacheBreak) -> None:
    place = f" ({found.place})" if found.place else ""
    counted = found.cache_read is not None and found.cache_read_before is not None
    counts = f" Cache read: {found.cache_read_before:,} before, {found.cache_read:,} now." if counted else ""
    console.say(f"Call {found.call}, {found.idle_seconds:,.0f} s later: {_CAUSES[found.cause]}{place}.{counts}")
    for line in found.diff:
        console.say(f"  {line}", fg={"-": "red", "+": "green"}.get(line[0]))


def _print_call(console: Console, call: CallDetail) -> None:
    console.say(", ".join([f"Call {call.number} of turn {call.turn}", call.fidelity, *_marks(call)]), bold=True)
    if call.cache_break:
        _print_break(console, call.cache_break)
    console.say("\nINPUT", bold=True)
    system, schemas = (sum(block.tokens for block in blocks) for blocks in (call.system, call.schemas))
    console.say(
        f"System prompt: {system:,} tokens ~est. Tool schemas: {schemas:,}. Replayed entries: {call.replayed:,}."
    )
    for item in (item for entry in call.new for item in entry.items):
        for block in item.blocks:
            console.say(f"{item.role} {block.kind} {block.title}", fg="cyan")
            console.say(block.text)
    console.say("\nOUTPUT", bold=True)
    for number, attempt in enumerate(call.attempts, 1):
        if attempt.error:
            console.say(f"Attempt {number} failed: {' '.join(attempt.error.values())}", fg="red")
    if call.reasoning:
        console.say(call.reasoning, dim=True)
    console.say(call.text)
    took = "" if call.seconds is None else f" Took {call.seconds:g} s."
    console.say(f"Finish reason: {call.finish_reason or 'unknown'}.{took} {_counts(call.usage)}", dim=True)
    for tool in call.tools:
        console.say(
            f"\nTOOL {tool.name}{' (failed)' * tool.failed}, replayed by {tool.replayed:,} later calls", bold=True
        )
        for field in [*tool.arguments, *([tool.result] if tool.result else [])]:
            console.say(f"{field.key or 'result'} ({field.tokens:,} tokens ~est): {field.text}")
        for subagent in tool.subagents:
            console.say(f"Subagent: hermarium trace {subagent.session}")
    if call.fidelity == "reconstructed":
        console.say(f"\n{UNKNOWN_WHEN_RECONSTRUCTED}", dim=True)


def _marks(call: CallSummary) -> list[str]:
    flags = {
        call.purpose: call.purpose != "main",
        "after a compaction": call.compacted,
        "undone": call.undone,
        f"{len(call.attempts)} attempts": len(call.attempts) > 1,
        "failed": any(attempt.error for attempt in call.attempts[-1:]),
    }
    return [mark for mark, holds in flags.items() if holds]


def _counts(usage: Usage | None) -> str:
    if usage is None:
        return "Tokens and cost: unknown."
    cost = "unknown" if usage.cost is None else f"${max(usage.cost, 1e-4 * bool(usage.cost)):,.4f}"
    return (
        f"Tokens: {usage.input:,} input, {usage.cache_read:,} cache read, {usage.cache_write:,} cache write, "
        f"{usage.output:,} output. Cost: {cost}{' ~est' * (usage.cost is not None and usage.cost_estimated)}."
    )


@click.group()
def capture() -> None:
    """Manage the plugin that records exact calls, and a gateway's messages and files.

    Example: hermarium capture install
    """


@capture.command()
@bot_option
@with_console
def install(console: Console, bot: str | None) -> None:
    """Install or update the plugin, in every Hermes profile or in one.

    Example: hermarium capture install --bot piccolo
    """
    if _change(console, bot, capturing.install, "Installed in"):
        (console.note if console.as_json else console.say)(capturing.RESTART)


@capture.command()
@bot_option
@with_console
def uninstall(console: Console, bot: str | None) -> None:
    """Remove the plugin. What it captured stays in the vault.

    Example: hermarium capture uninstall
    """
    _change(console, bot, capturing.uninstall, "Removed from")


@capture.command()
@bot_option
@with_console
def status(console: Console, bot: str | None) -> None:
    """Say whether each profile captures, and when it last did.

    Example: hermarium capture status
    """

    def render(statuses: list[CaptureStatus]) -> None:
        for each in statuses:
            console.say(f"{each.bot}: {each.summary}", bold=True)
            console.say(f"  Last captured: {console.local(each.last_captured) if each.last_captured else 'never'}")
            if each.trouble_at and each.state == "on":
                console.say(f"  Last missed something at {console.local(each.trouble_at)}: {each.trouble}")
            if each.installed:
                console.say(f"  Spool: {each.spool_bytes / 1e6:,.1f} of {each.spool_cap / 1e6:,g} MB, in {each.spool}")
            if each.loses_files:
                console.say("  Hermes deletes its chats' files after a day; they are kept only if Hermarium syncs.")

    console.catch_up()
    statuses = capturing.capture_statuses(console.vault, OWNER, bot)
    console.answer(statuses, render)
    console.failed |= any(each.state in ("stopped", "unreadable") for each in statuses)


def _change(
    console: Console, only: str | None, change: Callable[[Vault, Scope, StoredBot], CaptureStatus], done: str
) -> list[CaptureStatus]:
    console.catch_up()
    statuses = []
    for bot in capturing.capturable_bots(console.vault, OWNER, only):
        try:
            statuses.append(change(console.vault, OWNER, bot))
        except (HermariumError, OSError) as error:
            console.fail(Problem(bot.id, str(error)))
    console.answer(statuses, lambda _: console.say("\n".join(f"{done} {s.bot} ({s.home})." for s in statuses)))
    return statuses
