"""What a suite is given to work with on one card."""

import math
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.model.apis import Backend
from harness.model.device import Card, DeviceInfo
from harness.model.options import Options
from harness.model.records import Measurement
from harness.model.store import Run
from harness.worker.parent.handle import Worker


class Progress:
    """Is told how a run is going. This base class shows nothing."""

    def started(self, run: Run, warnings: Sequence[str]) -> None:
        """Note that the run has begun."""

    def phase(self, name: str, start: float, end: float) -> None:
        """Note that a phase begins. It is expected to last from this share of the run's time to that one."""

    def first_round(self, measurements: Sequence[Measurement]) -> None:
        """Note that these are the first of their results. Those of all APIs come together."""

    def working(self, task: str, fraction: float) -> None:
        """Note the task in hand, and how much of its phase is done."""


class Stopwatch:
    """Adds up where a run's time goes. The time of a phase inside another counts only for the inner one."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._current = "other"
        self._since = time.monotonic()

    def _switch(self, name: str) -> str:
        """Begin this phase, and return the name of the one that ends."""
        now = time.monotonic()
        before = self._current
        self.seconds[before] += now - self._since
        self._current = name
        self._since = now
        return before

    def lap(self) -> dict[str, float]:
        """Return the seconds of each phase since the last lap."""
        self._switch(self._current)
        taken = self.seconds
        self.seconds = defaultdict(float)
        return {name: round(seconds, 2) for name, seconds in taken.items()}

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        """Count the time inside the block for this phase."""
        before = self._switch(name)
        try:
            yield
        finally:
            self._switch(before)


class WorkerKey(NamedTuple):
    """What tells the workers of one card apart."""

    backend: Backend
    has_device: bool  # the CPU has one worker for its OpenCL device, and one for its libraries
    tracing: bool


@dataclass
class RunContext:
    """One card's part of a run: its workers, and where its records go."""

    card: Card
    cpu: DeviceInfo | None  # the host's own OpenCL device
    run: Run
    environment: dict[str, str]
    progress: Progress
    stopwatch: Stopwatch
    opened: dict[WorkerKey, Worker] = field(default_factory=dict)
    search_until: float = math.inf  # by time.monotonic. After that, a kernel keeps the first configuration that works

    @property
    def has_time_to_search(self) -> bool:
        return time.monotonic() < self.search_until

    @property
    def options(self) -> Options:
        return self.run.header.options

    @property
    def workers(self) -> list[Worker]:
        """One worker for each of the card's APIs."""
        return [self.worker(api, info) for api, info in self.card.apis.items()]

    def worker(self, backend: Backend, info: DeviceInfo | None, tracing: bool = False) -> Worker:
        """Return the worker for this backend. Suites that ask for the same one share its process in each round."""
        key = WorkerKey(backend, bool(info), tracing)
        if key not in self.opened:
            self.opened[key] = Worker(self.card.index, backend, info, self.options, self.environment, tracing)
        return self.opened[key]

    def stop(self) -> None:
        """Stop all of this card's workers."""
        for worker in self.opened.values():
            worker.stop()

    def close(self) -> None:
        """Stop them, and the processes that stand by for them."""
        for worker in self.opened.values():
            worker.close()
