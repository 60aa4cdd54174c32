"""Trying and measuring a kernel pair's configurations."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from harness.backends.protocol import Launch
from harness.errors import Failure, Unsupported
from harness.runs.records import Config, Measurement, figure
from harness.suites.catalog import Ref
from harness.worker.problem import Problem
from harness.worker.rig import Rig
from harness.worker.timer import BOUND_US, on_host

_loaded: list[Problem] = []


def load(rig: Rig, ref: Ref, size: int) -> Problem:
    """One problem stays on the device from trial to trial."""
    if not _loaded or (_loaded[0].ref, _loaded[0].size) != (ref, size):
        release(rig)
        _loaded.append(Problem(rig, ref, size))
    return _loaded[0]


def release(rig: Rig) -> None:
    _loaded.clear()


def prebuild(rig: Rig, builds: list[tuple[Ref, Config]]) -> None:
    """A build that fails will fail again, and be reported, when its configuration is tried."""
    for ref, config in builds:
        with suppress(Failure):
            rig.resources(ref.benchmark, config)


def affordable_size(rig: Rig, ref: Ref, size: int, config: Config, longest: float) -> int:
    """The largest size up to `size` whose launch should end within `longest` seconds, found from below."""
    benchmark = ref.benchmark
    ladder = benchmark.ladder(size)
    reached = ladder[0]
    while reached < size:
        release(rig)
        problem = Problem(rig, ref, reached, rotate=False)
        [launch] = problem.launches(config if config in benchmark.configs(reached) else benchmark.configs(reached)[0])
        on_host(rig.device, launch)
        rate = benchmark.work(reached) / min(on_host(rig.device, launch) for _ in range(2))
        larger = [step for step in ladder if step > reached and benchmark.work(step) / rate <= longest]
        if not larger:
            break
        reached = larger[-1]
    return reached


def _warmed(rig: Rig, launches: list[Launch], seconds: float) -> Callable[[], float | None]:
    """Run each launch at least once, and return a sampler that takes them in turn."""
    deadline = time.perf_counter() + seconds
    while True:
        for launch in launches:
            launch()
        rig.device.finish()
        if time.perf_counter() >= deadline:
            break
    turns = itertools.cycle(launches)
    return lambda: rig.timer.sample(next(turns))


def trial(rig: Rig, ref: Ref, size: int, config: Config, final: bool) -> float:
    """Seconds for a launch, from few samples, with the output only screened."""
    problem = load(rig, ref, size)
    launches = problem.launches(config)
    sample = _warmed(rig, launches, 0)
    seconds = rig.timer.typical(sample, *((0.02, 3, 25) if final else (0.003, 2, 7)))
    problem.verify(launches, screen=True)
    return seconds


def verify(rig: Rig, ref: Ref, size: int, config: Config) -> None:
    problem = load(rig, ref, size)
    launches = problem.launches(config)
    _warmed(rig, launches, 0)
    problem.verify(launches)
    rig.resources(problem.benchmark, config)


def sustain(rig: Rig, ref: Ref, size: int, config: Config, seconds: float) -> tuple[float, float]:
    """The figure and the watts of back-to-back launches, each of which takes about `seconds`."""
    if not rig.probe or not rig.probe.read().watts:
        raise Unsupported("no power sensor")
    problem = load(rig, ref, size)
    launches = problem.launches(config)
    count = min(int(rig.probe.settle / seconds) + 2, 20_000)
    started = time.perf_counter()
    for launch in itertools.islice(itertools.cycle(launches), count):
        launch()
    rig.device.flush()
    time.sleep(max(0, started + 0.95 * count * seconds - time.perf_counter()))
    watts = rig.probe.read().watts
    rig.device.finish()
    each = (time.perf_counter() - started) / count
    if not watts or each > 1.15 * seconds or count * each < 0.9 * rig.probe.settle:
        raise Unsupported("the launches did not keep the device busy")
    problem.verify(launches, screen=True)
    return figure(each, problem.benchmark.work(size), problem.benchmark.unit), watts


def measure(rig: Rig, rows: list[Measurement], ref: Ref) -> list[Measurement]:
    [row] = rows
    problem = Problem(rig, ref, row.size)
    launches = problem.launches(row.config)
    samples, rejected = rig.timer.samples(_warmed(rig, launches, 0.01), 0.03, 5, 20)
    # The sensors are read after the timing, under one more launch.
    launches[0]()
    rig.device.flush()
    sensors = rig.sensors()
    return [
        replace(
            row,
            method=rig.timer.method,
            samples=samples,
            rejected=rejected,
            bound_us=BOUND_US,
            error=problem.verify(launches) or None,
            footprint=problem.footprint if problem.benchmark.peak == "memory" else 0,
            resources=rig.resources(problem.benchmark, row.config),
            sensors=sensors,
        )
    ]
