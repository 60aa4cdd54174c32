"""Tuning the number of threads of a CPU's FFT library, in a worker. More threads are often slower."""

import math
from collections.abc import Callable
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
CLEARLY_WORSE = 1.4  # and beyond one that takes this many times as long, the search does not go on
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


def _near_the_best(counts: list[int], start: int, try_threads: Callable[[int], Trial]) -> list[Trial]:
    """Try `start`, and go on towards more threads and towards fewer until a count is clearly worse than the best."""
    place = counts.index(start) if start in counts else 0
    searched = [try_threads(counts[place])]
    for direction in (counts[place + 1 :], counts[:place][::-1]):
        for threads in direction:
            searched.append(try_threads(threads))
            if _cost(searched[-1]) > CLEARLY_WORSE * min(map(_cost, searched)):
                break
    return searched


def tune(blank: Trial, transform: Transform, seed: int, start: int = 1) -> list[Trial]:
    """Try thread counts from `start` on, time the best again, and return the trials with the winner last.

    Each is verified. FFTW searches for its plans only for the finalists of a small transform, where that is quick.
    """

    def try_threads(threads: int, stage: Literal["search", "final"] = "search") -> Trial:
        rough = stage == "search" or transform.points >= SLOW_TO_PLAN
        library = cpu_library(transform, blank.library, threads, seed, rough)
        seconds = median(sample_warm(library.resident, BUDGETS[stage]).seconds)
        return replace(blank, config={THREADS: threads}, stage=stage, value=1e6 * seconds)

    searched = _near_the_best(thread_counts(usable_cores()), start, try_threads)
    ranked = sorted(searched, key=_cost)
    finalists = [trial for trial in ranked[:FINALISTS] if _cost(trial) <= OUT_OF_REACH * _cost(ranked[0])]
    if len(finalists) == 1:
        return ranked[::-1]
    final = [try_threads(trial.config[THREADS], "final") for trial in finalists]
    return searched + sorted(final, key=_cost, reverse=True)
