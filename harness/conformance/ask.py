"""Handing conformance tests to a card's workers. A test that does not compile, crashes or hangs fails no other test."""

import dataclasses
import math
from collections import deque
from collections.abc import Callable, Container, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import NamedTuple

from harness.conformance import examine, programs
from harness.conformance.batches import batches_for
from harness.conformance.compare import CaseOutcome
from harness.conformance.examine import Batch, ConformanceTest
from harness.conformance.program_bugs import ProgramBug, known_for_program, possible_causes
from harness.errors import FAILED, Failure, Hung, Status
from harness.machine import limits
from harness.worker.parent.handle import Worker

MAX_WORKERS = 7  # for each API
MIN_BATCHES_PER_WORKER = 3  # fewer are not worth starting a process for
POLL_SECONDS = 0.05

Outcome = Sequence[CaseOutcome] | Failure  # of one test
Outcomes = dict[ConformanceTest, Outcome]


class Finished(NamedTuple):
    """What came of one batch."""

    worker: Worker  # the main one of its API
    outcomes: Outcomes
    known_causes: dict[ConformanceTest, Sequence[ProgramBug]]  # of the programs that failed through known bugs


def run_batch(worker: Worker, batch: Batch, wanted: Container[ConformanceTest]) -> Outcomes:
    """Build a batch and run its wanted tests. If the build fails, split the batch until the test at fault is alone."""
    tests = [test for test in batch if test in wanted]
    outcomes: Outcomes = {}
    if not tests:
        return outcomes
    try:
        worker.call(0, examine.build_batch, batch)
    except Failure as failure:
        if len(batch) == 1 or worker.given_up:
            return dict.fromkeys(tests, failure)
        # After a hang each test is built alone, since halving would wait out the time limit at every step.
        size = 1 if isinstance(failure, Hung) else math.ceil(len(batch) / 2)
        for start in range(0, len(batch), size):
            outcomes |= run_batch(worker, batch[start : start + size], wanted)
        return outcomes
    for test in tests:
        try:
            outcomes[test] = worker.call(0, examine.run_test, batch, test)
        except Failure as failure:
            outcomes[test] = failure
    return outcomes


def _status(outcome: Outcome) -> Status:
    if isinstance(outcome, Failure):
        return outcome.status
    return "wrong" if any(case.wrong_count for case in outcome) else "ok"


def known_causes(worker: Worker, test: ConformanceTest, outcome: Outcome) -> Sequence[ProgramBug]:
    """Return the known bugs without which a program that failed is right, or none."""
    number, status = programs.number_of(test.name), _status(outcome)
    if not number or status not in FAILED:
        return ()
    if bug := known_for_program(number, status, worker.device):
        return [bug]
    for bugs in possible_causes(programs.tree_of(number), status, worker.device):
        rewritten = test._replace(avoiding=tuple(bug.name for bug in bugs))
        if _status(run_batch(worker, (rewritten,), [rewritten])[rewritten]) == "ok":
            return bugs
    return ()


class _Team:
    """One API's worker, the copies of it that use spare cores, and the batches that they share."""

    def __init__(self, main: Worker, tests: Sequence[ConformanceTest], api_count: int) -> None:
        self.main = main
        self.wanted = set(tests)
        self.waiting = deque(batches_for(tests, main.device))
        worth_starting = len(self.waiting) // MIN_BATCHES_PER_WORKER
        room_for = limits.most_workers(main.device) // api_count
        size = min(MAX_WORKERS, worth_starting, room_for)
        self.main_works = False  # it has passed the device's self-test, which the spares leave out
        self.spares = [dataclasses.replace(main, times_kernels=False) for _ in range(size - 1)]

    @property
    def members(self) -> list[Worker]:
        return [self.main, *self.spares]

    def open_device(self) -> None:
        self.main_works = self.main.warm()

    def work(self, member: Worker, finished: SimpleQueue[Finished]) -> None:
        """Run batches until none are left. A spare worker that cannot open the device leaves them to the others."""
        if member is not self.main and not (self.main_works and member.warm()):
            return
        while True:
            try:
                batch = self.waiting.popleft()
            except IndexError:  # another thread may take the last batch at any moment, so we cannot look first
                return
            outcomes = run_batch(member, batch, self.wanted)
            causes = {test: known_causes(member, test, outcome) for test, outcome in outcomes.items()}
            finished.put(Finished(self.main, outcomes, causes))

    def cancel(self, member: Worker) -> None:
        """Stop a worker for good, so that the thread which waits for it ends."""
        self.waiting.clear()
        member.given_up = Failure("the tests were interrupted")
        member.stop()


def run_tests(tests: Mapping[Worker, Sequence[ConformanceTest]], report: Callable[[Finished], None]) -> None:
    """Run each API's tests, and `report` the outcomes of each batch as it ends, in the caller's thread.

    Nothing is timed and a compiler uses one core, so all APIs work at once, with further workers on spare cores.
    """
    teams = [_Team(worker, tests[worker], len(tests)) for worker in tests if tests[worker]]
    with ThreadPoolExecutor(MAX_WORKERS * len(tests)) as pool, ExitStack() as on_error:
        for team in teams:
            for member in team.members:
                on_error.callback(team.cancel, member)
                member.modules.add(examine.__name__)
                member.start()
        # The main workers open the device first, as PoCL can fail when two processes build the same program at once.
        list(pool.map(_Team.open_device, teams))
        finished: SimpleQueue[Finished] = SimpleQueue()
        jobs = []
        for team in teams:
            jobs += [pool.submit(team.work, member, finished) for member in team.members]
        while not all(job.done() for job in jobs) or not finished.empty():
            with suppress(Empty):
                report(finished.get(timeout=POLL_SECONDS))
        for job in jobs:
            job.result()
        on_error.pop_all()
    _dismiss_spares(teams)


def _dismiss_spares(teams: Sequence[_Team]) -> None:
    """End the spare workers. All are killed before any is waited for, so that they end at the same time."""
    processes = []
    for team in teams:
        processes += [spare.dismiss() for spare in team.spares]
    for process in processes:
        if process:
            process.close()
