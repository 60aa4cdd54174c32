"""Settling the size and configuration of a kernel pair on one card."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from harness.errors import Failure, Unsupported
from harness.lanes.lane import Lane
from harness.machine import limits
from harness.runner.plan import Choice, pinned
from harness.runs.records import NAMES, Line
from harness.sizes import format_size
from harness.suites.catalog import Ref
from harness.tuning import search
from harness.tuning import trials as kernels
from harness.tuning.tuner import Tuner, patience

# Seconds for one launch. Displays' watchdogs bite at about 2 s.
LONGEST = 0.1
LONGEST_ON_REQUEST = {"gpu": 1.0, "cpu": 5.0}

Outcome = tuple[Lane, Choice, Failure | None]


def _fitting_size(lane: Lane, ref: Ref, size: int, chosen: bool, slack: float) -> int:
    """The size that this API can take, in memory and in time. Raises Failure if there is none."""
    side, benchmark = lane.side, ref.benchmark
    assert side
    if side.backend not in benchmark.sources:
        raise Unsupported(f"it has no {NAMES[side.backend]} source")
    if reason := limits.lacks(side, benchmark.needs):
        raise Unsupported(reason)
    while reason := limits.kernel_misfit(side, benchmark, size, chosen):
        if chosen or size == 1:
            raise Unsupported(reason)
        size //= 2
    configs = pinned(benchmark, benchmark.configs(size, side), lane.options)
    if not configs:
        raise Unsupported("the configuration from --config does not fit the device")

    longest = LONGEST_ON_REQUEST[side.kind] if chosen else LONGEST * slack
    first = search.starting_point(benchmark.space, configs)
    # The fault of one configuration is not the benchmark's, so another gets a turn.
    attempts = search.by_distance(benchmark.space, first, configs)[:3]
    for config in attempts:
        try:
            reached = lane.call(patience(ref, size), kernels.affordable_size, ref, size, config, longest)
            break
        except Failure as failure:
            if config is attempts[-1] or failure.status == "hung":
                raise
    if chosen and reached < size:
        raise Unsupported(f"one launch would take over {longest:g} s; size {format_size(reached)} would not")
    return reached


def choose(lanes: Sequence[Lane], ref: Ref, exact: Sequence[int], record: Callable[[Line], None]) -> Iterator[Outcome]:
    """Tune the benchmark at the `exact` sizes, or else at its own as far as both APIs can take them."""
    options, benchmark = lanes[0].options, ref.benchmark
    done = set()
    sizes = exact or benchmark.sizes
    for wanted in sizes:
        size, unable = wanted, {}
        able: list[Lane] = []
        for lane in lanes:
            try:
                # The second API gets slack, so that noise alone does not shrink the size again.
                size = _fitting_size(lane, ref, size, bool(exact), 2 if able else 1)
                able.append(lane)
            except Failure as failure:
                unable[lane] = failure
        if size in done:
            continue
        done.add(size)
        for lane, reason in unable.items():
            yield lane, Choice(lane.backend, ref, size, wanted, {}), reason

        tuners = [
            Tuner(x, ref, size, pinned(benchmark, benchmark.configs(size, x.side), options), record) for x in able
        ]
        for tuner in tuners:
            tuner.explore()
            _release(tuner.lane)
        rivals = [config for tuner in tuners for config in tuner.ranked[:1]]
        for tuner in tuners:
            choice = Choice(tuner.lane.backend, ref, size, wanted, {})
            try:
                config = tuner.decide(rivals)
            except Failure as failure:
                yield tuner.lane, choice, failure
            else:
                if wanted == sizes[-1] and not options.quick and benchmark.x is None and benchmark.metric != "time":
                    tuner.draw_power(config)
                yield tuner.lane, choice._replace(config=config), None
            _release(tuner.lane)


def _release(lane: Lane) -> None:
    """Make room for the other API's arrays."""
    if lane.running:
        with suppress(Failure):
            lane.call(0, kernels.release)
