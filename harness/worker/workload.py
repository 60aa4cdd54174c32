"""The one way in which work is timed: each sample starts from the declared state, and its own result is checked."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from harness.backends.protocol import Launch
from harness.runs.records import BOUND_US, Measurement
from harness.worker.timer import Timer

Clock = Callable[[Sequence[Launch]], float | None]  # seconds, or None for an impossible sample


class Workload(Protocol):
    @property
    def launches(self) -> Sequence[Launch]:
        """What one sample times."""

    def reset(self) -> None:
        """Restore what the launches change, and poison what they write."""

    def verify(self, inputs: bool) -> float:
        """Check what the launches left and, if asked, that their inputs are unchanged. Returns the error."""


@dataclass
class Work:
    """A workload from its parts."""

    launches: Sequence[Launch]
    reset: Callable[[], None]
    verify: Callable[[bool], float]


class Budget(NamedTuple):
    seconds: float
    least: int
    most: int
    warm_up: float = 0  # seconds


class Samples(NamedTuple):
    seconds: list[float]
    rejected: int
    error: float

    def fill(self, row: Measurement) -> Measurement:
        return replace(row, samples=self.seconds, rejected=self.rejected, error=self.error or None)


def by_clock(launches: Sequence[Launch]) -> float:
    """For work that is done when its call returns."""
    started = time.perf_counter()
    for launch in launches:
        launch()
    return time.perf_counter() - started


def sample(workloads: Sequence[Workload], clock: Clock, budget: Budget) -> Samples:
    """Several workloads are copies of one, over arrays of their own.

    They are all restored before any runs, and the first only leads in. So a timed launch finds the caches as a
    launch left them, not as restoring did.
    """
    errors = [0.0]
    timed = workloads[1:] or workloads

    def batch(inputs: bool = False) -> list[float | None]:
        for workload in reversed(workloads):
            workload.reset()
        times = [clock(workload.launches) for workload in workloads]
        errors.extend(workload.verify(inputs) for workload in timed)
        return times[-len(timed) :]

    batch(inputs=True)
    warm = time.perf_counter() + budget.warm_up
    while time.perf_counter() < warm:
        batch()
    deadline = time.perf_counter() + budget.seconds
    taken: list[float | None] = []
    while len(taken) < budget.least or (len(taken) < budget.most and time.perf_counter() < deadline):
        taken += batch()
    for workload in timed:
        workload.verify(True)
    kept = [float(f"{value:.6g}") for value in taken if value is not None and value > 0]
    return Samples(kept, len(taken) - len(kept), max(errors))


def sample_on_device(timer: Timer, workloads: Sequence[Workload], budget: Budget) -> Samples:
    """By the device's timer. Once most of its samples are impossible, the host's clock takes over for good."""
    found = sample(workloads, timer.sample, budget)
    if found.rejected > len(found.seconds):
        more = sample(workloads, timer.sample, Budget(0, 9, 9))
        found = Samples(found.seconds + more.seconds, found.rejected + more.rejected, more.error)
    if found.rejected > len(found.seconds):
        timer.trusted = False
        found = sample(workloads, timer.sample, budget)._replace(rejected=found.rejected)
    return found


def measure_on_device(timer: Timer, row: Measurement, workloads: Sequence[Workload], budget: Budget) -> Measurement:
    row = sample_on_device(timer, workloads, budget).fill(row)
    return replace(row, method=timer.method, bound_us=BOUND_US * len(workloads[0].launches))


def measure_on_host(timer: Timer, row: Measurement, workload: Workload, budget: Budget) -> Measurement:
    """As the caller sees it."""
    with timer.unprofiled():
        return sample([workload], timer.sample_on_host, budget).fill(row)
