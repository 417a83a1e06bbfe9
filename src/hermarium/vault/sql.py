"""Pieces of SQL that many queries share."""

from collections.abc import Iterable, Iterator
from datetime import date, tzinfo
from functools import cache
from itertools import islice
from typing import Any

from sqlalchemy import JSON, ColumnElement, Integer, bindparam, literal_column
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement

from hermarium import days


def in_groups[T](values: Iterable[T], size: int = 2000) -> Iterator[list[T]]:
    """Both engines limit a statement's parameters."""
    remaining = iter(values)
    while group := list(islice(remaining, size)):
        yield group


def without_index(column: ColumnElement[int]) -> ColumnElement[int]:
    """The same number, which no planner looks up in an index.

    An index that begins with a bot, say, would otherwise be preferred to one that leads straight to the few rows.
    """
    return column + literal_column("0")


class Among(FunctionElement[Any]):
    """Whether a column is among the numbers that a parameter lists.

    Unlike `in_`, it is the same SQL however many they are, so it is compiled once and has no limit.
    """

    inherit_cache = True

    def __init__(self, column: ColumnElement[int], parameter: str) -> None:
        super().__init__(column, bindparam(parameter, type_=JSON))


@compiles(Among)
def _among(element: Among, compiler: SQLCompiler, **options: Any) -> str:
    """For SQLite. The other backend has its own spelling."""
    column, numbers = (compiler.process(each, **options) for each in element.clauses)
    return f"{column} IN (SELECT value FROM json_each({numbers}))"


def day_number(zone: tzinfo, slot: str = "slot") -> ColumnElement[Any]:
    """The day, for `days.from_number`, on which a quarter-hour slot falls in the zone."""
    return literal_column(_day_number(zone, slot, date.today().year + 1), Integer)


@cache
def _day_number(zone: tzinfo, slot: str, last_year: int) -> str:
    *later, (_, earliest) = days.offsets(zone, last_year)
    branches = "".join(f" WHEN {slot} >= {since // days.SLOT} THEN {offset // days.SLOT}" for since, offset in later)
    shift = f"CASE{branches} ELSE {earliest // days.SLOT} END" if later else earliest // days.SLOT
    return f"(({slot} + {shift}) / {days.DAY // days.SLOT})"
