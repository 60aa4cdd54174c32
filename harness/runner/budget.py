"""Spending what is left of a run's time on further rounds of the results whose verdict is still open."""

import math
import time
from collections.abc import Iterable
from typing import NamedTuple

from harness.model.options import ROUNDS
from harness.runner.rounds import MOST_ROUNDS, Rounds, Task

FEWEST_ROUNDS = 3  # which every result gets, whatever the budget
SEARCH_SHARE = 0.4  # of the user's budget. After that, kernels are not tuned any more
# Without a budget, further rounds may take this share of the time so far. Those that a check needs may take
# SECONDS_FOR_CHECKS if that is more.
USUAL_SHARE, SECONDS_FOR_CHECKS = 0.1, 12


class Deadlines(NamedTuple):
    """When further rounds must end, by time.monotonic."""

    for_checks: float  # those of results that are too wide to be a baseline
    for_others: float = math.inf  # the others end by then too, and leave the last part of the time to those
    for_main_answers: float = math.inf  # those of steps that have not had their wanted rounds


def deadlines(started: float, budget: float | None) -> Deadlines:
    """Return the deadlines of a run that has just had its fewest rounds."""
    if budget is not None:
        return Deadlines(for_checks=started + budget, for_main_answers=started + budget)
    now = time.monotonic()
    usual = USUAL_SHARE * (now - started)
    return Deadlines(for_checks=now + max(usual, SECONDS_FOR_CHECKS), for_others=now + usual)


def _serves_a_check(task: Task) -> bool:
    """Return whether it is too wide to be a baseline as yet. The CPU's libraries are never checked."""
    return task.too_wide and task.step.worker.backend != "cpu"


def _lacks_wanted_rounds(task: Task) -> bool:
    return not task.failed and bool(task.taken) and task.last_round + 1 < task.step.wanted_rounds


def _is_open(task: Task, rounds_so_far: int) -> bool:
    if task.failed or not task.taken or rounds_so_far >= task.step.most_rounds or task.is_hopeless:
        return False
    return _serves_a_check(task) or (not task.settled and rounds_so_far < ROUNDS)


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


def take_further_rounds(rounds: Rounds, until: Deadlines) -> None:
    """Take rounds of the open results until the deadlines.

    The main answers go first, then those that a check needs, and then the cheapest.
    """
    kept_for_checks = min(SECONDS_FOR_CHECKS, (until.for_checks - time.monotonic()) / 2)
    while rounds.done < MOST_ROUNDS:
        open_tasks = sorted((task for task in rounds.tasks if _is_open(task, rounds.done)), key=lambda t: t.seconds)
        for_checks = list(filter(_serves_a_check, open_tasks))
        now = time.monotonic()
        others_end = min(until.for_others, until.for_checks - (kept_for_checks if for_checks else 0))
        chosen = _affordable(filter(_lacks_wanted_rounds, rounds.tasks), rounds, until.for_main_answers - now)
        for candidates, end in ((for_checks, until.for_checks), (open_tasks, others_end)):
            # What is chosen already takes its part of the time.
            fitting = _affordable(dict.fromkeys([*chosen, *candidates]), rounds, end - now)
            chosen += [task for task in fitting if task not in chosen]
        if not chosen:
            return
        rounds.measure(1, chosen.__contains__)
