"""Finds the time that a question names, such as "in June" or "a 3 de maio de 2026"."""

import re
from datetime import datetime, tzinfo
from typing import NamedTuple

from hermarium.search.languages import MONTHS
from hermarium.vault.index.words import fold, words_of

_DAY = r"(?:([0-3]?\d)(?:st|nd|rd|th)? )"
_DATE = re.compile(rf" {_DAY}?(?:of |de )?({'|'.join(MONTHS)}) {_DAY}?(?:of |de )?(?:((?:19|20)\d\d) )?")
_ALSO_A_WORD = ("may", "march", "marco")
_DAYS_BEFORE, _DAYS_AFTER = 1, 7  # People tell of a day in the days after it.


class NamedDate(NamedTuple):
    year: int | None
    month: int
    day: int | None

    def covers(self, at: float, zone: tzinfo) -> bool:
        moment = datetime.fromtimestamp(at, zone)
        months = moment.month - self.month + (12 * (moment.year - self.year) if self.year else 0)
        if self.day:
            return -_DAYS_BEFORE <= months * 30 + moment.day - self.day <= _DAYS_AFTER
        return months == 0 or (months == 1 and moment.day <= _DAYS_AFTER)


def named_date(query: str) -> NamedDate | None:
    spaced = f" {' '.join(words_of(fold(query)))} "
    for found in _DATE.finditer(spaced):
        before, month, after, year = found.groups()
        day = before or after
        if day or year or month not in _ALSO_A_WORD or spaced[: found.start()].endswith((" in", " em")):
            return NamedDate(int(year) if year else None, MONTHS[month], int(day) if day else None)
    return None
