"""Compiling ahead of the search, in several processes. Each compiler takes a lock, so threads would not help."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress

import psutil

from harness.errors import Failure
from harness.lanes.lane import Lane
from harness.machine import limits
from harness.runner.plan import pinned
from harness.runs.records import Config
from harness.suites.catalog import Ref
from harness.tuning import search
from harness.tuning import trials as kernels
from harness.worker.cores import usable_cores
from harness.worker.rig import with_rig

MOST_HELPERS = 2  # for each API
BUILDS_EACH = 20  # the fewest that are worth a helper
ROOM = 16 * 2**30  # a helper holds a context, on the device and on the host

Builds = list[tuple[Ref, Config]]


def _first_builds(lane: Lane, refs: Sequence[Ref]) -> Builds:
    """Each search's starting point and its neighbours."""
    side, options = lane.side, lane.options
    assert side
    builds: dict[str, tuple[Ref, Config]] = {}
    for ref in refs:
        b = ref.benchmark
        configs = pinned(b, b.configs(options.size or b.sizes[0], side), options)
        if configs and side.backend in b.sources and not limits.lacks(side, b.needs):
            first = search.starting_point(b.space, configs)
            for config in [first] if options.quick else [first, *search.neighbours(b.space, first, configs, set())]:
                builds.setdefault(repr((ref.name, b.defines_for(side.backend, config))), (ref, config))
    return list(builds.values())


def _helpers(lane: Lane, builds: Builds) -> list[Lane]:
    """More workers like the lane's own. What they build reaches it through the run's caches."""
    assert lane.side
    roomy = usable_cores() >= 8 and min(lane.side.memory, psutil.virtual_memory().available) >= ROOM
    count = min(MOST_HELPERS, len(builds) // BUILDS_EACH) if roomy else 0
    return [Lane(lane.card, lane.backend, lane.side, lane.options, lane.environment) for _ in range(count)]


def prebuild(lanes: Sequence[Lane], refs: Sequence[Ref]) -> None:
    """Ends before any timing starts."""
    with ExitStack() as stack:
        shares: list[tuple[Lane, Builds]] = []
        for lane in lanes:
            builds = _first_builds(lane, refs)
            team = [lane, *_helpers(lane, builds)]
            for helper in team[1:]:
                stack.callback(helper.stop)
            shares += [(worker, builds[number :: len(team)]) for number, worker in enumerate(team)]
        for worker, _ in shares:
            worker.start()
        deadline, busy = lanes[0].options.timeout + len(refs), []
        # OpenCL's compiler is the slower, so it goes first.
        for worker, builds in sorted(shares, key=lambda share: share[0].backend != "opencl"):
            with suppress(Failure):
                busy.append(worker.ready())
                busy[-1].send(deadline, with_rig, kernels.prebuild, builds)
        for process in busy:
            with suppress(Failure):
                process.receive(deadline)
