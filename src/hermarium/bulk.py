"""Tunes the interpreter for work on millions of records."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def bulk_work() -> Iterator[None]:
    """Such work makes no cycles, so looking for them only costs time. And it must not keep other threads waiting."""
    thresholds, interval = gc.get_threshold(), sys.getswitchinterval()
    gc.set_threshold(200_000, *thresholds[1:])
    sys.setswitchinterval(0.00005)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
        sys.setswitchinterval(interval)
