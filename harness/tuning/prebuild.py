"""Compiling kernels in several processes, in turns with the tuning and the measuring.

Nothing is timed meanwhile. A CPU has no core to spare, and on a GPU, loading other processes' code takes a few percent
of the card's time.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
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
LIKELY_BUILDS = 12  # of a program on a GPU, unless the search is exhaustive
COMPILING_SHARE = {"gpu": 0.45, "cpu": 0.7}  # of the time of tuning, for the time left

Jobs = dict[str, list[Job]]  # by program, in the order in which they are needed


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


def _likely_launches(worker: Worker, upcoming: Upcoming, size: int) -> Iterator[list[Call]]:
    """Yield the launches of each configuration that the case will probably need. It has none if it cannot run."""
    benchmark, info = upcoming.ref.benchmark, worker.device
    if info.backend not in benchmark.sources or limits.lacks(info, benchmark.needs):
        return
    if info.backend in upcoming.case.settings:
        yield calls_of(benchmark, info.backend, size, upcoming.case.settings[info.backend])
    elif not upcoming.case.settings:
        for config in _in_order_of_search(worker, upcoming.ref, size):
            yield benchmark.calls(info.backend, size, config)


def _gpu_jobs(worker: Worker, cases: Sequence[Upcoming]) -> Jobs:
    """Return a job for each build."""
    by_program: dict[str, dict[str, Job]] = {}
    for upcoming in cases:
        for calls in _likely_launches(worker, upcoming, upcoming.case.size):
            jobs = by_program.setdefault(upcoming.program, {})
            if len(jobs) >= LIKELY_BUILDS and not worker.options.exhaustive:
                break
            build = repr([(call.entry, call.defines) for call in calls])
            jobs.setdefault(build, Job(trials.compile_calls, (upcoming.ref, calls)))
    return {program: list(jobs.values()) for program, jobs in by_program.items()}


def _cpu_jobs(worker: Worker, cases: Sequence[Upcoming]) -> Jobs:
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
        for calls in islice(_likely_launches(worker, upcoming, size), 1 + search.cpu_neighbours()):
            by_program.setdefault(upcoming.program, []).append(trials.Rehearsal(ref, size, calls))
    return {program: [Job(trials.rehearse, (rehearsals,))] for program, rehearsals in by_program.items()}


class Prebuilder:
    """The helpers of a card's APIs, with the jobs that they have yet to do.

    Their first turn is short, so that the first results come early. The second does all the rest.
    """

    def __init__(self, context: RunContext) -> None:
        self.context = context
        self.waiting: dict[Helpers, Jobs] = {}
        self.is_first_turn = True

    def start(self, cases: Sequence[Upcoming]) -> None:
        """Start the helpers, where at least two are worth it and fit. A card in exclusive mode admits none."""
        context, kind = self.context, self.context.card.kind
        for worker in context.workers:
            worker.start()
            jobs = _gpu_jobs(worker, cases) if kind == "gpu" else _cpu_jobs(worker, cases)
            worth_starting = sum(map(len, jobs.values())) // JOBS_EACH[kind]
            count = min(MOST_HELPERS[kind], worth_starting, limits.most_workers(worker.device) // len(context.workers))
            if count >= 2:
                self.waiting[Helpers(count, worker.device, context.options, context.environment)] = jobs
        for helpers in self.waiting:
            helpers.wait_until_open()

    def compile_for(self, upcoming: Upcoming) -> None:
        """Give the helpers a turn if they have yet to compile this case, and wait for its end."""
        if not any(upcoming.program in jobs for jobs in self.waiting.values()):
            return
        self.context.progress.working("compiling kernels", 0)
        with self.context.stopwatch.phase("compiling ahead"):
            for helpers, jobs in self.waiting.items():
                turn: list[Job] = []
                while jobs and not (self.is_first_turn and len(turn) >= len(helpers.processes)):
                    turn += jobs.pop(next(iter(jobs)))
                helpers.begin(turn)
            for helpers in self.waiting:
                helpers.finish()
            self.is_first_turn = False
            if not any(self.waiting.values()):
                self.close()
                self.context.progress.working("compiling kernels", COMPILING_SHARE[self.context.card.kind])

    def close(self) -> None:
        """End the helpers. All are killed before any is waited for, so that they end at the same time."""
        for helpers in self.waiting:
            helpers.kill()
        for helpers in self.waiting:
            helpers.close()
        self.waiting = {}


@contextmanager
def prebuilding(context: RunContext, cases: Sequence[Upcoming]) -> Iterator[Prebuilder]:
    """Yield what compiles these cases into the run's caches. Call its `compile_for` before each case, in order."""
    with closing(Prebuilder(context)) as prebuilder:
        with context.stopwatch.phase("starting workers"):
            prebuilder.start(cases)
        yield prebuilder
