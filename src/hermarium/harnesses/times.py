"""Times as harnesses write them."""

from datetime import UTC, datetime

_LATEST = 4_102_444_800  # The year 2100. Larger numbers count milliseconds or less.


def epoch(value: object) -> float | None:
    """Seconds from epoch seconds, milli-, micro- or nanoseconds, or ISO 8601, which is UTC unless it has a zone."""
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            try:
                moment = datetime.fromisoformat(str(value).strip())
            except ValueError:
                return None
            value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    if not isinstance(value, int | float) or not 0 <= value < _LATEST * 1e9:
        return None
    while value >= _LATEST:
        value /= 1000
    return float(value)
