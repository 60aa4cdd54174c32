"""Helpers compile ahead of the search."""

from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from msgspec.structs import replace

from harness.benchmarks.kernels.cases import ref_of
from harness.benchmarks.kernels.suite import Kernels
from harness.machine import discover
from harness.model.options import Options
from harness.tuning import prebuild, trials
from harness.worker.parent.helpers import Helpers, Job
from harness.worker.parent.process import fresh_caches
from harness.worker.parent.run_context import Progress, RunContext, Stopwatch
from harness.worker.scratch import SCRATCH

OPTIONS = Options(config={"VEC": 4, "GRAIN": 1}, sizes=(1024,))


@pytest.fixture
def teams(monkeypatch):
    """The helpers that get started, on a host with four cores."""
    started = []

    def remembered(*args):
        started.append(Helpers(*args))
        return started[-1]

    monkeypatch.setattr("harness.machine.limits.usable_cores", lambda: 4)
    monkeypatch.setattr("harness.machine.limits.ROOM_EACH", 1)
    monkeypatch.setattr(prebuild, "JOBS_EACH", {"gpu": 1, "cpu": 1})
    monkeypatch.setattr(prebuild, "MOST_HELPERS", {"gpu": 2, "cpu": 2})
    monkeypatch.setattr(prebuild, "Helpers", remembered)
    return started


@pytest.fixture
def run_context(cpu_alone):
    with fresh_caches() as environment:
        environment |= {name: value or "" for name, value in cpu_alone.items()}
        [card] = discover.best_cpu(discover.discover(environment).cards)
        run = SimpleNamespace(header=SimpleNamespace(options=OPTIONS))
        with closing(RunContext(card, None, run, environment, Progress(), Stopwatch())) as context:
            yield context


def upcoming(*names):
    return [prebuild.Upcoming(ref_of(case), case) for name in names for case in Kernels().cases(name, OPTIONS)]


def kept_builds(context):
    return sum(len(path.name) == 64 for path in Path(context.environment[SCRATCH]).iterdir())


@pytest.mark.parametrize("kind", ["gpu", "cpu"])
def test_helpers_work_only_between_the_cases_and_go_when_they_are_done(teams, run_context, kind):
    card, others = run_context.card, set(psutil.Process().children())
    card.kind = card.apis["opencl"].kind = kind
    cases, builds, processes = upcoming("memset", "copy", "triad"), [], []
    with prebuild.prebuilding(run_context, cases) as prebuilder:
        assert kept_builds(run_context) == 0
        for case in cases:
            prebuilder.compile_for(case)
            assert all(work.done() for work in teams[0]._working)
            builds.append(kept_builds(run_context))
            processes.append(len(set(psutil.Process().children()) - others))
    assert builds == [2, 2, 3] and processes == [3, 3, 1]


def test_the_helpers_of_two_apis_take_their_turns_together(teams, run_context):
    card, others = run_context.card, set(psutil.Process().children())
    card.kind = card.apis["opencl"].kind = "gpu"
    card.apis["cuda"] = replace(card.apis["opencl"], loader={"OF_ITS_OWN": "cache"})  # OpenCL stands in for CUDA
    cases = upcoming("memset", "copy", "triad")
    with prebuild.prebuilding(run_context, cases) as prebuilder:
        assert len(teams) == 2
        prebuilder.compile_for(cases[0])
        assert [len(jobs) for jobs in prebuilder.waiting.values()] == [1, 1]
        prebuilder.compile_for(cases[2])
        assert len(set(psutil.Process().children()) - others) == 2 and kept_builds(run_context) >= 3


def test_a_helper_that_dies_leaves_the_jobs_to_the_others(run_context):
    info = run_context.card.apis["opencl"]
    jobs = []
    for ref, case in upcoming("memset", "copy", "triad"):
        calls = ref.benchmark.calls("opencl", case.size, ref.benchmark.configs(case.size)[0])
        jobs.append(Job(trials.compile_calls, (ref, calls)))
    with closing(Helpers(2, info, OPTIONS, run_context.environment)) as helpers:
        helpers.wait_until_open()
        helpers.begin([Job(trials.compile_calls, (None, [])), *jobs])  # an error of Python's counts as a crash
        helpers.finish()
        assert sorted(process.alive for process in helpers.processes) == [False, True]
    assert kept_builds(run_context) == 3
