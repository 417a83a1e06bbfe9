"""Records as columns, the form in which many are quickest to convert and to write."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

Columns = dict[str, Sequence[Any]]  # For each column, its value in every record.


def in_columns(names: Sequence[str], rows: Iterable[Sequence[Any]]) -> Columns:
    """A row's values beyond the last name are left out."""
    return dict(zip(names, list(zip(*rows, strict=False)) or repeat(()), strict=False))


def columns_of[T: Struct](kind: type[T], records: Iterable[T]) -> Columns:
    return in_columns(kind.__struct_fields__, map(astuple, records))
