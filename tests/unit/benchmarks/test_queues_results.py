"""The references of `queues` and `atomics`, and what the commands make of the results of `queues`."""

import random

import numpy as np
import pytest
from msgspec.structs import replace
from pages import Page
from synthetic import make_card, write_run

from harness.analysis.device_runs import cards_of
from harness.analysis.results import results_of
from harness.benchmarks.kernels.atomics import added
from harness.benchmarks.queues import suite
from harness.benchmarks.queues.pool import FACTOR, advanced
from harness.errors import InputError
from harness.model.metrics import COPIES_AT_ONCE, EVENT_HAND_OVER, KERNELS_AT_ONCE
from harness.model.options import Options
from harness.model.records import ConformanceRecord
from harness.output.markdown import to_markdown
from harness.report import run as run_report
from harness.report.charts.sweeps import sweeps
from harness.repro.choose import choose

WIDTHS = {"cuda": 60, "opencl": 8}  # how many kernels each API can run at once


@pytest.mark.parametrize("seed", range(5))
def test_the_kernels_reference_equals_taking_every_step(seed):
    chance = random.Random(seed)
    start, term, steps = chance.getrandbits(32), chance.getrandbits(32), chance.randrange(2000)
    value = start
    for _ in range(steps):
        value = (value * FACTOR + term) % 2**32
    assert advanced(start, term, steps) == value


@pytest.mark.parametrize("seed", range(5))
def test_the_atomics_reference_equals_making_every_addition(seed):
    chance = random.Random(seed)
    n, counters, key = chance.randrange(1, 300), chance.choice([1, 16, 512]), chance.getrandbits(32)
    sums = [0] * counters
    for item in range(n):
        sums[item % counters] += sum(key + item + k for k in range(7))
    assert added(n, counters, key, adds=7).tolist() == [total % 2**32 for total in sums]


def test_the_atomics_reference_holds_at_the_largest_size():
    n, key = 2**31, 2**32 - 1
    exact = 256 * (n * (n - 1) // 2 + n * key) + n * (256 * 255 // 2)
    assert np.array_equal(added(n, 1, key, adds=256), [exact % 2**32])


@pytest.fixture
def run(tmp_path):
    """A run of `queues` on a GPU, with the suite's own cases and rows."""
    stored = write_run(tmp_path, [], cards=[make_card()])
    for case in suite.Queues().cases("queues", Options()):
        stored.append(case)
    for api, width in WIDTHS.items():
        values = [
            (suite.blank("gpu", KERNELS_AT_ONCE), width),
            (suite.blank("gpu", COPIES_AT_ONCE), 1.8),
            (suite.blank("gpu", EVENT_HAND_OVER), 100 * 5e-6),
        ]
        for variant, (queues, _) in suite.POINTS.items():
            values.append((suite.blank("gpu", KERNELS_AT_ONCE, variant), min(queues, width)))
        for number in range(3):
            for row, value in values:
                stored.append(replace(row, backend=api, round=number, samples=[value * (1 + number / 1000)]))
    return stored


def test_the_main_output_has_the_headlines_and_not_the_curves(run, monkeypatch):
    monkeypatch.setattr(run_report, "FEW_TIMINGS", 0)
    text = to_markdown(run_report.run_document(run))
    assert "60.1 kernels run at once on CUDA and 8.01 on OpenCL" in text
    assert "copies both ways" in text and "hand-over by event" in text
    assert "16 queues" not in text and "as fast" not in text
    assert "kernels at once, 16 queues with two each" in to_markdown(run_report.run_document(run, everything=True))


def test_each_curve_has_its_own_chart(run):
    [charts] = sweeps(cards_of(run, results_of(run)))
    assert [chart.title.partition(": ")[2] for chart in charts] == list(suite.CURVES.values())
    assert [sorted({point.x for point in chart.results}) for chart in charts] == [list(suite.QUEUE_COUNTS)] * 2


def test_the_page_has_the_curves_beside_the_other_results_of_queues(run, tmp_path):
    page = Page.of(tmp_path, run.path)
    assert "Roofline and caches" not in page.sections
    assert all(curve in page.section("Queues") for curve in suite.CURVES.values())
    assert "kernels at once" not in page.chart("CUDA against OpenCL")


@pytest.mark.parametrize("name", ["event order", "driver"])
def test_repro_does_not_take_the_order_of_events_for_a_built_in_function(run, name):
    failed = {"benchmark": "queues", "variant": "event order", "kind": "test", "status": "wrong", "error": 0}
    run.append(ConformanceRecord(card=0, backend="opencl", **failed))
    with pytest.raises(InputError, match="event order"):
        choose(run, name)
