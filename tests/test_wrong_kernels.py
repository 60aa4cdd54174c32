"""Deliberately wrong kernels are caught, on every device present."""

import re

import numpy as np
import pytest
from devices import rig  # noqa: F401

from harness.errors import WrongResult
from harness.machine import limits
from harness.suites.catalog import DEFAULT_KERNELS, Ref
from harness.tuning import search
from harness.tuning import trials as kernels
from harness.worker.problem import Problem

SIZE = 70_003


def start(benchmark, rig):
    if reason := limits.lacks(rig.side, benchmark.needs):
        pytest.skip(reason)
    return search.starting_point(benchmark.space, benchmark.configs(SIZE, rig.side))


@pytest.mark.parametrize("name", [b.name for b in DEFAULT_KERNELS])
def test_no_work_half_the_work_and_one_element_off(rig, monkeypatch, name):
    benchmark = Ref(name).benchmark
    size = 2**22 + 3 if "leibniz" in benchmark.name else SIZE
    config, problem = start(benchmark, rig), Problem(rig, Ref(benchmark.name), size, rotate=False)
    [launch] = problem.launches(config)
    with pytest.raises(WrongResult):
        problem.verify([launch])

    launch()
    problem.verify([launch])
    [name] = problem.expected
    array = problem.copies[0][name]
    index = array.length // 2
    value = array.read()[index : index + 1]
    # For Leibniz, as much as one of a sum's 2048 terms.
    value += 1 if value.dtype.kind == "u" or "leibniz" not in benchmark.name else value / 2048
    rig.device.write(array.buffer, value, index * value.itemsize)
    with pytest.raises(WrongResult, match=rf"{name}\[{index}\] is|the sum of"):
        problem.verify([launch])

    bind = rig.device.bind
    monkeypatch.setattr(rig.device, "bind", lambda k, groups, *rest: bind(k, (groups[0] // 2,), *rest))
    [half] = problem.launches(config)
    half()
    with pytest.raises(WrongResult):
        problem.verify([half])


@pytest.mark.parametrize(
    ("name", "right", "wrong", "message"),
    [
        ("fp32", "pairs = STEPS / 2", "pairs = STEPS / 4", r"out\[0\] is"),
        ("int32", "pairs = STEPS / 2", "pairs = STEPS / 4", r"out\[0\] is"),
        ("leibniz_sp", "< RUN ? (uint)(n - first) : RUN", "< RUN ? (uint)(n - first) : RUN - 1", r"sums\[\d+\] is"),
        ("local_memory", "item ^ (16 / VEC)", "item", r"out\[0\] is"),
        ("reduction", "HAS_TAIL(n) ?", "0 ?", "the sum of sums"),
        ("copy", "c[TAIL(n)] = a[TAIL(n)]", "c[TAIL(n)] = a[TAIL(n)], c[n] = a[n]", rf"past the end: c\[{SIZE}\]"),
        ("vector_add", "if (HAS_TAIL(n))", "if (0)", rf"c\[{SIZE - 3}\] was never written"),
    ],
)
def test_a_kernel_that_cuts_a_corner(rig, monkeypatch, name, right, wrong, message):
    benchmark, api = Ref(name).benchmark, rig.side.backend
    assert right in benchmark.sources[api]
    monkeypatch.setitem(benchmark.sources, api, benchmark.sources[api].replace(right, wrong))
    with pytest.raises(WrongResult) as caught:
        kernels.verify(rig, Ref(name), SIZE, start(benchmark, rig))
    assert re.search(message, str(caught.value))


def test_the_full_check_sees_what_the_screen_does_not(rig):
    problem = Problem(rig, Ref("memset"), 2**22, rotate=False)
    launches = problem.launches(start(problem.benchmark, rig))
    launches[0]()
    rig.device.write(problem.copies[0]["out"].buffer, np.zeros(1, np.uint32), 4 * 1_500_000)
    problem.verify(launches, screen=True)
    with pytest.raises(WrongResult, match=r"out\[1500000\] is 0"):
        problem.verify(launches)
