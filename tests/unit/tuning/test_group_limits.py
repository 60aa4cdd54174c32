"""The search on simulated cards that limit the size of work-groups."""

import itertools
import random
from types import SimpleNamespace

import pytest
from msgspec.structs import replace
from synthetic import make_card

from harness.benchmarks.kernels.builtin import APPS, PEAK_KERNELS, find
from harness.benchmarks.kernels.cases import ref_of
from harness.benchmarks.kernels.suite import Kernels
from harness.errors import Crashed, Failure, Hung, Unsupported, WrongResult
from harness.model.options import Options
from harness.model.records import Case, Trial
from harness.tuning import search, trials
from harness.tuning.prebuild import Prebuilder, Upcoming
from harness.worker.parent.handle import Worker
from harness.worker.parent.run_context import Progress, RunContext, Stopwatch

OPENCL = replace(make_card().apis["opencl"], features=("fp64", "fp16", "dot"))
DEFAULT = list(dict.fromkeys(b.name for b in PEAK_KERNELS + APPS))


class Records(list):
    header = None


def tuned(name, limit=1024, failure=None, **options):
    """The steps and the records. Work-groups over `limit` give `failure`, or else do not fit the device."""

    class Simulated(Worker):
        def call(self, extra, function, ref, size, config, *rest):
            if (items := ref.benchmark.group_size(size, config)) > limit and rest[1:2] != (False,):
                raise failure(f"a group of {items}")
            return size if function is trials.affordable_size else 1 / items

    info, run = replace(OPENCL, max_group_size=1024 if failure else limit), Records()
    run.header = SimpleNamespace(options=Options(**options or {"quick": True}))
    context = RunContext(replace(make_card(), apis={"opencl": info}), None, run, {}, Progress(), Stopwatch())
    context.opened["opencl", True, False] = Simulated(0, "opencl", info, context.options, {})
    suite = Kernels()
    cases = [Upcoming(ref_of(case), case) for case in suite.cases(name, Options(sizes=(2**16,)))]
    return list(suite._tuned(cases, context, Prebuilder(context))), run


def tried(run):
    return [(trial.config["WG"], trial.status) for trial in run if isinstance(trial, Trial)]


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr("harness.tuning.tuner.BUDGET", {("gpu", True): 0, ("gpu", False): 99})
    monkeypatch.setattr("harness.tuning.tuner.Tuner.draw_power", lambda tuner: None)


@pytest.mark.parametrize("name", DEFAULT)
def test_each_benchmark_finds_a_configuration_at_any_limit_down_to_16(name):
    limits = 16, 48, random.Random(name).randrange(17, 256)
    for limit, failure in itertools.product(limits, [None, Unsupported, WrongResult]):
        steps, _ = tuned(name, limit, failure)
        assert steps and all(not step.failure and step.rows[0].config["WG"] <= limit for step in steps)


@pytest.mark.parametrize("name", DEFAULT)
def test_below_that_it_is_skipped_with_the_reason(name):
    for failure, reason in ((None, "and the device allows 15"), (Unsupported, "a group of")):
        steps, _ = tuned(name, 15, failure)
        assert steps and all(step.failure.status == "skipped" and reason in str(step.failure) for step in steps)


def test_the_reason_names_the_smallest_group_that_would_do():
    assert "work-groups of 16" in str(tuned("reduction", 8)[0][0].failure)


def test_a_device_whose_groups_are_one_row_gets_only_such():
    flat = replace(OPENCL, capabilities={"work-items along y": 1, "work-items along z": 1})
    assert [{c["WG"] for c in find(name, "").configs(4096, flat)} for name in ("blur", "stencil")] == [{16}, {16, 64}]


@pytest.mark.parametrize("options", [{"quick": False}, {"exhaustive": True}])
def test_a_large_card_tries_no_group_that_is_in_reserve(options):
    _, run = tuned("memset", **options)
    assert tried(run)[0] == (256, "ok") and {items for items, _ in tried(run)} == {64, 128, 256, 512, 1024}


def test_a_small_card_tunes_among_those():
    _, run = tuned("memset", 48, Unsupported, quick=False)
    assert tried(run)[:4] == [(256, "skipped"), (128, "skipped"), (64, "skipped"), (32, "ok")]
    assert set(tried(run)[4:]) == {(32, "ok"), (16, "ok")}


@pytest.mark.parametrize("failure", [WrongResult, Crashed, Failure])
def test_when_large_groups_fail_smaller_ones_are_tried(failure):
    [step], run = tuned("memset", 32, failure)
    assert tried(run) == [*((items, failure.status) for items in (256, 128, 64)), (32, "ok")] and not step.failure


def test_a_launch_too_slow_for_a_round_is_skipped_and_not_left_to_hang():
    [step], _ = tuned("memset", quick=True, timeout=3 / 256)
    assert step.failure.status == "skipped" and "too long for --timeout" in str(step.failure)


def test_a_hang_ends_the_search():
    [step], run = tuned("memset", 32, Hung)
    assert step.failure.status == "hung" and not tried(run)


@pytest.mark.parametrize(("limit", "same"), [(32, True), (16, False)])
def test_reduction_has_other_sources_only_where_it_needs_them(limit, same):
    [usual], [case] = ([r for r in tuned("reduction", most)[1] if isinstance(r, Case)] for most in (1024, limit))
    assert [usual.hashes[api] == case.hashes[api] for api in ("cuda", "opencl")] == [same, same]


def test_intels_cpu_runtime_gets_no_vectors_of_halves_unless_they_are_asked_for():
    def widths(name, info, **config):
        return {c["VEC"] for c in search.candidates(find(name, ""), 1024, info, Options(config=config))}

    intel = replace(OPENCL, kind="cpu", platform="Intel(R) OpenCL, OpenCL 3.0 LINUX")
    assert (widths("fp16", intel), widths("fp16", intel, VEC=4)) == ({1}, {4})
    assert widths("fp32", intel) == widths("fp16", OPENCL) == {1, 2, 4, 8}
