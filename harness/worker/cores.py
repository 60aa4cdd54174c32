"""The cores that this process may use, which a container or `taskset` can limit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from harness.runs.records import ROUNDS


def cores() -> list[int]:
    return sorted(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count() or 1))


def usable_cores() -> int:
    return len(cores())


@contextmanager
def on_one_core(number: int) -> Iterator[None]:
    """Keep this thread on the core of that round, where the system allows it.

    Moving costs time. Cores differ in speed and in their distance from the card, so the rounds spread over them.
    """
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = cores()
    os.sched_setaffinity(0, {allowed[(2 * number + 1) * len(allowed) // (2 * ROUNDS) % len(allowed)]})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
