"""A row of Hermes' `sessions` table as a record."""

from collections.abc import Mapping, Sequence
from typing import Any

from hermarium.codec import dumps
from hermarium.harnesses.hermes.lineage import Place
from hermarium.harnesses.hermes.merged import is_merged
from hermarium.harnesses.hermes.origins import hints_for
from hermarium.harnesses.hermes.surfaces import channel_of
from hermarium.harnesses.times import epoch
from hermarium.model import Session, Usage

COUNTERS = {
    "calls": "api_call_count",
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_tokens",
    "cache_write": "cache_write_tokens",
    "reasoning": "reasoning_tokens",
}


def session_of(
    session_id: str, record: Mapping[str, Any], by_model: Sequence[Mapping[str, Any]], place: Place, active_at: float
) -> Session:
    """`record` is empty for rows whose session Hermes has lost."""

    def text(name: str) -> str | None:
        return None if record.get(name) is None else str(record[name])

    return Session(
        id=session_id,
        channel=channel_of(record),
        started_at=(epoch(record.get("started_at")) or 0.0) if record else active_at,
        ended_at=epoch(record.get("ended_at")),
        end_reason=text("end_reason"),
        title=text("title"),
        parent=place.parent,
        relation=place.relation,
        chat=place.origin.chat if place.origin else None,
        cwd=text("cwd"),
        model=text("model"),
        archived=bool(record.get("archived")),
        merged=is_merged(session_id),
        hints=hints_for(place.origin, record),
        usage=_usage(record, by_model),
        fields=dumps({name: value for name, value in record.items() if value is not None and name != "system_prompt"}),
    )


def _usage(record: Mapping[str, Any], by_model: Sequence[Mapping[str, Any]]) -> list[Usage]:
    """The table by model began with 0.19, so an older session's counters may hold more than it does."""
    rest, main = _usage_of(record), [_usage_of(row) for row in by_model if not row.get("task")]
    for name in COUNTERS:
        setattr(rest, name, max(getattr(rest, name) - sum(getattr(each, name) for each in main), 0))
    if main and rest.cost:
        remaining = rest.cost - sum(each.cost or 0 for each in main)
        rest.cost = remaining if remaining > 0 else None
    uncounted = rest.input or rest.output or rest.cache_read or rest.cache_write or (rest.cost and not main)
    return [*map(_usage_of, by_model), *([rest] if uncounted else [])]


def _usage_of(record: Mapping[str, Any]) -> Usage:
    def number(name: str) -> float:
        value = record.get(name)
        return value if isinstance(value, int | float) and 0 <= value < 1e15 else 0

    usage = Usage(model=str(record.get("model") or ""), provider=str(record.get("billing_provider") or ""))
    for name, column in COUNTERS.items():
        setattr(usage, name, int(number(column)))
    usage.first_at, usage.last_at = epoch(record.get("first_seen")), epoch(record.get("last_seen"))
    usage.task = str(record["task"]) if record.get("task") else None
    status = record.get("cost_status")
    if number("actual_cost_usd") or status == "included":
        usage.cost, usage.cost_estimated = float(number("actual_cost_usd")), False
    elif number("estimated_cost_usd"):
        usage.cost = number("estimated_cost_usd")
    return usage
