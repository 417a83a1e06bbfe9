"""Template filters that write dates and numbers as the reader's locale does, in the vault's time zone."""

import time
from collections.abc import Callable
from datetime import date, datetime
from functools import lru_cache

from babel import Locale, dates, numbers

from hermarium.web.language import reader, translate

Moment = float | datetime


def local(at: Moment) -> datetime:
    zone = reader.get().zone
    return at.astimezone(zone) if isinstance(at, datetime) else datetime.fromtimestamp(at, zone)


def day(value: Moment | date, form: str = "medium") -> str:
    """`form` is short, medium, long or full, or a CLDR skeleton such as MMMd."""
    on = value if type(value) is date else local(value).date()  # type: ignore[arg-type]
    return _day(on, form, reader.get().locale)


@lru_cache(maxsize=4096)  # A heatmap names the same 365 days each time.
def _day(on: date, form: str, locale: Locale) -> str:
    if form in ("short", "medium", "long", "full"):
        return dates.format_date(on, form, locale)
    return dates.format_skeleton(form, datetime(on.year, on.month, on.day), locale=locale)


def recent_day(at: Moment) -> str:
    """With the year only if it is not this one."""
    return day(at, "MMMd" if local(at).year == local(time.time()).year else "medium")


def month(value: date) -> str:
    name = dates.format_date(value, "LLLL y", reader.get().locale)
    return name[:1].upper() + name[1:]


def clock(at: Moment, form: str = "short") -> str:
    return dates.format_time(local(at).time(), form, locale=reader.get().locale)


def moment(at: Moment) -> str:
    return f"{day(at)}, {clock(at)}"


def ago(at: Moment) -> str:
    seconds = int(local(at).timestamp() - time.time())
    if abs(seconds) < 60:
        return translate("just now")
    return dates.format_timedelta(seconds, threshold=1, add_direction=True, locale=reader.get().locale)


def number(value: float, decimals: int = 0) -> str:
    return numbers.format_decimal(round(value, decimals), locale=reader.get().locale)


def compact(value: float) -> str:
    return numbers.format_compact_decimal(value, fraction_digits=1, locale=reader.get().locale)


def percent(share: float) -> str:
    return numbers.format_percent(share, locale=reader.get().locale)


def money(cost: float | None, estimated: bool = False) -> str:
    """An unknown cost is never shown as zero, nor is a small one rounded to it."""
    if cost is None:
        return translate("unknown")
    shown = max(cost, 0.0001) if cost else 0
    amount = numbers.format_currency(
        round(shown, 4 if shown < 0.01 else 2), "USD", locale=reader.get().locale, decimal_quantization=False
    )
    return f"{amount} ~est" if estimated else amount


def size(count: float) -> str:
    units = ["B", "kB", "MB", "GB", "TB"]
    while count >= 1000 and len(units) > 1:
        count, units = count / 1000, units[1:]
    return f"{number(count, 1)}\xa0{units[0]}"


FILTERS: dict[str, Callable[..., object]] = {
    each.__name__: each
    for each in (local, day, recent_day, month, clock, moment, ago, number, compact, percent, money, size)
}
