"""Pieces of SQL that many queries share."""

from collections.abc import Iterable, Iterator
from datetime import date, tzinfo
from functools import cache
from itertools import islice
from typing import Any

from sqlalchemy import ColumnElement, Integer, literal_column

from hermarium import days


def in_groups[T](values: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    """Both engines limit a statement's parameters."""
    remaining = iter(values)
    while group := list(islice(remaining, size)):
        yield group


def day_number(zone: tzinfo, slot: str = "slot") -> ColumnElement[Any]:
    """The day, for `days.from_number`, on which a quarter-hour slot falls in the zone."""
    return literal_column(_day_number(zone, slot, date.today().year + 1), Integer)


@cache
def _day_number(zone: tzinfo, slot: str, last_year: int) -> str:
    *later, (_, earliest) = days.offsets(zone, last_year)
    branches = "".join(f" WHEN {slot} >= {since // days.SLOT} THEN {offset // days.SLOT}" for since, offset in later)
    shift = f"CASE{branches} ELSE {earliest // days.SLOT} END" if later else earliest // days.SLOT
    return f"(({slot} + {shift}) / {days.DAY // days.SLOT})"
