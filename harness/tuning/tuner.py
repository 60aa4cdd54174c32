"""Finding the fastest configuration of one benchmark, at one size, on one API."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from harness.declare.benchmark import Benchmark
from harness.declare.ref import Ref
from harness.errors import FAILED, Failure, Unsupported
from harness.model.launch import Config, format_config
from harness.model.metrics import BOUND_US
from harness.model.records import Line, Power, Trial
from harness.model.units import in_unit
from harness.tuning import search, trials
from harness.tuning.failures import FailedConfig, hopeless, lost_too_many_workers, most_serious
from harness.tuning.known import known_starts
from harness.tuning.start import first_configs, without_crashed_builds
from harness.worker.parent.handle import Worker

# Seconds of search on one API, by the kind of device and by whether --quick was given.
BUDGET = {("gpu", False): 0.3, ("gpu", True): 0.2, ("cpu", False): 1.8, ("cpu", True): 0.0}
# Until a GPU has timed FEWEST_GPU_TRIALS configurations, its search may take OVERTIME times its budget.
FEWEST_GPU_TRIALS = 16
OVERTIME = 5
# If nothing has worked once each smaller work-group has had its turn, the search ends at this many failures.
MOST_OPENING_FAILURES = 3

# A known configuration is confirmed unless one of its neighbours is faster by more than this share.
CLEARLY_FASTER = {"gpu": 0.005, "cpu": 0.15}
# If none is faster by even this share, it wins at once. On a CPU, one trial is too noisy to show a small gain.
AS_GOOD = {"gpu": 0.003, "cpu": math.inf}
CONFIRMING_SECONDS = 1.5

FINALISTS = {"gpu": 6, "cpu": 3}  # the most configurations that are timed a second time
FINALISTS_IF_CONFIRMED = 3
OUT_OF_REACH = 1.004  # a configuration that takes this many times the best time, plus the timer's error, is no finalist
FEWEST_LAUNCHES = 4  # in a round
LONGEST_REASON = 4000  # characters

TrialStage = Literal["search", "final"]


class Timing(NamedTuple):
    seconds: float  # of one launch
    config: Config


def extra_seconds(ref: Ref, size: int) -> float:
    """Return the seconds beyond --timeout that a large problem may take to set up and to verify."""
    return sum(ref.benchmark.buffers(size)) / 1e8


def _neighbours(worker: Worker, benchmark: Benchmark, best: Config, untried: Sequence[Config]) -> list[Config]:
    """Return the configurations to try after the best so far, in order."""
    free = benchmark.space.keys() - benchmark.compiled_in(worker.device.backend)
    if worker.device.kind == "gpu":
        return search.neighbours(benchmark.space, best, untried, free)

    # A CPU's driver compiles again for each work-group size, which also matters least there, so that comes last.
    def changes_a_free_parameter(config: Config) -> bool:
        return any(config[name] != best[name] for name in free)

    return sorted(search.neighbours(benchmark.space, best, untried, set()), key=changes_a_free_parameter)


def challengers(
    worker: Worker, benchmark: Benchmark, known: Sequence[Config], untried: Sequence[Config]
) -> list[Config]:
    """Return what the first of the known configurations is tried against: the others, and its nearest neighbours.

    The last run's is tried against the architecture's, since a short search may have missed that one.
    """
    if worker.options.quick:
        return []
    start, *others = known
    rivals = [config for config in others if config in untried]
    nearest = [config for config in search.one_step_away(benchmark.space, start, untried) if config not in rivals]
    in_order = rivals + _neighbours(worker, benchmark, start, nearest)
    return in_order if worker.device.kind == "gpu" else in_order[: search.cpu_neighbours()]


@dataclass
class Tuner:
    """The search on one API. Call `explore`, then `decide`, and then `draw_power` if the power is wanted."""

    worker: Worker
    ref: Ref
    size: int
    record: Callable[[Line], None]  # stores a line in the run
    timings: list[Timing] = field(default_factory=list)
    failures: list[FailedConfig] = field(default_factory=list)
    hurried: bool = False  # the run's budget has no time for a search
    confirmed: bool = False  # a known configuration has held against its neighbours

    @cached_property
    def configs(self) -> list[Config]:
        """All the configurations that may be tried."""
        return search.candidates(self.ref.benchmark, self.size, self.worker.device, self.worker.options)

    @property
    def best(self) -> Timing:
        """The fastest timing so far. There must be one."""
        return min(self.timings, key=lambda timing: timing.seconds)

    def _note(self, config: Config, stage: TrialStage, outcome: float | Failure) -> None:
        """Remember a configuration's seconds or its failure, and store the trial in the run."""
        benchmark = self.ref.benchmark
        trial = Trial(
            card=self.worker.card,
            backend=self.worker.backend,
            benchmark=benchmark.name,
            variant=benchmark.variant,
            size=self.size,
            config=config,
            stage=stage,
        )
        if isinstance(outcome, Failure):
            trial.status = outcome.status
            trial.reason = str(outcome)[:LONGEST_REASON]
            self.failures.append(FailedConfig(outcome, config))
        else:
            trial.value = in_unit(outcome, benchmark.work_at(self.size), benchmark.unit)
            self.timings.append(Timing(outcome, config))
        self.record(trial)

    def _try(self, config: Config, stage: TrialStage = "search") -> None:
        """Time one configuration in the worker."""
        allowance = extra_seconds(self.ref, self.size)
        try:
            seconds = self.worker.call(allowance, trials.trial, self.ref, self.size, config, stage == "final")
        except Failure as failure:
            self._note(config, stage, failure)
        else:
            self._note(config, stage, seconds)

    def _may_compile(self, configs: Sequence[Config]) -> list[Config]:
        """Return those configurations whose build has not crashed the compiler."""
        return list(without_crashed_builds(self.worker, self.ref.benchmark, self.size, configs, self.failures))

    def _find_one_that_works(self) -> None:
        """Try configurations until one works, or there is no hope that one will."""
        benchmark = self.ref.benchmark
        tried = []
        for config in first_configs(self.worker, self.ref, self.size, self.failures):
            self._try(config)
            tried.append(config)
            if self.timings or hopeless(self.worker, self.failures):
                return
        for config in search.by_distance(benchmark.space, tried[0], self.configs):
            if config in tried or not self._may_compile([config]):
                continue
            failure_count = sum(attempt.failure.status in FAILED for attempt in self.failures)
            if failure_count >= MOST_OPENING_FAILURES and not self.worker.options.exhaustive:
                return
            self._try(config)
            if self.timings or hopeless(self.worker, self.failures):
                return

    def _untried(self) -> list[Config]:
        """Return the untried usual configurations, or those in reserve if it took one of them to work."""
        usual = search.usual(self.ref.benchmark, self.size, self.configs)
        if self.best.config in usual:
            pool = usual
        else:
            pool = [config for config in self.configs if config not in usual]
        tried = [timing.config for timing in self.timings] + [attempt.config for attempt in self.failures]
        return [config for config in pool if config not in tried]

    def _must_stop(self, elapsed: float) -> bool:
        """Return whether the search has used up its time or its workers."""
        options = self.worker.options
        kind = self.worker.device.kind
        if self.worker.given_up:
            return True
        if options.exhaustive:
            return False
        if lost_too_many_workers(self.failures):
            return True
        budget = BUDGET[kind, options.quick]
        if kind == "gpu" and not options.quick and len(self.timings) < FEWEST_GPU_TRIALS:
            budget *= OVERTIME
        return elapsed >= budget

    def _confirm(self) -> None:
        """If the search began at a known configuration, note whether it holds against its challengers."""
        start, kind, options = self.timings[0], self.worker.device.kind, self.worker.options
        known = known_starts(self.worker, self.ref.benchmark, self.size, self.configs)
        if options.exhaustive or [start.config] != known[:1]:
            return
        deadline = time.monotonic() + CONFIRMING_SECONDS
        for config in challengers(self.worker, self.ref.benchmark, known, self._untried()):
            if time.monotonic() >= deadline or self.worker.given_up or lost_too_many_workers(self.failures):
                break
            if self._may_compile([config]):
                self._try(config)
        if not self._holds(start):  # its trial was the first, and so the likeliest to be slow by chance
            self._try(start.config)
            if self.timings[-1].config == start.config:
                start = self.timings[0] = min(start, self.timings.pop(), key=lambda timing: timing.seconds)
        self.confirmed = self._holds(start)
        if self.confirmed and start.seconds <= self.best.seconds * (1 + AS_GOOD[kind]):
            self.timings = [start]

    def _holds(self, timing: Timing) -> bool:
        """Return whether no configuration so far is clearly faster."""
        return timing.seconds <= self.best.seconds * (1 + CLEARLY_FASTER[self.worker.device.kind]) + BOUND_US / 1e6

    def explore(self) -> None:
        """Find a configuration that works, and then try the neighbours of the best until time is up or none is left.

        A known configuration needs no such search if it holds against its nearest neighbours.
        """
        self._find_one_that_works()
        if not self.timings or self.hurried:
            return
        self._confirm()
        if self.confirmed:
            return
        untried = self._untried()
        started = time.monotonic()
        while True:
            upcoming = untried
            if not self.worker.options.exhaustive:
                upcoming = _neighbours(self.worker, self.ref.benchmark, self.best.config, untried)
            upcoming = self._may_compile(upcoming)
            if not upcoming or self._must_stop(time.monotonic() - started):
                return
            config = upcoming[0]
            self._try(config)
            untried.remove(config)

    def _finalists(self, searched: Sequence[Timing], rivals: Sequence[Config]) -> list[Config]:
        """Return the best few of the search, which is given fastest first, and those rivals that are valid here."""
        kind = self.worker.device.kind
        if kind == "gpu":
            reach = searched[0].seconds * OUT_OF_REACH + BOUND_US / 1e6
        else:
            reach = math.inf  # a CPU's times scatter too much for one trial to rule a configuration out
        most = FINALISTS_IF_CONFIRMED if self.confirmed else FINALISTS[kind]
        if self.worker.options.quick:
            most = 1
        finalists = [timing.config for timing in searched[:most] if timing.seconds <= reach]

        ruled_out = finalists + [attempt.config for attempt in self.failures]
        valid_rivals = [config for config in self.configs if config in rivals and config not in ruled_out]
        return finalists + self._may_compile(valid_rivals)

    def decide(self, rivals: Sequence[Config]) -> Config:
        """Time the best few configurations again, and return the winner. Raise Failure if none works.

        `rivals` are the best of each API. They are timed too, so that luck in the search cannot pass for a difference
        between the APIs.
        """
        if not self.timings:
            raise self._failure_to_report()
        searched = sorted(self.timings, key=lambda timing: timing.seconds)
        finalists = self._finalists(searched, rivals)
        if len(finalists) > 1:
            self.timings = []
            for config in finalists:
                self._try(config, "final")
            if not self.timings:  # every finalist failed this time, so the best of the rest wins
                self.timings = [timing for timing in searched if timing.config not in finalists]
        if not self.timings:
            raise self._failure_to_report()

        # The size was chosen from the time of a smaller one. A round that is merely slow must not pass for a hang.
        winner = self.best
        timeout = self.worker.options.timeout
        if FEWEST_LAUNCHES * winner.seconds > timeout + extra_seconds(self.ref, self.size):
            raise Unsupported(
                f"one launch takes {winner.seconds:.1f} s, which is too long for --timeout {timeout:g}; "
                "give a longer --timeout or a smaller --size"
            )
        return winner.config

    def _failure_to_report(self) -> Failure:
        """Return the most serious failure, with its configuration in the message where that may be the cause."""
        failure, config = most_serious(self.failures)
        is_plain_error = type(failure) is Failure  # such as a compiler's, whose message is its log
        if not config or is_plain_error or self.worker.given_up:
            return failure
        return type(failure)(f"{failure} (with {format_config(config)})")

    def draw_power(self) -> None:
        """Measure the power that the winning configuration draws, and store it. Without a sensor, do nothing."""
        benchmark = self.ref.benchmark
        seconds, config = self.best
        allowance = extra_seconds(self.ref, self.size)
        try:
            value, watts = self.worker.call(allowance, trials.sustain, self.ref, self.size, config, seconds)
        except Unsupported:
            return
        except Failure as failure:
            self._note(config, "final", failure)
            return
        power = Power(
            card=self.worker.card,
            backend=self.worker.backend,
            benchmark=benchmark.name,
            variant=benchmark.variant,
            size=self.size,
            value=value,
            watts=watts,
        )
        self.record(power)
