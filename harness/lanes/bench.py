"""What a suite is given to work with on one card."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from harness.lanes.lane import Lane
from harness.runs.records import Backend, Card, Options, Side
from harness.runs.store import Run


class Progress:
    """Hears how a run is going. This one stays silent."""

    def started(self, run: Run, warnings: Sequence[str]) -> None:
        pass

    def working(self, task: str, fraction: float) -> None:
        pass


class Stopwatch:
    """Where a run's time goes. A phase inside another counts for itself alone."""

    def __init__(self) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._current, self._since = "other", time.monotonic()

    def _switch(self, name: str) -> str:
        now, before = time.monotonic(), self._current
        self.seconds[before] += now - self._since
        self._current, self._since = name, now
        return before

    def lap(self) -> dict[str, float]:
        """The seconds of each phase since the last lap."""
        self._switch(self._current)
        taken, self.seconds = self.seconds, defaultdict(float)
        return {name: round(seconds, 2) for name, seconds in taken.items()}

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        before = self._switch(name)
        try:
            yield
        finally:
            self._switch(before)


@dataclass
class Bench:
    card: Card
    cpu: Side | None  # the host's own OpenCL device
    run: Run
    environment: dict[str, str]
    progress: Progress
    stopwatch: Stopwatch
    opened: dict[tuple[Backend, bool, bool], Lane] = field(default_factory=dict)

    @property
    def options(self) -> Options:
        return self.run.header.options

    @property
    def lanes(self) -> list[Lane]:
        """One for each of the card's APIs."""
        return [self.lane(api, side) for api, side in self.card.sides.items()]

    def lane(self, backend: Backend, side: Side | None, tracing: bool = False) -> Lane:
        """Suites that ask for the same lane share its process in each round."""
        fresh = Lane(self.card.index, backend, side, self.options, self.environment, tracing)
        return self.opened.setdefault((backend, bool(side), tracing), fresh)

    def stop(self) -> None:
        for lane in self.opened.values():
            lane.stop()
