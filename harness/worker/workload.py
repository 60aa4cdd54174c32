"""Taking samples of a piece of work. Each starts from the declared state, and its output is checked."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from harness.backends.direct import thinnest
from harness.backends.protocol import Launch
from harness.model.metrics import BOUND_US
from harness.model.records import Measurement
from harness.worker.timer import Timer

Clock = Callable[[Sequence[Launch]], float | None]  # seconds, or None for an impossible sample


class Workload(Protocol):
    """Something that can be timed, restored and checked."""

    @property
    def launches(self) -> Sequence[Launch]:
        """What one sample times."""

    def reset(self) -> None:
        """Restore what the launches change, and poison what they write."""

    def verify(self, inputs: bool) -> float:
        """Check the outputs and return their error. With `inputs`, also check that the inputs are unchanged."""


@dataclass
class Work:
    """A workload that is made of plain functions."""

    launches: Sequence[Launch]
    reset: Callable[[], None]
    verify: Callable[[bool], float]


class Budget(NamedTuple):
    """How long to sample: for `seconds` after the warm-up, but at `least` and at `most` so many samples."""

    seconds: float
    least: int
    most: int
    warm_up: float = 0  # seconds
    agreement: float = 0  # the `least` samples are enough if they are all within this share of the fastest

    def is_met_by(self, taken: Sequence[float | None]) -> bool:
        """Return whether these samples agree so well that more would not move their median."""
        times = [seconds for seconds in taken if seconds]
        return bool(times) and len(times) == len(taken) and max(times) < min(times) * (1 + self.agreement)

    def is_spent(self, count: int, out_of_time: bool) -> bool:
        """Return whether this many samples are enough."""
        return count >= (self.least if out_of_time else self.most)


class Samples(NamedTuple):
    """The times that were taken of one workload."""

    seconds: list[float]
    rejected: int  # impossible samples, which are not among `seconds`
    error: float  # the largest error of any output

    @property
    def mostly_impossible(self) -> bool:
        return self.rejected > len(self.seconds)

    def fill(self, row: Measurement) -> Measurement:
        """Return the row with these samples in it."""
        return replace(row, samples=self.seconds, rejected=self.rejected, error=self.error or None)


def _six_digits(seconds: float) -> float:
    """Round a time to the digits that are worth storing."""
    return float(f"{seconds:.6g}")


def by_clock(launches: Sequence[Launch]) -> float:
    """Return the seconds that the calls take by the host's clock, for work that is done when its call returns."""
    started = time.perf_counter()
    for launch in launches:
        launch()
    return time.perf_counter() - started


def sample(workloads: Sequence[Workload], clock: Clock, budget: Budget) -> Samples:
    """Time a workload until the budget is spent, and check the output of every launch that is timed.

    Several workloads are copies of one, over arrays of their own. They are all restored before any runs, and the first
    only leads in. So a timed launch finds the caches as a launch left them, not as restoring did.
    """
    has_lead_in = len(workloads) > 1
    timed = workloads[1:] if has_lead_in else workloads
    taken: list[float | None] = []
    errors: list[float] = []

    # Without a lead-in the first launch is cold, so one pass is dropped even if the budget asks for no warm-up.
    warming_up = budget.warm_up > 0 or not has_lead_in
    warm_up_ends = time.perf_counter() + budget.warm_up
    deadline = warm_up_ends + budget.seconds
    done = False
    while not done:
        for workload in reversed(workloads):
            workload.reset()
        if warming_up and has_lead_in and time.perf_counter() >= warm_up_ends:  # restoring took as long, as on a CPU
            warming_up = False
        times = [clock(workload.launches) for workload in workloads]
        now = time.perf_counter()
        if not warming_up:
            taken += times[1:] if has_lead_in else times
        elif now >= warm_up_ends:
            warming_up = False
            deadline = now + budget.seconds
        done = budget.is_spent(len(taken), out_of_time=not warming_up and (now >= deadline or budget.is_met_by(taken)))
        check_inputs = done or not errors  # after the first pass and the last
        for workload in timed:
            errors.append(workload.verify(check_inputs))

    kept = [_six_digits(seconds) for seconds in taken if seconds is not None and seconds > 0]
    return Samples(kept, len(taken) - len(kept), max(errors))


def sample_warm(workload: Workload, budget: Budget, finish: Launch | None = None) -> Samples:
    """Time a workload by the host's clock in a loop that does nothing else, as a program would call it.

    Restoring and checking between the calls would leave the host's caches cold. So the result is checked after the
    loop, and after one more call on poisoned outputs, which shows that a late call still does the work.
    """
    wait = [finish] if finish else []
    workload.reset()
    warm_up_ends = time.perf_counter() + budget.warm_up
    by_clock([*workload.launches, *wait])  # a kernel has no direct call before its first launch
    calls = [*map(thinnest, workload.launches), *wait]
    while time.perf_counter() < warm_up_ends:
        by_clock(calls)

    seconds: list[float] = []
    deadline = time.perf_counter() + budget.seconds
    while not budget.is_spent(len(seconds), out_of_time=time.perf_counter() >= deadline):
        seconds.append(by_clock(calls))
    error = workload.verify(False)

    workload.reset()
    by_clock(calls)
    error = max(error, workload.verify(True))
    return Samples([_six_digits(value) for value in seconds], 0, error)


def sample_on_device(timer: Timer, workloads: Sequence[Workload], budget: Budget, queueing: float = 0) -> Samples:
    """Take samples by the device's timer. If most of them are impossible, the host's clock takes over for good."""
    clock = partial(timer.sample, queueing=queueing)
    samples = sample(workloads, clock, budget)
    if samples.mostly_impossible:  # among a few samples that may be chance, so take more before judging the timer
        more = sample(workloads, clock, Budget(seconds=0, least=9, most=9))
        samples = Samples(samples.seconds + more.seconds, samples.rejected + more.rejected, more.error)
    if samples.mostly_impossible:
        timer.trusted = False
        samples = sample(workloads, clock, budget)._replace(rejected=samples.rejected)
    return samples


def measure_on_device(
    timer: Timer, row: Measurement, workloads: Sequence[Workload], budget: Budget, queueing: float = 0
) -> Measurement:
    """Return the row with samples by the device's timer, and the method that was really used."""
    row = sample_on_device(timer, workloads, budget, queueing).fill(row)
    return replace(row, method=timer.method, bound_us=BOUND_US * len(workloads[0].launches))


def measure_on_host(timer: Timer, row: Measurement, workload: Workload, budget: Budget) -> Measurement:
    """Return the row with samples by the host's clock, from the first call until the device has finished."""
    with timer.unprofiled():
        return sample([workload], timer.sample_on_host, budget).fill(row)
