"""Compiling kernels in several processes, before they are tuned or measured."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import chain, islice
from typing import NamedTuple

from harness.declare.ref import Ref
from harness.machine import limits
from harness.model.launch import Call, Config
from harness.model.records import Case
from harness.tuning import search, trials
from harness.tuning.choose import calls_of
from harness.tuning.known import known_starts
from harness.tuning.sizing import likely_size
from harness.tuning.tuner import challengers
from harness.worker.parent.handle import Worker
from harness.worker.parent.helpers import Helpers, Job
from harness.worker.parent.run_context import RunContext

MOST_HELPERS = {"gpu": 5, "cpu": 8}  # for each API
JOBS_EACH = {"gpu": 8, "cpu": 2}  # the fewest that are worth starting a helper for
# The first LIKELY_BUILDS of every benchmark are compiled before the later ones of any, which end at MOST_BUILDS.
LIKELY_BUILDS = 12
MOST_BUILDS = 36
COMPILING_SHARE = 0.7  # of the time of tuning on a CPU, for the time left


class Upcoming(NamedTuple):
    """A case that is about to be settled, with its declaration."""

    ref: Ref
    case: Case

    @property
    def program(self) -> str:
        """What it shares with the cases whose builds may be the same."""
        return repr((self.ref.benchmark.name, self.ref.benchmark.defines))


def _in_order_of_search(worker: Worker, ref: Ref, size: int) -> list[Config]:
    """Return the configurations that the search is likely to try, in order."""
    benchmark, info, options = ref.benchmark, worker.device, worker.options
    configs = search.usual(benchmark, size, search.candidates(benchmark, size, info, options))
    if not configs:
        return []
    known = known_starts(worker, benchmark, size, configs)
    if known and not options.exhaustive:
        return [known[0], *challengers(worker, benchmark, known, configs)]
    return search.by_distance(benchmark.space, search.planned_start(benchmark, size, info, configs), configs)


def likely_launches(worker: Worker, upcoming: Upcoming, size: int) -> Iterator[list[Call]]:
    """Yield the launches of each configuration that the case will probably need. It has none if it cannot run."""
    benchmark, info = upcoming.ref.benchmark, worker.device
    if info.backend not in benchmark.sources or limits.lacks(info, benchmark.needs):
        return
    if info.backend in upcoming.case.settings:
        yield calls_of(benchmark, info.backend, size, upcoming.case.settings[info.backend])
    elif not upcoming.case.settings:
        for config in _in_order_of_search(worker, upcoming.ref, size):
            yield benchmark.calls(info.backend, size, config)


def _gpu_jobs(worker: Worker, cases: Sequence[Upcoming]) -> list[Job]:
    """Return a job for each build, roughly in the order in which they will be needed."""
    by_program: dict[str, dict[str, Job]] = {}
    for upcoming in cases:
        jobs = by_program.setdefault(upcoming.program, {})
        for calls in likely_launches(worker, upcoming, upcoming.case.size):
            build = repr([(call.entry, call.defines) for call in calls])
            jobs.setdefault(build, Job(trials.compile_calls, (upcoming.ref, calls)))
            if len(jobs) >= MOST_BUILDS and not worker.options.exhaustive:
                break

    likely, later = [], []
    for jobs in by_program.values():
        in_order = list(jobs.values())
        likely += in_order[:LIKELY_BUILDS]
        later += in_order[LIKELY_BUILDS:]
    return likely + later


def _cpu_jobs(worker: Worker, cases: Sequence[Upcoming]) -> dict[str, Job]:
    """Return one job for each program, since PoCL can fail when two processes build the same one at once."""
    by_program: dict[str, list[trials.Rehearsal]] = {}
    for upcoming in cases:
        ref, case = upcoming
        if case.path:  # a user's data may be too large to have in several processes
            continue
        size = case.size if case.settings else likely_size(worker, ref.benchmark, case)
        if limits.kernel_fit_problem(worker.device, ref.benchmark, size, case.exact):
            continue
        # The search is short, and what it never tries would only be waited for.
        for calls in islice(likely_launches(worker, upcoming, size), 1 + search.cpu_neighbours()):
            by_program.setdefault(upcoming.program, []).append(trials.Rehearsal(ref, size, calls))
    return {program: Job(trials.rehearse, (rehearsals,)) for program, rehearsals in by_program.items()}


def _helper_count(worker: Worker, job_count: int, room: int) -> int:
    kind = worker.device.kind
    return min(MOST_HELPERS[kind], job_count // JOBS_EACH[kind], room)


@contextmanager
def _beside_a_gpu(context: RunContext, cases: Sequence[Upcoming]) -> Iterator[Callable[[Upcoming], None]]:
    """Let spare cores compile during the block, first the kernels and then what other suites will need.

    The helpers launch nothing. A card in exclusive mode admits none.
    """
    with ExitStack() as stack:
        teams = []
        with context.stopwatch.phase("starting workers"):
            for worker in context.workers:
                worker.start()
                jobs = _gpu_jobs(worker, cases)
                count = _helper_count(worker, len(jobs), limits.most_workers(worker.device, 2) // len(context.workers))
                if count > 0:
                    helpers = Helpers(count, worker.device, context.options, context.environment)
                    stack.enter_context(closing(helpers))
                    teams.append((helpers, chain(jobs, context.later_jobs.pop(worker, ()))))
            # Opening a device can stall other processes' launches, so tuning waits until all have opened it.
            for helpers, all_jobs in teams:
                helpers.wait_until_open()
                helpers.begin(all_jobs)
        yield lambda upcoming: None
        for helpers, _ in teams:
            helpers.kill()


@contextmanager
def _on_a_cpu(context: RunContext, cases: Sequence[Upcoming]) -> Iterator[Callable[[Upcoming], None]]:
    """Let all cores compile in turns with the measuring, since the device has no core to spare while it is timed.

    The first turn has one job for each helper, so that the first results come early. The second has all the others.
    """
    worker = context.workers[0]  # only OpenCL reaches a CPU
    jobs = _cpu_jobs(worker, cases)
    count = _helper_count(worker, len(jobs), limits.most_workers(worker.device))
    if count < 2:
        yield lambda upcoming: None
        return
    job_count = len(jobs)
    turn_sizes = iter([count, job_count])

    def compile_for(upcoming: Upcoming) -> None:
        if upcoming.program not in jobs:
            return
        context.progress.working("compiling kernels", 0)
        with context.stopwatch.phase("compiling ahead"):
            helpers.begin([jobs.pop(program) for program in list(jobs)[: next(turn_sizes)]])
            helpers.finish()
        context.progress.working("compiling kernels", COMPILING_SHARE * (1 - len(jobs) / job_count))

    worker.start()
    with closing(Helpers(count, worker.device, context.options, context.environment)) as helpers:
        with context.stopwatch.phase("starting workers"):
            worker.warm()
            helpers.wait_until_open()
        yield compile_for


@contextmanager
def prebuilding(context: RunContext, cases: Sequence[Upcoming]) -> Iterator[Callable[[Upcoming], None]]:
    """Have helpers compile these cases into the run's caches. Yield a function to call before each case, in order."""
    way = _beside_a_gpu if context.card.kind == "gpu" else _on_a_cpu
    with way(context, cases) as before_case:
        yield before_case
