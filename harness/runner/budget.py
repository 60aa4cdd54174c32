"""Spending what is left of a run's time on further rounds of the results whose verdict is still open."""

import math
import time
from collections.abc import Iterable
from typing import NamedTuple

from harness.analysis.results import rounds_of
from harness.analysis.summary.api_rows import api_rows
from harness.analysis.summary.device import topic_of
from harness.grouping import grouped
from harness.model.options import ROUNDS
from harness.model.result import Result
from harness.model.store import Run
from harness.runner.rounds import FEWEST_ROUNDS, MOST_ROUNDS, Rounds, Task

SEARCH_SHARE = 0.4  # of the user's budget. After that, kernels are not tuned any more
# Without a budget, the open verdicts may take this share of the time so far, or so many seconds if that is more.
USUAL_SHARE, SECONDS_FOR_OPEN_VERDICTS = 0.1, 12


class Deadlines(NamedTuple):
    """When each kind of further round must end, by time.monotonic."""

    for_main_answers: float  # steps that have not had their wanted rounds
    for_open_verdicts: float  # results that are too wide to be a baseline, or to compare the APIs
    for_others: float  # results whose intervals could only become narrower


def _lacks_wanted_rounds(task: Task) -> bool:
    return bool(task.taken) and not task.failed and task.last_round + 1 < task.step.wanted_rounds and not task.settled


def deadlines(tasks: Iterable[Task], started: float, budget: float | None) -> Deadlines:
    """Return the deadlines of a run whose tasks have just had their fewest rounds."""
    if budget is not None:
        return Deadlines(started + budget, started + budget, started + budget)
    now = time.monotonic()
    seconds = max(USUAL_SHARE * (now - started), SECONDS_FOR_OPEN_VERDICTS)
    # The main answers are measured in the same rounds, and must not use up the time of the open verdicts.
    seconds += (ROUNDS - FEWEST_ROUNDS) * sum(task.seconds for task in tasks if _lacks_wanted_rounds(task))
    return Deadlines(for_main_answers=math.inf, for_open_verdicts=now + seconds, for_others=-math.inf)


def _can_gain(task: Task, rounds_so_far: int) -> bool:
    return bool(task.taken) and not task.failed and rounds_so_far < task.step.most_rounds and not task.is_hopeless


def _serves_a_check(task: Task) -> bool:
    """Return whether it is too wide to be a baseline as yet. The CPU's libraries are never checked."""
    return task.too_wide and task.step.worker.backend != "cpu"


def _unclear_between_apis(run: Run) -> list[Result]:
    """Return the results by which the summary compares the APIs, and which are too noisy to tell."""
    unclear: list[Result] = []
    for of_card in grouped(filter(topic_of, rounds_of(run)), lambda result: result.provenance.card).values():
        for row in api_rows(of_card):
            if row.agreement == "noisy":
                unclear += row.results.values()
    return unclear


def _affordable(tasks: Iterable[Task], rounds: Rounds, seconds: float) -> list[Task]:
    """Return those of the tasks, in their order, of which one round fits into the seconds."""
    chosen: list[Task] = []
    started = set()
    for task in tasks:
        worker = task.step.worker
        cost = task.seconds + (0 if worker in started else rounds.start_seconds.get(worker, 0))
        if cost <= seconds:
            seconds -= cost
            chosen.append(task)
            started.add(worker)
    return chosen


def _next_round(rounds: Rounds, until: Deadlines, kept_for_open_verdicts: float) -> list[Task]:
    """Return the tasks of the next round: the main answers, the open verdicts, and then the others."""
    tasks = sorted((task for task in rounds.tasks if _can_gain(task, rounds.done)), key=lambda task: task.seconds)
    unclear, others = [], []
    if rounds.done < ROUNDS:
        unclear = _unclear_between_apis(rounds.run)
        others = [task for task in tasks if not task.settled]
    open_verdicts = [task for task in tasks if _serves_a_check(task) or task.measures_any(unclear)]

    now = time.monotonic()
    chosen = _affordable(filter(_lacks_wanted_rounds, rounds.tasks), rounds, until.for_main_answers - now)
    others_end = until.for_others - (kept_for_open_verdicts if open_verdicts else 0)
    for candidates, end in ((open_verdicts, until.for_open_verdicts), (others, others_end)):
        # What is chosen already takes its part of the time.
        fitting = _affordable(dict.fromkeys([*chosen, *candidates]), rounds, end - now)
        chosen += [task for task in fitting if task not in chosen]
    return chosen


def take_further_rounds(rounds: Rounds, until: Deadlines) -> None:
    """Take further rounds until the deadlines, or until no result needs one. Of each kind, the cheapest go first."""
    kept_for_open_verdicts = min(SECONDS_FOR_OPEN_VERDICTS, (until.for_open_verdicts - time.monotonic()) / 2)
    while rounds.done < MOST_ROUNDS and (chosen := _next_round(rounds, until, kept_for_open_verdicts)):
        rounds.measure(1, chosen.__contains__)
