"""The sizes that a slow or small device is given."""

from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace
from synthetic import make_card

from harness.benchmarks.kernels.builtin import APPS, KERNELS, PEAK_KERNELS, built_in
from harness.machine import limits
from harness.tuning import trials
from harness.tuning.sizing import LONGEST_LAUNCH

OPENCL = make_card().apis["opencl"]
ONE_VARIANT_EACH = {benchmark.name: benchmark for benchmark in KERNELS if benchmark.opencl}


@pytest.mark.parametrize("declared", ONE_VARIANT_EACH.values(), ids=list(ONE_VARIANT_EACH))
def test_no_launch_nears_a_watchdog_on_a_card_1000_times_slower_than_an_h100(declared, monkeypatch):
    rate = {"GB/s": 3e9, "GFLOP/s": 3e9, "GOP/s": 3e10, "ns": 3e3, "Gpairs/s": 2e9}.get(declared.unit, 1e7)
    durations = []

    def sample_on_host(size):
        durations.append(declared.work(size) / rate)
        return durations[-1]

    def problem(context, ref, size, guard_front):
        return SimpleNamespace(bind=lambda calls: [SimpleNamespace(launches=size, reset=lambda: None)])

    monkeypatch.setattr(trials, "Problem", problem)
    ref, config = built_in(declared.name, declared.variant), declared.configs(declared.sizes[-1])[0]
    context = SimpleNamespace(info=OPENCL, timer=SimpleNamespace(sample_on_host=sample_on_host))
    size = trials.affordable_size(context, ref, declared.sizes[-1], config, LONGEST_LAUNCH)
    assert max(*durations, declared.work(size) / rate) < 0.6


@given(st.sampled_from(PEAK_KERNELS + APPS), st.integers(1, 2**34))
def test_fermis_grid_limit_and_32_bit_addresses_hold_or_the_size_is_refused(declared, size):
    fermi = replace(OPENCL, max_groups=65535, address_bits=32, memory=2**40, max_allocation=2**40)
    for config in declared.configs(size, fermi):
        assert all(max(stage.grid.shape[0]) <= 65535 for stage in declared.pipeline(size, config))
    if max(declared.buffers(size)) >= 2**32:
        assert "allocation limit" in limits.kernel_fit_problem(fermi, declared, size, chosen=True)


def test_sizes_shrink_for_a_small_host(monkeypatch):
    monkeypatch.setattr(limits.psutil, "virtual_memory", lambda: SimpleNamespace(available=2**30))
    cpu, add = replace(OPENCL, kind="cpu"), built_in("vector_add").benchmark
    assert "host memory" in limits.kernel_fit_problem(cpu, add, 2**26, chosen=False)
    assert limits.kernel_fit_problem(cpu, add, 2**24, chosen=False) == ""


@pytest.mark.parametrize(
    ("guess_takes", "tried"),
    [(0.05, [2**20]), (0.25, [2**20]), (0.02, [2**20]), (0.003, [2**20, 2**24]), (1.0, [2**20, "the smallest", 2**16])],
)
def test_a_known_size_is_kept_unless_it_is_far_too_slow_or_a_larger_one_fits(monkeypatch, guess_takes, tried):
    ref, sizes = built_in("int32"), []
    smallest = ref.benchmark.ladder(2**28)[0]

    def launch_seconds(context, ref, size, config, wary):
        sizes.append("the smallest" if size == smallest else size)
        return guess_takes * size / 2**20

    monkeypatch.setattr(trials, "_launch_seconds", launch_seconds)
    assert trials.affordable_size(None, ref, 2**28, {}, 0.1, guess=2**20) == tried[-1]
    assert sizes == tried
