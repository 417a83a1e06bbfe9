"""Speeds up work on millions of records."""

import gc
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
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


@contextmanager
def read_ahead[T](items: Iterator[T]) -> Iterator[Iterator[T]]:
    """The same items, of which a second thread makes the next while this one is used. None of them may be None."""

    def made() -> Iterator[T]:
        upcoming = reader.submit(next, items, None)
        while (item := upcoming.result()) is not None:
            upcoming = reader.submit(next, items, None)
            yield item

    with ThreadPoolExecutor(1, "read-ahead") as reader:
        yield made()
