"""The order in which a run prepares its benchmarks, and what the progress display is told of that."""

from itertools import pairwise
from types import SimpleNamespace

import pytest
from synthetic import make_card

from harness.model.options import Options
from harness.runner import phases
from harness.runner.plan import make_plan


def parts_of_a_default_run(kind):
    return phases.parts_in_order(make_card(kind=kind), make_plan(Options()))


@pytest.mark.parametrize("kind", ["gpu", "cpu"])
def test_throughput_latency_and_the_fft_come_first_and_no_case_is_lost(kind):
    parts = parts_of_a_default_run(kind)
    assert [part.suite.name for part in parts[:3]] == ["kernels", "latency", "fft"]
    first = {case.benchmark for case in parts[0].cases}
    assert {"copy", "fp32"} <= first and ("gemm" in first) == (kind == "gpu")
    assert sum(len(part.cases) for part in parts) == sum(map(len, make_plan(Options()).values()))


def test_the_phases_follow_each_other_from_the_start_to_the_end():
    spans, parts = [], parts_of_a_default_run("cpu")
    schedule = phases.Phases(SimpleNamespace(phase=lambda name, *span: spans.append(span)), parts, 3, further=True)
    for part in parts:
        schedule.begin_preparing(part)
    for name in (phases.OTHER_RESULTS, phases.TESTING, phases.LATER_ROUNDS, phases.FURTHER_ROUNDS):
        schedule.begin(name)
    assert spans[0][0] == 0 and spans[-1][1] == pytest.approx(1)
    assert all(start < end == following[0] for (start, end), following in pairwise(spans))
