"""Tuning the number of threads of a CPU's FFT library, in a worker. More threads are often slower."""

import math
import time
from collections.abc import Callable
from itertools import pairwise
from statistics import median
from typing import Literal

from msgspec.structs import replace

from harness.benchmarks.fft.implementations import cpu_library
from harness.benchmarks.fft.transforms import Transform
from harness.model.launch import THREADS
from harness.model.records import Trial
from harness.worker.cores import usable_cores
from harness.worker.workload import Budget, sample_warm

BUDGETS = {
    "search": Budget(seconds=0.01, least=2, most=20, warm_up=0.002),
    "final": Budget(seconds=0.02, least=3, most=40, warm_up=0.005),
}
FINALISTS = 2
OUT_OF_REACH = 1.15  # a thread count that takes more than this many times as long as the best is no finalist
CLEARLY_WORSE = 1.4  # and after one that takes this many times as long, no fewer threads are tried
# FFTW's threads spin while they wait for each other. For as long as the OS keeps two of them on one core, a call takes
# many milliseconds. So a count that takes this many times as long as its neighbour may only have been stalled.
STALL_FACTOR = 3
PAUSE = 0.05  # seconds, in which such threads fall asleep. The OS then wakes them on separate cores
SLOW_TO_PLAN = 2**18  # points
PENALTY = 0.02  # the share that is added to a time for each doubling of the threads


def thread_counts(cores: int) -> list[int]:
    """Return the powers of two below the number of cores, and that number."""
    counts = []
    count = 1
    while count < cores:
        counts.append(count)
        count *= 2
    return [*counts, cores]


def _cost(trial: Trial) -> float:
    """Return a trial's time with a small penalty for its threads.

    A library may not use all the threads that it is given, so of two equal times the one on fewer threads should win.
    """
    assert trial.value
    return trial.value * (1 + PENALTY * math.log2(trial.config[THREADS]))


def _may_have_stalled(trial: Trial, neighbour: Trial) -> bool:
    return _cost(trial) > STALL_FACTOR * _cost(neighbour)


def _search(counts: list[int], start: int, try_threads: Callable[[int], Trial]) -> list[Trial]:
    """Try `start` and all larger counts, and then smaller ones until they get clearly worse. Return a trial for each.

    A trial that may have stalled does not end the search, and is repeated at the end.
    """
    place = counts.index(start) if start in counts else 0
    trials = {threads: try_threads(threads) for threads in counts[place:]}
    for more, fewer in pairwise(counts[place::-1]):
        trials[fewer] = try_threads(fewer)
        clearly_worse = _cost(trials[fewer]) > CLEARLY_WORSE * min(map(_cost, trials.values()))
        if clearly_worse and not _may_have_stalled(trials[fewer], trials[more]):
            break

    for neighbours in pairwise(sorted(trials)):
        faster, slower = sorted((trials[threads] for threads in neighbours), key=_cost)
        if _may_have_stalled(slower, faster):
            time.sleep(PAUSE)
            threads = slower.config[THREADS]
            trials[threads] = min(slower, try_threads(threads), key=_cost)
    return list(trials.values())


def tune(blank: Trial, transform: Transform, seed: int, start: int = 1) -> list[Trial]:
    """Try thread counts from `start` on, time the best again, and return the trials with the winner last.

    Each is verified. FFTW searches for its plans only for the finalists of a small transform, where that is quick.
    """

    def try_threads(threads: int, stage: Literal["search", "final"] = "search") -> Trial:
        rough = stage == "search" or transform.points >= SLOW_TO_PLAN
        library = cpu_library(transform, blank.library, threads, seed, rough)
        seconds = median(sample_warm(library.resident, BUDGETS[stage]).seconds)
        return replace(blank, config={THREADS: threads}, stage=stage, value=1e6 * seconds)

    searched = _search(thread_counts(usable_cores()), start, try_threads)
    ranked = sorted(searched, key=_cost)
    finalists = [trial for trial in ranked[:FINALISTS] if _cost(trial) <= OUT_OF_REACH * _cost(ranked[0])]
    if len(finalists) == 1:
        return ranked[::-1]
    final = [try_threads(trial.config[THREADS], "final") for trial in finalists]
    return searched + sorted(final, key=_cost, reverse=True)
