"""Measuring again what is in doubt."""

import math
import time
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from synthetic import write_run

from harness.analysis.gate.baseline import Baseline
from harness.analysis.gate.check import judge, judge_against
from harness.analysis.gate.verdict import Rules
from harness.benchmarks.suite import Step
from harness.model.metrics import DEVICE_TIMER, HOST_CLOCK, About
from harness.model.options import Options
from harness.model.records import Measurement
from harness.runner import replay
from harness.runner.budget import deadlines, take_further_rounds
from harness.runner.rounds import Rounds, Task
from harness.worker.parent.handle import Worker
from harness.worker.parent.run_context import Progress, Stopwatch
from harness.worker.scratch import SCRATCH


class ScriptedWorker(Worker):
    """Gives the seconds that `script` returns for a row, without a worker, and notes each call's compile cache."""

    def __init__(self, script):
        super().__init__(0, "cuda", None, Options(), {SCRATCH: "scratch", "CUDA_CACHE_PATH": "first"})
        self.script, self.calls = script, []

    def start(self):
        pass

    def warm(self):
        return True

    def call(self, extra, function, rows):
        self.calls.append((rows[0].benchmark, self.environment["CUDA_CACHE_PATH"], self.environment[SCRATCH]))
        return [replace(row, samples=[self.script(row)]) for row in rows]


def scripted(folder, script, names, noise="unsteady", metrics=("call",), method=HOST_CLOCK, **how):
    """Rounds of a run that has one step for each name."""
    worker, run = ScriptedWorker(script), write_run(folder, [])
    tasks = []
    for name in names:
        about = About(noise=noise)
        rows = [Measurement(benchmark=name, metric=m, method=method, unit="us", about=about) for m in metrics]
        tasks.append(Task(Step(worker, SimpleNamespace(__module__="none"), rows, **how), "suite"))
    return worker, Rounds(run, Progress(), Stopwatch(), tasks)


@pytest.mark.parametrize(("lasting", "code"), [(False, 0), (True, 3)])
def test_a_live_check_plans_again_from_cold_caches(tmp_path, lasting, code):
    def slow_plan(row):
        return 3.0 if (row.benchmark, row.metric) == ("second", "plan") and (lasting or row.round == 0) else 1.0

    how = {"metrics": ("plan", "call"), "cold_metrics": ["plan"]}
    _, before = scripted(tmp_path, lambda row: 1.0, ["first", "second"], **how)
    worker, now = scripted(tmp_path, slow_plan, ["first", "second"], **how)
    for taking in (before, now):
        taking.measure(3, lambda task: True)
    assert sum(m.metric == "plan" for m in now.run.all(Measurement)) == 2
    baseline = Baseline([before.run])
    assert judge_against(baseline, now.run, Rules()).exit_code == 3

    worker.calls.clear()
    replay.settle(now, lambda run: judge_against(baseline, run, Rules()).verdicts, math.inf)
    assert judge_against(baseline, now.run, Rules()).exit_code == code
    names, caches, scratches = zip(*worker.calls, strict=True)
    assert names[:2] == ("first", "second") and len(set(caches) - {"first"}) == len(caches) / 2
    assert set(scratches) == {"scratch"} and worker.environment["CUDA_CACHE_PATH"] == "first"


def test_a_live_check_measures_again_what_usually_stops_after_two_rounds(tmp_path):
    _, before = scripted(tmp_path, lambda row: 1.0, ["build"], most_rounds=2)
    _, now = scripted(tmp_path, lambda row: 4.0 if row.round == 0 else 1.0, ["build"], most_rounds=2)
    for taking in (before, now):
        taking.measure(5, lambda task: True)
    assert judge(before.run, now.run, Rules()).exit_code == 3
    replay.settle(now, lambda run: judge_against(Baseline([before.run]), run, Rules()).verdicts, math.inf)
    assert judge(before.run, now.run, Rules()).exit_code == 0 and len(now.run.all(Measurement)) == 3


def test_a_run_goes_on_with_a_wide_interval_so_that_half_the_speed_is_found(tmp_path):
    scatter = [0.72, 1.0, 1.35, 0.85, 1.2]

    def run(factor, narrow):
        def script(row):
            return factor * (scatter[row.round % 5] if row.benchmark == "noisy" else 1)

        _, taking = scripted(tmp_path, script, ["noisy", "quiet"], noise="host")
        taking.measure(5, lambda task: not task.settled)
        if narrow:
            take_further_rounds(taking, deadlines(taking.tasks, 0, math.inf))
        return taking.run

    for narrow, outcome in ((False, "inconclusive"), (True, "regressed")):
        before = run(1, narrow)
        assert judge(before, run(1.9, narrow), Rules()).verdicts[0].outcome == outcome
        assert sum(m.benchmark == "quiet" for m in before.all(Measurement)) == 3


def rounds_taken(taking):
    return {task.step.rows[0].benchmark: len(task.taken["call"]) for task in taking.tasks}


def test_the_budget_goes_to_what_more_rounds_can_settle(tmp_path):
    times = {"quiet": [1], "one stall": [1, 5, 1.01, *[1] * 20], "hopeless": [1, 2, 4], "dear": [1, 5, 1.01]}

    def script(row):
        return times[row.benchmark][row.round % len(times[row.benchmark])]

    _, taking = scripted(tmp_path, script, times, noise="host")
    taking.measure(3, lambda task: True)
    taking.tasks[-1].seconds = 2000
    take_further_rounds(taking, deadlines(taking.tasks, time.monotonic(), -1))
    assert set(rounds_taken(taking).values()) == {3}
    take_further_rounds(taking, deadlines(taking.tasks, time.monotonic(), 1000))
    assert rounds_taken(taking) == {"quiet": 3, "one stall": 10, "hopeless": 3, "dear": 3}


def test_a_round_that_was_taken_at_once_is_not_taken_again(tmp_path):
    _, taking = scripted(tmp_path, lambda row: 1.0, ["early", "late"])
    taking.take(taking.tasks[0], 0, cold=True)
    taking.measure(2, lambda task: True)
    taken = [(m.benchmark, m.round) for m in taking.run.all(Measurement)]
    assert taken == [("early", 0), ("late", 0), ("early", 1), ("late", 1)]


def test_the_end_of_the_time_is_kept_for_what_a_check_needs(tmp_path):
    times = {"wide": [1, 1.3, 0.8], "unsettled": [1, 1.02, 0.98]}
    _, taking = scripted(tmp_path, lambda row: times[row.benchmark][row.round % 3], times, noise="host")
    taking.measure(3, lambda task: True)
    taking.tasks[1].seconds = 995
    take_further_rounds(taking, deadlines(taking.tasks, time.monotonic(), 1000))
    assert rounds_taken(taking)["unsettled"] == 3 < rounds_taken(taking)["wide"]


def test_only_a_users_budget_is_spent_on_what_decides_no_verdict(tmp_path):
    times = {"wide": [1, 1.3, 0.8], "unsettled": [1, 1.02, 0.98]}
    _, taking = scripted(tmp_path, lambda row: times[row.benchmark][row.round % 3], times, noise="host")
    taking.measure(3, lambda task: True)
    take_further_rounds(taking, deadlines(taking.tasks, started=time.monotonic() - 10, budget=None))
    assert rounds_taken(taking)["unsettled"] == 3 < rounds_taken(taking)["wide"]

    _, taking = scripted(tmp_path, lambda row: times["unsettled"][row.round % 3], ["unsettled"], noise="host")
    taking.measure(3, lambda task: True)
    take_further_rounds(taking, deadlines(taking.tasks, started=time.monotonic(), budget=1000))
    assert rounds_taken(taking)["unsettled"] > 3


def test_an_unclear_comparison_of_the_apis_gets_rounds_and_a_clear_one_does_not(tmp_path):
    gaps = {"clear": 2, "unclear": 1.1}

    def script(row):
        return [1, 1.02, 0.98][row.round % 3] * (gaps[row.benchmark] if row.backend == "opencl" else 1)

    _, taking = scripted(tmp_path, script, gaps, noise="host", metrics=["time"])
    opencl, others = scripted(tmp_path, script, gaps, noise="host", metrics=["time"])
    opencl.backend = "opencl"
    taking.tasks += others.tasks
    taking.measure(3, lambda task: True)
    take_further_rounds(taking, deadlines(taking.tasks, started=time.monotonic(), budget=None))
    assert [len(task.taken["time"]) > 3 for task in taking.tasks] == [False, True, False, True]


@pytest.mark.parametrize(("budget", "main", "other"), [(None, 10, 3), (1000, 10, 5), (1, 3, 3)])
def test_a_main_answer_gets_its_rounds_unless_the_users_budget_is_spent(tmp_path, budget, main, other):
    _, taking = scripted(tmp_path, lambda row: [1, 1.03, 0.97][row.round % 3], ["main", "other"], noise="host")
    taking.measure(3, lambda task: True)
    taking.tasks[0].step.wanted_rounds = 10
    taking.tasks[0].seconds = 100
    take_further_rounds(taking, deadlines(taking.tasks, started=time.monotonic() - 10, budget=budget))
    assert rounds_taken(taking) == {"main": main, "other": other}


def test_a_main_answer_that_is_settled_gets_no_further_round(tmp_path):
    _, taking = scripted(tmp_path, lambda row: 1.0, ["main"], noise="host", wanted_rounds=10)
    taking.measure(3, lambda task: True)
    take_further_rounds(taking, deadlines(taking.tasks, started=time.monotonic(), budget=None))
    assert rounds_taken(taking) == {"main": 3}


def test_the_main_answers_leave_the_open_verdicts_their_time(tmp_path):
    times = {"main": [1, 1.03, 0.97], "wide": [1, 1.3, 0.8]}
    _, taking = scripted(tmp_path, lambda row: times[row.benchmark][row.round % 3], times, noise="host")
    taking.measure(3, lambda task: True)
    taking.tasks[0].step.wanted_rounds = 5
    taking.tasks[0].seconds = 100
    take_further_rounds(taking, deadlines(taking.tasks, started=time.monotonic(), budget=None))
    assert [m.benchmark for m in taking.run.all(Measurement) if m.round == 3] == ["main", "wide"]


def test_a_wanted_fourth_and_fifth_round_let_one_percent_be_found(tmp_path):
    scatter = [1.0015, 1, 0.9986, 1.0011, 0.9995]  # as much as the rounds of vector_add on an H200

    def run(factor, wanted_rounds):
        how = {"noise": "device", "method": DEVICE_TIMER, "wanted_rounds": wanted_rounds}
        _, taking = scripted(tmp_path, lambda row: factor * scatter[row.round], ["kernel"], **how)
        taking.measure(3, lambda task: True)
        take_further_rounds(taking, deadlines(taking.tasks, started=time.monotonic(), budget=None))
        return taking.run

    for wanted_rounds, outcome in ((0, "inconclusive"), (5, "regressed")):
        [verdict] = judge(run(1, wanted_rounds), run(1.01, wanted_rounds), Rules(0.5)).verdicts
        assert verdict.outcome == outcome
