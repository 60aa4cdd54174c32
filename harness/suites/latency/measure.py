"""How long a launch takes to start and to come back. docs/latency.md explains each figure."""

import itertools
import os
import secrets
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import fmean
from typing import TypeVar

import numpy as np
from msgspec.structs import replace

from harness.backends.protocol import Launch
from harness.errors import Unsupported, WrongResult
from harness.runs.records import ROUNDS, Measurement
from harness.suites.kernels.builtin import built_in
from harness.suites.latency import gpuclock
from harness.worker.arrays import DeviceArray
from harness.worker.cores import on_one_core
from harness.worker.problem import Problem
from harness.worker.rig import Rig
from harness.worker.timer import on_host

INTERVALS = {
    "queued_to_submit": (0, 1),
    "submit_to_start": (1, 2),
    "queued_to_start": (0, 2),
    "start_to_end": (2, 3),
}
IDLE, FRESH = "after idle", "fresh buffers"
IDLE_SECONDS = 0.002
FRESH_SIZE = 2**18
BURST = 100
BURSTS = 5  # in each series
SERIES = 16
WARM_UP = 10  # samples that begin each series and are not kept

T = TypeVar("T")
Method = Callable[[Rig, list[Measurement], str, int], list[Measurement]]


def _filled(row: Measurement, nanoseconds: Iterable[int | None]) -> Measurement:
    taken = list(nanoseconds)
    kept = [ns / 1e9 for ns in taken if ns is not None and ns > 0]
    if len(kept) * 2 < len(taken) or not kept:
        reason = f"{len(taken) - len(kept)} of {len(taken)} samples were zero, negative or out of order"
        return replace(row, status="skipped", reason=reason, rejected=len(taken) - len(kept))
    return replace(row, samples=kept, rejected=len(taken) - len(kept))


@contextmanager
def _tiny_kernel(rig: Rig, source: str, count: int, **defines: int) -> Iterator[tuple[Launch, list[int]]]:
    """A launch to make `count` times. Afterwards the list holds the GPU's time of each first instruction."""
    kernel = rig.build(source, "stamp", defines | ({"NVIDIA": 1} if "ptx" in rig.side.features else {}))
    log = DeviceArray(rig, "log", np.uint64, count + 1)
    launch = rig.device.bind(kernel, (1,), (1,), [log.buffer, np.uint32(count)])
    log.fill(np.zeros(count + 1, np.uint64))
    stamps: list[int] = []
    yield launch, stamps
    launches, *stamps[:] = log.read().tolist()
    if launches != count:
        raise WrongResult(f"{launches} of {count} launches ran")


@contextmanager
def _scenario(
    rig: Rig, source: str, variant: str, count: int
) -> Iterator[tuple[Launch, Callable[[], object], list[int]]]:
    """The launch, what to do before each one, and the stamps as from `_tiny_kernel`."""
    if variant != FRESH:
        with _tiny_kernel(rig, source, count) as (launch, stamps):
            yield launch, partial(time.sleep, IDLE_SECONDS) if variant == IDLE else lambda: None, stamps
        return
    problem = Problem(rig, built_in("vector_add"), FRESH_SIZE)
    limit = rig.builtin("vector_add", "vector_add", VEC=4, GRAIN=1).max_group_size
    config = {"WG": 64 if limit >= 64 else 16, "VEC": 4, "GRAIN": 1}
    [adding] = problem.bind(problem.benchmark.calls(rig.side.backend, FRESH_SIZE, config))
    [launch] = adding.launches
    inputs = [(adding.arrays[name].buffer, np.resize(problem.values.given(name), FRESH_SIZE)) for name in "ab"]
    adding.reset()

    def write() -> None:
        for buffer, array in inputs:
            rig.device.write(buffer, array)

    yield launch, write, []
    adding.verify(True)


def _series(row: Measurement, count: int) -> list[int]:
    """The length of each. Slow launches are too few to share out."""
    series = 1 if row.variant else min(SERIES, count)
    return [len(range(number, count, series)) for number in range(series)]


def _with_warm_up(row: Measurement, count: int) -> int:
    return count + WARM_UP * len(_series(row, count))


def in_series(row: Measurement, count: int, take: Callable[[int], list[T]], warm_up: int = WARM_UP) -> list[T]:
    """`count` samples, taken in short series that each stay on one core.

    Moving slows the next launches. And a core's speed depends on its distance from the card and on what its sibling
    thread is doing, so one core is too small a sample.
    """
    lengths, taken = _series(row, count), list[T]()
    for number, length in enumerate(lengths):
        with on_one_core((number + row.round / ROUNDS) / len(lengths)):
            taken += take(warm_up + length)[warm_up:]
    return taken


def yardstick(rig: Rig, rows: list[Measurement], source: str, count: int) -> list[Measurement]:
    """A fixed loop of Python and system calls, which no driver has a part in."""

    def loop() -> int:
        started = time.perf_counter_ns()
        for number in range(20):
            os.getppid(), str(number).encode(), sum(range(20))
        return time.perf_counter_ns() - started

    return [_filled(rows[0], in_series(rows[0], 20 * SERIES, lambda n: [loop() for _ in range(n)]))]


def _trips(rig: Rig, row: Measurement, source: str, count: int) -> list[tuple[int, int, int]]:
    """For each launch: the host's time of the call, how long it took to come back, and the GPU's time of its start."""
    finish, now, numbers = rig.device.finish, time.perf_counter_ns, itertools.count()
    with _scenario(rig, source, row.variant, _with_warm_up(row, count)) as (launch, prepare, stamps):

        def timed() -> tuple[int, int, int]:
            prepare()
            called = now()
            launch()
            finish()
            return called, now() - called, next(numbers)

        kept = in_series(row, count, lambda n: [timed() for _ in range(n)])
    return [(called, trip, stamps[number] if stamps else 0) for called, trip, number in kept]


def round_trips(rig: Rig, rows: list[Measurement], source: str, count: int) -> list[Measurement]:
    """Host call to completion."""
    with rig.timer.unprofiled():
        return [_filled(rows[0], (trip for _, trip, _ in _trips(rig, rows[0], source, count)))]


def starts(rig: Rig, rows: list[Measurement], source: str, count: int) -> list[Measurement]:
    """Host call to the kernel's first instruction. It has launches of its own, so a failed tie costs only this row."""
    try:
        with rig.timer.unprofiled():
            before, trips, after = gpuclock.tie(rig), _trips(rig, rows[0], source, count), gpuclock.tie(rig)
    except Unsupported as reason:  # as a row, so that the next round tries again
        return [replace(rows[0], status="skipped", reason=str(reason))]
    delays = ((gpuclock.to_host(stamp, before, after) - called, trip) for called, trip, stamp in trips)
    possible = (delay if delay <= trip else None for delay, trip in delays)
    return [replace(_filled(rows[0], possible), bound_us=max(before.error, after.error) / 1e3)]


def driver_stamps(rig: Rig, rows: list[Measurement], source: str, count: int) -> list[Measurement]:
    if not rig.timer.trusted:
        raise Unsupported("the driver's timer is absent or disagrees with the host's clock")
    with _scenario(rig, source, rows[0].variant, _with_warm_up(rows[0], count)) as (launch, prepare, _):
        stamps = in_series(rows[0], count, partial(rig.device.stamps, launch, prepare))
    ordered = [s if 0 < s[0] <= s[1] <= s[2] <= s[3] else None for s in stamps]
    spans = ((row, *INTERVALS[row.metric]) for row in rows)
    return [_filled(row, [s and s[end] - s[begin] for s in ordered]) for row, begin, end in spans]


def launch_interval(rig: Rig, rows: list[Measurement], source: str, count: int) -> list[Measurement]:
    """The time for each of a burst of launches that nothing waits between.

    A burst is fast or slow as a whole, with its core, so a sample is the mean of one burst from each series.
    """
    with rig.timer.unprofiled(), _tiny_kernel(rig, source, SERIES * (1 + BURSTS) * BURST) as (launch, _):
        bursts = in_series(
            rows[0], SERIES * BURSTS, lambda n: [on_host(rig.device, *[launch] * BURST) for _ in range(n)], warm_up=1
        )
    return [replace(rows[0], samples=[fmean(bursts[first::BURSTS]) for first in range(BURSTS)], work=BURST)]


def first_launch(rig: Rig, rows: list[Measurement], source: str, count: int) -> list[Measurement]:
    """Of a kernel that no cache has seen. Some drivers finish compiling only now."""
    gate = rig.timer.gate(0)
    with rig.timer.unprofiled(), _tiny_kernel(rig, source, 1, UNSEEN=secrets.randbits(30)) as (launch, _):
        samples = in_series(rows[0], 1, lambda n: [on_host(rig.device, one) for one in [gate] * (n - 1) + [launch]])
    return [replace(rows[0], samples=samples)]
