"""Every device and API on this machine, for the tests that run kernels in the test process itself."""

import os
from functools import cache

import pytest

from harness.measure import kernels
from harness.measure.rig import Rig
from harness.runner.discover import discover
from harness.runner.process import fresh_caches
from harness.runs.records import Options

_caches = fresh_caches()
os.environ.update(_caches.__enter__())

CARDS = discover({}).cards
SIDES = {f"{card.kind}{card.index}-{api}": side for card in CARDS for api, side in card.sides.items()}
assert SIDES, "the tests need an OpenCL or CUDA device"


@cache
def _open(name):
    return Rig(SIDES[name], Options())


@pytest.fixture(params=SIDES)
def rig(request):
    opened = _open(request.param)
    yield opened
    kernels.release(opened)
