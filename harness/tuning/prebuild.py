"""Compiling ahead of the search, in several processes. Each compiler takes a lock, so threads would not help."""

import dataclasses
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import psutil

from harness.declare.ref import Ref
from harness.errors import Failure
from harness.lanes.bench import Bench
from harness.lanes.lane import Lane
from harness.machine import limits
from harness.runs.records import Config
from harness.tuning import search, trials
from harness.worker.cores import usable_cores

MOST_WORKERS = 6  # for each API
BUILDS_EACH = 20  # the fewest that are worth a worker
ROOM_EACH = 2**31  # a worker holds a context, on the device and on the host
SECONDS = 8

Builds = list[tuple[Ref, int, Config]]


def _builds(lane: Lane, problems: Sequence[tuple[Ref, int]]) -> Builds:
    """Each build once, those nearest to the start of their search first."""
    side, options = lane.device, lane.options
    found: dict[str, tuple[int, tuple[Ref, int, Config]]] = {}
    for ref, size in problems:
        b = ref.benchmark
        configs = search.candidates(b, size, side, options)
        if configs and side.backend in b.sources and not limits.lacks(side, b.needs):
            compiled = b.compiled_in(side.backend)
            ordered = search.by_distance(b.space, search.starting_point(b.space, configs), configs)
            for rank, config in enumerate(ordered[: 1 if options.quick else None]):
                key = repr((b.name, b.defines, [config[name] for name in sorted(compiled)]))
                found.setdefault(key, (rank, (ref, size, config)))
    return [build for _, build in sorted(found.values(), key=lambda item: item[0])]


def _team(lane: Lane, builds: Builds, lanes: int) -> list[Lane]:
    """The lane, and more workers like its own. What they build reaches it through the run's caches."""
    room = min(lane.device.memory, psutil.virtual_memory().available) // ROOM_EACH
    count = min(MOST_WORKERS, len(builds) // BUILDS_EACH, room // lanes, usable_cores() // lanes)
    return [lane, *(dataclasses.replace(lane) for _ in range(count - 1))]


def _build(worker: Lane, builds: Builds, until: float) -> None:
    with suppress(Failure):
        worker.call(SECONDS, trials.prebuild, builds, until)


def prebuild(bench: Bench, problems: Sequence[tuple[Ref, int]]) -> None:
    """Ends before any timing starts. A CPU's driver compiles at the first launch, so there is nothing to gain."""
    if bench.card.kind == "cpu" or not problems:
        return
    bench.progress.working("compiling", 0)
    until = time.time() + SECONDS
    with bench.stopwatch.phase("compiling"), ThreadPoolExecutor(2 * MOST_WORKERS) as pool, ExitStack() as stack:
        jobs = []
        for lane in bench.lanes:
            builds = _builds(lane, problems)
            team = _team(lane, builds, len(bench.lanes))
            # Alone, a lane builds only the starting points, and the search builds what else it comes to need.
            builds = builds[: len(problems)] if len(team) == 1 else builds
            for number, worker in enumerate(team):
                worker.start()
                jobs.append(pool.submit(_build, worker, builds[number :: len(team)], until))
                if worker is not lane:
                    stack.callback(worker.stop)
        for job in jobs:
            job.result()
