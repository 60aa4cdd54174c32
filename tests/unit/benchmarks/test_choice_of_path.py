"""Which path of `scan` and `sort` a device takes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from stored import unpack
from synthetic import make_card

from harness.benchmarks.kernels.builtin import find
from harness.benchmarks.kernels.cases import ref_of
from harness.machine import limits
from harness.model.options import Options
from harness.model.records import Case
from harness.model.store import read_run
from harness.tuning import search

pytestmark = pytest.mark.parametrize("name", ["scan", "sort"])
WITH_WARPS = replace(make_card().apis["opencl"], features=("ptx", "warps"))
WITHOUT = replace(WITH_WARPS, features=("ptx",))


def paths(benchmark, info, **config):
    return {each["WARP"] for each in search.candidates(benchmark, 2**20, info, Options(config=config))}


def test_a_path_that_the_device_lacks_is_refused_by_its_feature(name):
    reasons = [
        limits.lacks_for_stages(WITHOUT, find(name, ""), 2**20, given) for given in ({}, {"WARP": 1}, {"WARP": 32})
    ]
    assert not reasons[0] and "no sub-groups" in reasons[1] and "Volta" in reasons[2]


def test_a_card_with_warps_takes_only_that_path_unless_asked(name):
    benchmark = find(name, "")
    assert paths(benchmark, WITH_WARPS) == {32}
    assert paths(benchmark, WITH_WARPS, WARP=0) == paths(benchmark, WITHOUT) == {0}
    assert paths(benchmark, WITHOUT, WARP=32) == paths(benchmark, WITH_WARPS, WARP=1) == set()
    assert paths(benchmark, replace(WITHOUT, features=("sub_groups",))) == {0, 1}


def test_a_baseline_from_before_that_path_keeps_its_launches_and_is_tuned_without_it(name, tmp_path):
    run = read_run(unpack("h200-nvrtc-13.0.jsonl", tmp_path))
    case = next(case for case in run.all(Case) if case.benchmark == name)
    benchmark = ref_of(case).benchmark
    assert paths(benchmark, WITH_WARPS) == {0}
    for api, setting in case.settings.items():
        assert benchmark.calls(api, case.size, setting.config) == setting.calls


@given(size=st.integers(1, 2**31 - 1))
def test_the_scratch_arrays_have_room_for_every_tile(name, size):
    benchmark = find(name, "")
    for config in search.candidates(benchmark, size, WITH_WARPS, Options()):
        last = benchmark.pipeline(size, config)[-1]
        if name == "scan":
            assert benchmark.nbytes("sums", size) >= 8 * last.defines["SPACING"] * (last.grid.groups + 1)
        else:
            assert benchmark.length("counts", size) >= 256 * last.grid.groups
