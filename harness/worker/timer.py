"""Timing one launch. On both APIs it waits behind a gate kernel, so that no launch overhead is counted."""

import time
from collections.abc import Callable
from statistics import median

import numpy as np

from harness.backends.protocol import Device, Kernel, Launch
from harness.errors import WrongResult
from harness.runs.records import DEVICE_TIMER, HOST_CLOCK

GATE_SECONDS = 200e-6
CHECK_SECONDS = 0.01
LONGEST_CHECK_SECONDS = 0.1
# How far apart two APIs may time the same launch: each puts its stamps a little elsewhere.
BOUND_US = 0.25


def on_host(device: Device, launch: Launch) -> float:
    started = time.perf_counter()
    launch()
    device.finish()
    return time.perf_counter() - started


def collect(sample: Callable[[], float | None], seconds: float, least: int, most: int) -> tuple[list[float], int]:
    """Sample for about `seconds`. Returns the possible samples, and the count of the impossible ones."""
    deadline = time.perf_counter() + seconds
    taken: list[float | None] = []
    while len(taken) < least or (len(taken) < most and time.perf_counter() < deadline):
        taken.append(sample())
    kept = [float(f"{value:.6g}") for value in taken if value is not None and value > 0]
    return kept, len(taken) - len(kept)


class Timer:
    def __init__(self, device: Device, gate: Kernel) -> None:
        self.device, self.kernel, self.out = device, gate, device.allocate(4)
        device.profile(True)
        self._self_test()
        steps = 1024
        while (took := min(on_host(device, self.gate(steps)) for _ in range(2))) < CHECK_SECONDS and steps < 2**30:
            steps *= 4
        self.steps_per_second = steps / took
        # A busy host or a slow launch can spoil a short comparison, but a wrong timer fails them all.
        lengths = (min(CHECK_SECONDS * 2**attempt, LONGEST_CHECK_SECONDS) for attempt in range(10))
        self.trusted = any(self._agrees(self.gate(seconds * self.steps_per_second)) for seconds in lengths)

    def gate(self, steps: float) -> Launch:
        return self.device.bind(self.kernel, (1,), (1,), [self.out, np.uint32(min(steps, 2**31))])

    def _self_test(self) -> None:
        expected, got = 1, np.zeros(1, np.uint32)
        for step in range(100):
            expected = (expected * expected + step) % 2**32
        self.device.write(self.out, got)
        self.gate(100)()
        self.device.read(self.out, got)
        if got[0] != expected:
            raise WrongResult(f"the device failed its self-test: got {got[0]}, expected {expected}")

    def _agrees(self, long: Launch) -> bool:
        started = time.perf_counter()
        timed = self.device.time(self.gate(1), long)
        return 0.95 < timed / (time.perf_counter() - started) < 1.01

    @property
    def method(self) -> str:
        return DEVICE_TIMER if self.trusted else HOST_CLOCK

    def sample(self, launch: Launch, enqueue: float = 0) -> float | None:
        """Seconds, or None if impossible. `enqueue` is how long the host takes to make the launch."""
        if not self.trusted:
            return on_host(self.device, launch)
        gate = self.gate((GATE_SECONDS + 2 * enqueue) * self.steps_per_second)
        started = time.perf_counter()
        timed = self.device.time(gate, launch)
        return timed if 0 < timed <= (time.perf_counter() - started) * 1.01 else None

    def samples(
        self, sample: Callable[[], float | None], seconds: float, least: int, most: int
    ) -> tuple[list[float], int]:
        """`collect`, falling back to the host's clock for good once most of the device's samples are impossible."""
        kept, rejected = collect(sample, seconds, least, most)
        if rejected > len(kept):
            more, refused = collect(sample, 0, 9, 9)
            kept, rejected = kept + more, rejected + refused
        if rejected > len(kept):
            self.trusted = False
            kept, _ = collect(sample, seconds, least, most)
        return kept, rejected

    def typical(self, sample: Callable[[], float | None], seconds: float, least: int, most: int) -> float:
        return median(self.samples(sample, seconds, least, most)[0])
