"""One run from start to end: find the devices, let each suite prepare, and then measure and store the results."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

from msgspec.structs import replace

from harness import __version__
from harness.analysis.results import results_of
from harness.analysis.summary.correctness import failed
from harness.benchmarks.suite import Step, Suite
from harness.errors import InputError
from harness.files import prepare_folder
from harness.machine import host
from harness.machine.discover import Machine, best_cpu, discover
from harness.model.apis import Api
from harness.model.device import Card, DeviceInfo
from harness.model.options import Options
from harness.model.records import FORMAT, Case, ConformanceRecord, End, Header, Measurement, Soak
from harness.model.store import Run, create_run, new_id
from harness.output.csv import write_csv, write_results
from harness.runner import phases
from harness.runner.budget import SEARCH_SHARE, deadlines, take_further_rounds
from harness.runner.plan import Plan, check_fit, make_plan
from harness.runner.rounds import FEWEST_ROUNDS, Rounds, Task
from harness.runner.trust import remember
from harness.worker.parent.process import fresh_caches
from harness.worker.parent.run_context import Progress, RunContext, Stopwatch
from harness.worker.scratch import SCRATCH


@dataclass
class Session:
    """This machine's devices, opened for one run or more. The runs share compile caches and a scratch folder."""

    machine: Machine
    environment: dict[str, str]  # for the workers
    progress: Progress
    stopwatch: Stopwatch
    started: float = field(default_factory=time.monotonic)

    @contextmanager
    def measuring(
        self,
        options: Options,
        cards: list[Card],
        plans: Mapping[int, Plan],
        out: Path,
        checks: str = "",
        correctness_only: bool = False,
        budget: float | None = None,
    ) -> Iterator[Rounds]:
        """Carry out each card's plan in a new run in `out`. Inside the `with` block, the caller may take more rounds.

        `plans` go by the card's index, and `checks` is the id of the run that this one measures again. With
        `correctness_only`, what tests nothing but speed is left out. `budget` is the seconds for the whole session.
        However the block ends, no worker is left, and the CSV has what was measured.
        """
        prepare_folder(out)
        self._refuse_broken_host()
        options = replace(options, backend=options.backend or self.machine.only_api)  # the other API is not missing
        run = create_run(out, replace(new_header(options, cards, checks), correctness_only=correctness_only))
        cpus = best_cpu(self.machine.cards)
        cpu = cpus[0].apis["opencl"] if cpus else None
        contexts = [RunContext(card, cpu, run, self.environment, self.progress, self.stopwatch) for card in cards]
        rounds = Rounds(run, self.progress, self.stopwatch)
        try:
            self.progress.started(run, self.machine.problems)
            if budget is not None:
                for context in contexts:
                    context.search_until = self.started + SEARCH_SHARE * budget
            self._measure(rounds, contexts, plans, budget)
            if failed(run):
                self._refuse_broken_host(_devices_without_results(run))
            yield rounds
            seconds = self.stopwatch.lap()
            run.append(End(seconds=round(sum(seconds.values()), 1), phases=seconds))
        finally:
            for context in contexts:
                context.close()
            _write_csv(run)
            remember(run)

    def _measure(
        self, rounds: Rounds, contexts: Sequence[RunContext], plans: Mapping[int, Plan], budget: float | None
    ) -> None:
        """Take the first round of everything, with the main answers ahead. The tests and more rounds follow."""
        header = rounds.run.header
        options = header.options
        # A live check has a budget of its own, which it spends on the results that are undecided.
        spends_budget = not (options.rounds or options.quick or header.checks)
        planned_rounds = FEWEST_ROUNDS if spends_budget else options.most_rounds
        parts = {
            context.card.index: phases.parts_in_order(context.card, plans[context.card.index]) for context in contexts
        }
        schedule = phases.Phases(self.progress, list(chain(*parts.values())), planned_rounds, spends_budget)

        for context in contexts:
            self._prepare(parts[context.card.index], context, rounds, schedule)
        schedule.begin(phases.OTHER_RESULTS)
        waiting = [task for task in rounds.tasks if task.last_round < 0]
        rounds.measure(1, lambda task: True)
        self._show_first_round(waiting)

        schedule.begin(phases.TESTING)
        for context in contexts:
            for suite in plans[context.card.index]:
                with self.stopwatch.phase("testing correctness"):
                    suite.test(context)
            self._stop_workers(context)

        schedule.begin(phases.LATER_ROUNDS)
        rounds.measure(planned_rounds - 1, lambda task: bool(options.rounds) or not task.settled)
        until = deadlines(rounds.tasks, self.started, budget)
        if spends_budget and time.monotonic() < until.for_open_verdicts:
            schedule.begin(phases.FURTHER_ROUNDS)
            take_further_rounds(rounds, until)

    def _prepare(
        self, parts: Sequence[phases.Part], context: RunContext, rounds: Rounds, schedule: phases.Phases
    ) -> None:
        """Let each suite do what is done only once on a card, such as tuning."""
        for part in parts:
            schedule.begin_preparing(part)
            self._add_tasks(part.suite, [replace(case, card=part.card.index) for case in part.cases], context, rounds)
        self._stop_workers(context)

    def _add_tasks(self, suite: Suite, cases: Sequence[Case], context: RunContext, rounds: Rounds) -> None:
        """Add the suite's steps to the rounds. Take the first round of those that need not wait, and show it."""
        unshown: list[Task] = []
        rounds.wait_for_imports()  # a suite may tune by the host's clock
        with self.stopwatch.phase(f"preparing {suite.name}"):
            for step in suite.steps(cases, context):
                if rounds.run.header.correctness_only and not _tests_the_driver(step):
                    continue
                task = rounds.add(step, suite.name)
                if not step.at_once:
                    continue
                rounds.take(task, 0, cold=True)
                unshown.append(task)
                if suite.shows_each_case and step.worker is context.workers[-1]:
                    self._show_first_round(unshown)
                    unshown = []
        self._show_first_round(unshown)

    def _show_first_round(self, tasks: Sequence[Task]) -> None:
        self.progress.first_round([rounds[0] for task in tasks for rounds in task.taken.values()])

    def _stop_workers(self, context: RunContext) -> None:
        with self.stopwatch.phase("stopping workers"):
            context.stop()

    def _refuse_broken_host(self, devices_without_results: Sequence[DeviceInfo] = ()) -> None:
        """Raise InputError for a fault of the host itself, so that it is not reported as the driver's."""
        cause = host.fault(Path(self.environment[SCRATCH]), devices_without_results)
        if cause:
            raise InputError(f"this host is broken, not the driver: {cause}")


def _tests_the_driver(step: Step) -> bool:
    """Return whether the step verifies an output of the card's driver."""
    return step.worker.backend != "cpu" and not all(row.about.only_a_time for row in step.rows)


def new_header(options: Options, cards: list[Card], checks: str) -> Header:
    """Return the header of a run that starts now, on this host."""
    return Header(
        format=FORMAT,
        id=new_id(),
        started=datetime.now(UTC).isoformat(timespec="seconds"),
        version=__version__,
        options=options,
        environment=host.environment(),
        cards=cards,
        host_id=host.identity(),
        checks=checks,
    )


def _devices_without_results(run: Run) -> list[DeviceInfo]:
    """Return the devices on which no kernel ran at all. One that gave a wrong output did run."""
    working: set[tuple[int, str]] = set()
    for measurement in run.all(Measurement):
        if measurement.samples or measurement.status == "wrong":
            working.add((measurement.card, measurement.backend))
    for record in run.all(ConformanceRecord):
        if record.error is not None:
            working.add((record.card, record.backend))
    devices = []
    for card in run.header.cards:
        devices += [info for api, info in card.apis.items() if (card.index, api) not in working]
    return devices


def _write_csv(run: Run) -> None:
    """Write the run's CSV beside its file."""
    path = run.path.with_suffix(".csv")
    if run.all(Soak):
        from harness.benchmarks.soak.timeline import timeline  # it imports pandas, which is slow

        write_csv(timeline(run), path)
    else:
        write_results(results_of(run), path)


@contextmanager
def open_session(progress: Progress, backend: Api | None = None, drivers: Sequence[Path] = ()) -> Iterator[Session]:
    """Find this machine's devices, and give them empty compile caches that last until the `with` block ends.

    `drivers` are the paths of --driver.
    """
    stopwatch, started = Stopwatch(), time.monotonic()
    with fresh_caches() as environment:
        with stopwatch.phase("finding devices"):
            machine = discover(environment, drivers)
        if backend in (None, "opencl"):  # only OpenCL lets the user choose drivers
            machine.require_chosen_drivers()
        yield Session(machine, environment, progress, stopwatch, started)


def run_benchmarks(
    options: Options,
    out: Path,
    progress: Progress | None = None,
    plan: Plan | None = None,
    drivers: Sequence[Path] = (),
    correctness_only: bool = False,
    budget: float | None = None,
) -> Run:
    """Plan, tune and measure as `gpu-harness run` does, and return the run, which is stored in `out`.

    Bad input raises InputError. A failure of a kernel or a driver raises nothing, and becomes a result's status.
    """
    if budget is not None and (options.rounds or options.quick or options.exhaustive):
        raise InputError(
            "--budget decides how much is tuned and measured, so leave out --rounds, --quick and --exhaustive"
        )
    plan = plan or make_plan(options)
    with open_session(progress or Progress(), options.backend, drivers) as session:
        cards = session.machine.chosen(options.devices, options.backend)
        check_fit(plan, cards, options)
        plans = {card.index: plan for card in cards}
        with session.measuring(options, cards, plans, out, correctness_only=correctness_only, budget=budget) as rounds:
            return rounds.run
