"""The cores that this process may use, which a container or `taskset` can limit."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import cycle


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def hopping(wanted: bool) -> Iterator[Callable[[], None]]:
    """Gives a function that moves this thread to the next core, where the system allows it.

    Cores differ in speed and in their distance from the card. Which one a process lands on is luck,
    and would show as a difference between runs.
    """
    if not wanted or not hasattr(os, "sched_setaffinity"):
        yield lambda: None
        return
    allowed = os.sched_getaffinity(0)
    cores = cycle(sorted(allowed)[:: -(-len(allowed) // 16)])
    try:
        yield lambda: os.sched_setaffinity(0, {next(cores)})
    finally:
        os.sched_setaffinity(0, allowed)
