"""Measuring in rounds. In a round, the workers take their turns one after another, each in a fresh process."""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Container, Iterable
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from itertools import product
from typing import NamedTuple

from msgspec.structs import replace

from harness.analysis.stopping import never_narrow, settled, too_wide
from harness.benchmarks.suite import Step
from harness.errors import Failure
from harness.model.apis import api_name
from harness.model.records import Code, Measurement
from harness.model.result import Quantity, Result
from harness.model.store import Run
from harness.worker.cores import usable_cores
from harness.worker.evidence import kept
from harness.worker.parent.handle import Worker
from harness.worker.parent.process import Process
from harness.worker.parent.run_context import Progress, Stopwatch

FEWEST_ROUNDS = 3  # which every result gets, whatever the budget
MOST_ROUNDS = 20  # for a result whose interval stays wide
CORES_FOR_STARTING_EARLY = 8  # with fewer, a worker that imports its libraries would disturb the one that measures
LONGEST_REASON = 4000  # characters


@dataclass(eq=False)
class Task:
    """A step, with what its rounds have given so far."""

    step: Step
    suite: str
    taken: dict[str, list[Measurement]] = field(default_factory=lambda: defaultdict(list))  # by metric
    failed: bool = False  # it gets no further rounds
    seconds: float = 0  # how long its last round took
    last_round: int = -1

    @property
    def settled(self) -> bool:
        """Whether its rounds agree so well that another could not change a verdict."""
        round_count = max((len(rounds) for rounds in self.taken.values()), default=0)
        if round_count < FEWEST_ROUNDS:
            return False
        return all(settled(rounds) for rounds in self.taken.values())

    @property
    def too_wide(self) -> bool:
        """Whether one of its results has an interval too wide to serve as a baseline."""
        if self.failed:
            return False
        return any(too_wide(rounds, _is_on_gpu(self.step.worker)) for rounds in self.taken.values())

    @property
    def is_hopeless(self) -> bool:
        """Whether all of its results that are too wide would stay so, as on a noisy host."""
        on_gpu = _is_on_gpu(self.step.worker)
        wide = [rounds for rounds in self.taken.values() if too_wide(rounds, on_gpu)]
        return bool(wide) and all(never_narrow(rounds, on_gpu, MOST_ROUNDS) for rounds in wide)

    def measures_any(self, results: Iterable[Result]) -> bool:
        """Return whether it gives one of these results."""
        worker, rows = self.step.worker, self.step.rows
        measured = {(Quantity(row.benchmark, row.variant, row.metric, row.library), row.size) for row in rows}
        for result in results:
            same_device = result.provenance.card == worker.card and result.backend == worker.backend
            if same_device and (result.quantity, result.size) in measured:
                return True
        return False


Wanted = Callable[[Task], bool]


class Turn(NamedTuple):
    """One worker's part of one round."""

    round: int
    worker: Worker


def _is_on_gpu(worker: Worker) -> bool:
    return worker.info is not None and worker.info.kind == "gpu"


@dataclass
class Rounds:
    """Takes rounds of a run's tasks, and appends each measurement to the run."""

    run: Run
    progress: Progress
    stopwatch: Stopwatch
    tasks: list[Task] = field(default_factory=list)
    done: int = 0  # the number of rounds so far
    start_seconds: dict[Worker, float] = field(default_factory=dict)  # how long each worker last took to start

    def add(self, step: Step, suite: str) -> Task:
        """Return a new task for the step. Its worker's processes will import the step's code as they start."""
        task = Task(step, suite)
        self.tasks.append(task)
        step.worker.modules.add(step.function.__module__)
        return task

    def measure_again(self, wanted: Wanted, cold: bool) -> None:
        """Take one more round of the wanted tasks, even of those that usually stop after a few rounds.

        With `cold`, the round starts from empty compile caches. A worker then repeats all its steps that need those,
        because they depend on each other: the first loads a library, and the later ones find some code compiled.
        """
        again = [task for task in self.tasks if not task.failed and wanted(task)]
        cold_workers: set[Worker] = set()
        if cold:
            cold_workers = {task.step.worker for task in again if task.step.cold_metrics}
            again += [task for task in self.tasks if task.step.worker in cold_workers and task.step.cold_metrics]
        for task in again:
            task.step.most_rounds = sys.maxsize
        with ExitStack() as stack:
            for worker in cold_workers:
                stack.enter_context(worker.with_empty_caches())
            self.measure(1, lambda task: task in again, cold_workers)

    def measure(self, count: int, wanted: Wanted, cold_workers: Container[Worker] = ()) -> None:
        """Take `count` rounds of the wanted tasks. `wanted` is asked anew in each round.

        `cold_workers` have empty compile caches, as every worker has in the run's first round.
        """
        total_rounds = self.done + count
        workers = self._workers()
        turns = [Turn(number, worker) for number, worker in product(range(self.done, total_rounds), workers)]

        exiting: Process | None = None  # the last turn's process, which exits while the next one starts
        for turns_done, turn in enumerate(turns):
            worker = turn.worker
            tasks = self._due(turn, wanted)
            if not tasks:
                continue
            with self.stopwatch.phase("starting workers"):
                if any(not task.step.failure for task in tasks):
                    started = time.monotonic()
                    if not worker.is_started:  # its imports must be waited for, so the others' cost no time
                        worker.start()
                        self._start_next_processes(worker)
                    worker.warm()
                    self.start_seconds[worker] = time.monotonic() - started
                if exiting:
                    exiting.close()
            for tasks_done, task in enumerate(tasks):
                what = f"{task.step.rows[0].benchmark} on {api_name(worker.backend)}"
                fraction = (turns_done + tasks_done / len(tasks)) / len(turns)
                self.progress.working(f"round {turn.round + 1}: {what}", fraction)
                self.take(task, turn.round, cold=turn.round == 0 or worker in cold_workers)
            if worker.info and worker.info.exclusive:  # the next worker cannot open the device until this one is gone
                worker.stop()
            exiting = worker.dismiss()
        if exiting:
            exiting.close()
        self.done = total_rounds

    def take(self, task: Task, number: int, cold: bool) -> None:
        """Take one round of a task in its worker's present process. After the first, keep its compiled code."""
        worker = task.step.worker
        if any(row.about.noise != "device" for row in task.step.rows):
            self.wait_for_imports()
        elif worker.running:
            self._start_next_processes(worker)
        with self.stopwatch.phase(f"measuring {task.suite}"):
            self._take_round(task, number, cold)
        task.last_round = number
        if number == 0 and worker.info and worker.running and not task.step.failure:
            with self.stopwatch.phase("keeping code"):
                self._keep_code(task.step)

    def _due(self, turn: Turn, wanted: Wanted) -> list[Task]:
        """Return the tasks to measure in this turn."""
        due = []
        for task in self.tasks:
            if task.step.worker is not turn.worker or task.failed:
                continue
            if task.last_round < turn.round < task.step.most_rounds and wanted(task):
                due.append(task)
        return due

    def _start_next_processes(self, worker: Worker) -> None:
        """Let a process stand by for each worker of this card that may get another round, if there are spare cores."""
        if not _is_on_gpu(worker) or usable_cores() < CORES_FOR_STARTING_EARLY:
            return
        for task in self.tasks:
            other = task.step.worker
            if other.card == worker.card and not task.failed and task.last_round + 1 < task.step.most_rounds:
                other.stand_by()

    def wait_for_imports(self) -> None:
        """Wait until no worker is importing, since that load would slow what the host's clock times."""
        with self.stopwatch.phase("starting workers"):
            for worker in self._workers():
                worker.finish_importing()

    def _workers(self) -> list[Worker]:
        return list(dict.fromkeys(task.step.worker for task in self.tasks))

    def _keep_code(self, step: Step) -> None:
        """Store the step's compiled code in the run. If the driver fails here, `explain` only has less evidence."""
        row = replace(step.rows[0], card=step.worker.card, backend=step.worker.backend)
        already_kept = {code.digest for code in self.run.all(Code)}
        with suppress(Failure):
            for record in step.worker.call(0, kept, row, step.also_kept, already_kept):
                self.run.append(record)

    def _take_round(self, task: Task, number: int, cold: bool) -> None:
        """Measure one round of the task, and store its rows. A failure becomes their status, and ends the task."""
        step, worker = task.step, task.step.worker
        rows = [replace(row, card=worker.card, backend=worker.backend, round=number) for row in step.rows]
        try:
            if step.failure:
                raise step.failure
            started = time.monotonic()
            rows = worker.call(step.extra_seconds, step.function, rows, *step.args)
            task.seconds = time.monotonic() - started
            # The worker may have fallen back on another timer. The method is part of a result's key, so a failure in
            # a later round must carry the same one, or it would count as a separate result.
            methods = {row.metric: row.method for row in rows}
            step.rows = [replace(row, method=methods.get(row.metric, row.method)) for row in step.rows]
        except Failure as failure:
            task.failed = True
            rows = [replace(row, status=failure.status, reason=str(failure)[:LONGEST_REASON]) for row in rows]
        for row in rows:
            if row.metric in step.cold_metrics and row.status == "ok" and not cold:
                continue  # it only timed a hit in the compile cache
            self.run.append(row)
            if row.samples:
                task.taken[row.metric].append(row)
