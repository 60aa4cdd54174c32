"""Compiling ahead of the search, in several processes. Each compiler takes a lock, so threads would not help."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from harness.declare.ref import Ref
from harness.errors import Failure
from harness.lanes.bench import Bench
from harness.lanes.lane import START_SECONDS
from harness.lanes.process import Process
from harness.machine import limits
from harness.runs.records import Config, Options, Side
from harness.tuning import search, trials
from harness.worker.rig import open_rig, with_rig

MOST_WORKERS = 5  # for each API
BUILDS_EACH = 15  # the fewest that are worth a worker
LIKELY = 12  # builds of each benchmark, which go before the others of any


def _builds(side: Side, options: Options, problems: Sequence[tuple[Ref, int]]) -> list[tuple[Ref, int, Config]]:
    """Each build once, about in the order in which the search will need them."""
    found: dict[str, dict[str, tuple[Ref, int, Config]]] = {}
    for ref, size in problems:
        b = ref.benchmark
        configs = search.usual(b, size, search.candidates(b, size, side, options))
        if configs and side.backend in b.sources and not limits.lacks(side, b.needs):
            compiled = sorted(b.compiled_in(side.backend))
            for config in search.by_distance(b.space, search.starting_point(b.space, configs), configs):
                own = found.setdefault(repr((b.name, b.defines)), {})
                own.setdefault(repr([config[name] for name in compiled]), (ref, size, config))
    parts = slice(LIKELY), slice(LIKELY, 3 * LIKELY)
    return [build for part in parts for own in found.values() for build in list(own.values())[part]]


@contextmanager
def prebuilding(bench: Bench, problems: Sequence[tuple[Ref, int]]) -> Iterator[None]:
    """Spare cores compile into the run's caches while the caller tunes. They launch nothing, and end before the rounds.

    A CPU device has no core to spare.
    """
    sides = [side for side in bench.card.sides.values() if problems and side.kind == "gpu" and not side.exclusive]
    with ExitStack() as stack:
        workers = []
        with bench.stopwatch.phase("starting workers"):
            for side in sides:
                bench.lane(side.backend, side).start()
                builds = _builds(side, bench.options, problems)
                count = min(MOST_WORKERS, len(builds) // BUILDS_EACH, limits.most_workers(side, 2) // len(sides))
                for number in range(count):
                    workers.append(stack.enter_context(Process({**bench.environment, **side.loader})))
                    workers[-1].send(START_SECONDS, open_rig, side, bench.options)
                    workers[-1].send(3600, with_rig, trials.prebuild, builds[number::count])
            # Opening a device can stall the others' launches.
            for worker in workers:
                with suppress(Failure):
                    worker.receive(START_SECONDS)
        yield
        for worker in workers:
            worker.kill()
