"""Every device and API on this machine, for the tests that run kernels in the test process itself."""

import os
from functools import cache

import pytest

from harness.lanes.process import fresh_caches
from harness.machine import limits
from harness.machine.discover import discover
from harness.runs.records import Measurement, Options
from harness.suites.kernels import measure
from harness.tuning import search, trials
from harness.worker.rig import Rig

_caches = fresh_caches()
os.environ.update(_caches.__enter__())

CARDS = discover({}).cards
SIDES = {f"{card.kind}{card.index}-{api}": side for card in CARDS for api, side in card.sides.items()}
assert SIDES, "the tests need an OpenCL or CUDA device"


@cache
def _open(name):
    opened = Rig(SIDES[name], Options())
    assert opened.timer
    return opened


@pytest.fixture(params=SIDES)
def rig(request):
    opened = _open(request.param)
    yield opened
    trials.release(opened)


def start(rig, benchmark, size):
    """The configuration that a search would try first."""
    if reason := limits.lacks(rig.side, benchmark.needs):
        pytest.skip(reason)
    return search.starting_point(benchmark.space, benchmark.configs(size, rig.side))


def launch(workload):
    workload.reset()
    for stage in workload.launches:
        stage()


def one_round(rig, ref, size):
    b = ref.benchmark
    blank = Measurement(benchmark=b.name, metric=b.metric, unit=b.unit, size=size)
    [row] = measure.measure(rig, [blank], ref, b.calls(rig.side.backend, size, start(rig, b, size)))
    return row
