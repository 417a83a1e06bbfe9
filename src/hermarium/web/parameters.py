"""Kinds of parameter that several routes take."""

from datetime import date
from typing import Annotated

from pydantic import BeforeValidator, Field

# Bounded, so that stepping a year either way in any zone stays a date.
Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(3000, 1, 1))]
OptionalDay = Annotated[Day | None, BeforeValidator(lambda value: value or None)]  # A form sends "" for none.
PageNumber = Annotated[int, Field(ge=1, le=100_000)]
