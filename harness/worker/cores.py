"""The cores that this process may use, which a container or `taskset` can limit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def usable_cores() -> int:
    return len(cores())


@contextmanager
def on_one_core(place: float) -> Iterator[None]:
    """Keep this thread on the core at that place among the allowed ones, from 0 to 1, where the system lets us."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = cores()
    os.sched_setaffinity(0, {allowed[int(place % 1 * len(allowed))]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
