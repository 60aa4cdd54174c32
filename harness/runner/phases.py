"""The phases of a run, and how much of its time each is likely to take. That only serves to show the time left."""

from collections.abc import Sequence
from typing import NamedTuple

from harness.benchmarks.suite import Suite
from harness.model.device import Card
from harness.model.records import Case
from harness.runner.budget import USUAL_SHARE
from harness.runner.plan import Plan
from harness.worker.parent.run_context import Progress

OTHER_RESULTS = "the remaining results"
TESTING = "testing correctness"
LATER_ROUNDS = "more rounds"
FURTHER_ROUNDS = "further rounds of noisy results"


class Cost(NamedTuple):
    """The seconds that one case usually takes on one API. Only their ratios matter."""

    one_round: float
    preparing: float = 0  # with its first round. If it is 0, that round waits until all is prepared
    testing: float = 0
    narrowing: float = 0  # for all the rounds that a main answer gets after the fewest


COSTS = {
    "gpu": {
        "kernels": Cost(0.05, 0.42, narrowing=0.12),
        "latency": Cost(0.6, 0.5, narrowing=5),
        "fft": Cost(0.35, 1.35),
        "driver": Cost(0.2, 0, 1.8),
    },
    "cpu": {"kernels": Cost(0.19, 1.5), "latency": Cost(1.3, 1.4), "fft": Cost(0.45, 1.6), "driver": Cost(0.6, 0, 5)},
}
OTHER_COST = Cost(0.12)
WORKER_START = 0.8
PREPARING = {"kernels": "tuning kernels", "latency": "latency", "fft": "the FFT"}  # the phases' names, by suite


class Part(NamedTuple):
    """The cases of one suite that are prepared together on one card."""

    card: Card
    suite: Suite
    cases: list[Case]

    def cost(self) -> Cost:
        each = COSTS[self.card.kind].get(self.suite.name, OTHER_COST)
        return Cost(*(seconds * len(self.cases) * len(self.card.apis) for seconds in each))


def parts_in_order(card: Card, plan: Plan) -> list[Part]:
    """Return a card's plan in the order in which it is prepared, with the main answers first."""
    parts = []
    for is_first in (True, False):
        for suite, cases in plan.items():
            if chosen := [case for case in cases if suite.comes_first(case, card) == is_first]:
                parts.append(Part(card, suite, chosen))
    return parts


class Phases:
    """Tells the progress display when each phase begins."""

    def __init__(self, progress: Progress, parts: Sequence[Part], rounds: int, further: bool) -> None:
        """Plan for so many rounds, and with `further` for those that the rest of the time goes to."""
        self.progress = progress
        costs = [part.cost() for part in parts]
        starting = WORKER_START * sum({part.card.index: len(part.card.apis) for part in parts}.values())
        self.seconds = {
            OTHER_RESULTS: starting + sum(cost.one_round for cost in costs if not cost.preparing),
            TESTING: sum(cost.testing for cost in costs),
            LATER_ROUNDS: (starting + sum(cost.one_round for cost in costs)) * (rounds - 1),
        }
        self.total = sum(self.seconds.values()) + sum(cost.preparing for cost in costs)
        narrowing = sum(cost.narrowing for cost in costs)
        self.seconds[FURTHER_ROUNDS] = USUAL_SHARE * self.total + narrowing if further else 0
        self.total += self.seconds[FURTHER_ROUNDS]
        self.planned_so_far = 0.0

    def begin_preparing(self, part: Part) -> None:
        self._announce(PREPARING.get(part.suite.name, ""), part.cost().preparing)

    def begin(self, name: str) -> None:
        self._announce(name, self.seconds[name])

    def _announce(self, name: str, seconds: float) -> None:
        if seconds:
            start = self.planned_so_far
            self.planned_so_far += seconds
            self.progress.phase(name, start / self.total, self.planned_so_far / self.total)
