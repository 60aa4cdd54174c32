"""Doubt is not a pass, and neither heat nor noise is blamed on the driver."""

import dataclasses
import math
import random

import pytest
from command import ROOT
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from synthetic import FakeResult, write_run

from harness.analysis.gate.check import judge
from harness.analysis.gate.verdict import Rules
from harness.analysis.stats import estimate, interval
from harness.model.device import Sensors
from harness.model.metrics import HOST_CLOCK
from harness.model.records import Measurement
from harness.model.store import Run, read_run


def test_no_result_of_a_real_default_run_passes_when_it_is_much_worse():
    run = read_run(ROOT / "results/example-h100.jsonl")
    worse = [
        replace(r, samples=[(0.4 if r.unit == "at once" else 2.5) * sample for sample in r.samples])
        if isinstance(r, Measurement) and not r.about.yardstick
        else r
        for r in run.records
    ]
    verdicts = judge(run, Run(run.path, run.header, worse), Rules()).verdicts
    # The size that `capacity` tries follows the free memory, so only its failure counts.
    rows = [j for j in verdicts if not j.before.is_conformance and j.before.benchmark != "capacity"]
    assert len(rows) > 160 and [j.before.title for j in rows if j.outcome == "passed"] == []


@given(
    st.sampled_from(["first_launch", "round_trip"]),
    st.floats(2.05, 9),
    st.lists(st.floats(0.1, 10), min_size=0, max_size=2),
    st.integers(0, 2),
)
def test_a_best_estimate_beyond_the_threshold_never_passes(tmp_path_factory, metric, factor, scatter, revision):
    def run(value, revision):
        factors = [1, *scatter, *(1 / x for x in scatter)]
        result = FakeResult(
            "latency", value, "us", metric, 0, method=HOST_CLOCK, rounds=factors, about={"revision": revision}
        )
        return write_run(tmp_path_factory.getbasetemp() / "doubt", [result], noise=0)

    assert judge(run(10, 1), run(10 * factor, revision), Rules()).exit_code in (1, 3)


@pytest.mark.parametrize(
    ("throttle", "value", "code"), [(("heat",), 800, 3), (("heat",), 1000, 0), (("power cap",), 800, 1), ((), 800, 1)]
)
def test_heat_makes_a_slowdown_inconclusive(tmp_path, throttle, value, code):
    fft = FakeResult("fft", 20_000 / value, "us", "device", 2**20, "real 1024x1024 single")  # which reads no sensors
    old = write_run(tmp_path, [FakeResult(), dataclasses.replace(fft, value=20)])
    new = write_run(tmp_path, [FakeResult(value=value, fields={"sensors": Sensors(throttle=throttle)}), fft], seed=1)
    result = judge(old, new, Rules())
    assert result.exit_code == code and all(("heat" in j.reason) == (code == 3) for j in result.verdicts)


def test_heat_in_one_kernel_excuses_no_other(tmp_path):
    def run(value, throttle):
        hot = FakeResult("hot", value, fields={"sensors": Sensors(throttle=throttle)})
        return write_run(tmp_path, [hot, FakeResult("cool", value, fields={"sensors": Sensors(temperature_c=50)})])

    result = judge(run(1000, ()), run(800, ("heat",)), Rules())
    assert {(j.before.benchmark, j.outcome) for j in result.verdicts} == {
        ("hot", "inconclusive"),
        ("cool", "regressed"),
    }


def test_one_stalled_round_among_many_holds_up_no_check_but_a_third_of_them_does(tmp_path):
    old = write_run(tmp_path, [FakeResult()])
    for stalled, code in ((1, 0), (4, 3)):
        new = write_run(tmp_path, [FakeResult(rounds=[9] * stalled + [1] * (12 - stalled))], seed=1)
        assert judge(old, new, Rules()).exit_code == code


@pytest.mark.parametrize("count", [10, 20])
def test_a_winsorized_interval_misses_no_more_often_than_it_says(count):
    draws = random.Random(count)
    runs = [[math.exp(draws.gauss(0, 0.1)) for _ in range(count)] for _ in range(2000)]
    misses = sum(not found.low < 1 < found.high for found in (interval(estimate(values), 0.1) for values in runs))
    assert 0.05 < misses / len(runs) < 0.11
