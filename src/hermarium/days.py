"""Days in the owner's time zone. The vault stores UTC, so a new zone needs no new import."""

from datetime import date, datetime, time, timedelta, tzinfo
from functools import cache

SLOT = 900  # Every zone's midnight falls on a quarter of an hour.
DAY = 86_400
_EPOCH = date(1970, 1, 1)
_FIRST_YEAR = 2020  # Before any harness existed.


def day_of(at: float, zone: tzinfo) -> date:
    return datetime.fromtimestamp(at, zone).date()


def start_of(day: date, zone: tzinfo) -> float:
    return datetime.combine(day, time(), zone).timestamp()


def end_of(day: date, zone: tzinfo) -> float:
    return start_of(day + timedelta(days=day < date.max), zone)


def from_number(number: int) -> date:
    return _EPOCH + timedelta(days=number)


@cache
def offsets(zone: tzinfo, last_year: int) -> list[tuple[int, int]]:
    """Each (since, seconds ahead of UTC) that the zone has had, newest first."""

    def offset(at: int) -> int:
        return int((datetime.fromtimestamp(at, zone).utcoffset() or timedelta()).total_seconds())

    first, last = ((date(year, 1, 1) - _EPOCH).days * DAY for year in (_FIRST_YEAR, last_year + 1))
    changes = [(0, offset(first))]
    for before in range(first, last, 7 * DAY):
        after = before + 7 * DAY
        if offset(after) != changes[-1][1]:
            while after - before > SLOT:
                middle = (before + after) // 2 // SLOT * SLOT
                before, after = (middle, after) if offset(middle) == changes[-1][1] else (before, middle)
            changes.append((after, offset(after)))
    return changes[::-1]
