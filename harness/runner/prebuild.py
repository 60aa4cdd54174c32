"""Compiling ahead of the search, on spare cores. The compilers take a lock, so threads would not help."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress

import psutil

from harness.benchmarks.catalog import Ref
from harness.errors import Failure
from harness.measure import kernels
from harness.measure.cores import usable_cores
from harness.runner import limits, search
from harness.runner.lane import Lane
from harness.runner.plan import pinned
from harness.runner.process import Process
from harness.runs.records import Config, Options, Side

MOST_BUILDERS = 6  # for each API
BUILDS_EACH = 12  # the fewest that are worth a process
LIKELY = 9  # builds for each benchmark
ROOM = 16 * 2**30  # each builder holds a context, on the device and on the host
PATIENCE = 20


def _likely(side: Side, refs: Sequence[Ref], options: Options) -> list[tuple[Ref, Config]]:
    builds: dict[str, tuple[Ref, Config]] = {}
    for ref in refs:
        b = ref.benchmark
        configs = pinned(b, b.configs(options.size or b.sizes[0], side), options)
        if configs and side.backend in b.sources and not limits.lacks(side, b.needs):
            distinct: dict[str, tuple[Ref, Config]] = {}
            for config in search.by_distance(b.space, search.starting_point(b.space, configs), configs):
                distinct.setdefault(repr((ref.name, b.defines_for(side.backend, config))), (ref, config))
            builds |= list(distinct.items())[: None if options.exhaustive else LIKELY]
    return list(builds.values())


def prebuild(lanes: Sequence[Lane], refs: Sequence[Ref]) -> None:
    """Ends before any timing starts."""
    with ExitStack() as stack:
        builders = []
        for lane in lanes:
            side = lane.side
            if side and side.kind == "gpu" and min(side.memory, psutil.virtual_memory().available) >= ROOM:
                builds = _likely(side, refs, lane.options)
                count = min(MOST_BUILDERS, usable_cores() // len(lanes) - 1, len(builds) // BUILDS_EACH)
                for share in range(count):
                    builders.append(stack.enter_context(Process({**lane.environment, **side.loader})))
                    builders[-1].send(PATIENCE, kernels.prebuild, side, lane.options, builds[share::count])
        for builder in builders:
            with suppress(Failure):
                builder.receive(PATIENCE)
