"""Settling the size and configuration of a kernel pair on one card."""

import dataclasses
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from harness.declare.benchmark import Benchmark
from harness.declare.ref import Ref
from harness.errors import Failure, Unsupported, WrongResult
from harness.lanes.bench import Bench
from harness.lanes.lane import Lane
from harness.machine import limits
from harness.runs.records import NAMES, Api, Call, Case, Config, Setting
from harness.sizes import format_size
from harness.tuning import search, trials
from harness.tuning.record import record_outputs
from harness.tuning.tuner import Tuner, extra_seconds, hopeless, worst

# Seconds for one launch. Displays' watchdogs bite at about 2 s.
LONGEST = 0.1
LONGEST_ON_REQUEST = {"gpu": 1.0, "cpu": 5.0}

Outcomes = dict[Lane, Setting | Failure]


def calls_of(benchmark: Benchmark, api: Api, size: int, setting: Setting) -> list[Call]:
    return setting.calls or benchmark.calls(api, size, setting.config)


def _first_configs(lane: Lane, benchmark: Benchmark, size: int) -> Iterator[Config]:
    """The fault of one configuration is not the benchmark's, so others get a turn."""
    configs = search.candidates(benchmark, size, lane.device, lane.options)
    if not configs:
        raise Unsupported("the configuration from --config is not valid at this size, or does not fit the device")
    return search.openings(benchmark, size, configs)


def _affordable_size(lane: Lane, ref: Ref, size: int, longest: float) -> int:
    """By the first configuration that works. One that runs nothing would make any size look affordable."""
    failures: list[tuple[Failure, Config]] = []
    for config in _first_configs(lane, ref.benchmark, size):
        try:
            return lane.call(extra_seconds(ref, size), trials.affordable_size, ref, size, config, longest, True)
        except Failure as failure:
            failures.append((failure, config))
            if hopeless(lane, failures):
                break
    cause, config = worst(failures)
    if isinstance(cause, WrongResult):  # which the search will report, at the size that is measured
        return lane.call(extra_seconds(ref, size), trials.affordable_size, ref, size, config, longest, False)
    raise cause


def _fitting_size(lane: Lane, ref: Ref, size: int, exact: bool, slack: float) -> int:
    """The size that this API can take, in memory and in time. Raises Failure if there is none."""
    side, benchmark = lane.device, ref.benchmark
    if side.backend not in benchmark.sources:
        raise Unsupported(f"it has no {NAMES[side.backend]} source")
    if reason := limits.lacks(side, benchmark.needs):
        raise Unsupported(reason)
    while reason := limits.kernel_misfit(side, benchmark, size, exact):
        if exact or size == 1:
            raise Unsupported(reason)
        size //= 2
    longest = LONGEST_ON_REQUEST[side.kind] if exact else LONGEST * slack
    reached = _affordable_size(lane, ref, size, longest)
    if exact and reached < size:
        raise Unsupported(f"one launch would take over {longest:g} s; size {format_size(reached)} would not")
    return reached


def _choices(lane: Lane, benchmark: Benchmark, size: int, case: Case) -> list[list[Call]]:
    """The launches to record with."""
    stored = case.settings.get(lane.backend)
    settings = [stored] if stored else map(Setting, _first_configs(lane, benchmark, size))
    return [calls_of(benchmark, lane.device.backend, size, setting) for setting in settings]


def _tune(bench: Bench, lanes: Sequence[Lane], ref: Ref, size: int, power: bool) -> Outcomes:
    outcomes: Outcomes = {}
    tuners = [Tuner(lane, ref, size, bench.run.append) for lane in lanes]
    for tuner in tuners:
        tuner.explore()
        _release(tuner.lane)
    for tuner in tuners:
        rivals = [config for other in tuners for config in other.ranked[:1]]
        try:
            outcomes[tuner.lane] = Setting(tuner.decide(rivals))
        except Failure as failure:
            outcomes[tuner.lane] = failure
        else:
            if power:
                with bench.stopwatch.phase("power"):
                    tuner.draw_power()
        _release(tuner.lane)
    return outcomes


def _release(lane: Lane) -> None:
    """Make room for the other API's arrays."""
    if lane.running:
        with suppress(Failure):
            lane.call(0, trials.release)


def settle(
    bench: Bench, lanes: Sequence[Lane], ref: Ref, case: Case, taken: Container[int] = ()
) -> tuple[Case, Outcomes]:
    """The case at a size that all lanes can take, with its settings. One that has settings already keeps them.

    There are no outcomes if that size is `taken`.
    """
    benchmark, size = ref.benchmark, case.size
    outcomes: Outcomes = {lane: case.settings[lane.backend] for lane in lanes if lane.backend in case.settings}
    able = list(outcomes)
    with bench.stopwatch.phase("tuning"):
        if not case.settings:
            for lane in lanes:
                try:
                    # The second API gets slack, so that noise alone does not shrink the size again.
                    size = _fitting_size(lane, ref, size, case.exact or benchmark.fixed, 2 if able else 1)
                    able.append(lane)
                except Failure as failure:
                    outcomes[lane] = failure
            if size in taken:
                return case, {}
        if benchmark.recorded:
            choices = {lane: _choices(lane, benchmark, size, case) for lane in able}
            recordings, failures = record_outputs(bench, ref, size, choices)
            ref, case = dataclasses.replace(ref, recordings=recordings), replace(case, recordings=recordings)
            outcomes |= failures
            able = [lane for lane in able if lane not in failures]
        if not case.settings:
            largest = case.exact or case.size == benchmark.sizes[-1]
            plain = benchmark.x is None and not benchmark.about.group and benchmark.metric != "time"
            power = largest and plain and not bench.options.quick
            outcomes |= _tune(bench, able, ref, size, power)
    settings = {}
    for lane, outcome in outcomes.items():
        if isinstance(outcome, Setting):
            calls = calls_of(benchmark, lane.device.backend, size, outcome)
            outcomes[lane] = settings[lane.backend] = Setting(outcome.config, calls)
    return replace(case, size=size, settings=settings), outcomes
