"""Every device and API on this machine, for the tests that run kernels in the test process itself."""

import os
from functools import cache

import pytest

from harness.lanes.process import fresh_caches
from harness.machine.discover import discover
from harness.runs.records import Options
from harness.tuning import trials as kernels
from harness.worker.rig import Rig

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
