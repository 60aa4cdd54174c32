"""Kernels that a careless harness times doing nothing, or judges wrongly."""

from pathlib import Path

import numpy as np
from numpy import inf, nan

from harness import Benchmark, Carried, Grid, Input, Output, Updated
from harness.declare.sources import Source

OPENCL = Path(__file__).with_name("tricky.cl")
CUDA = OPENCL.read_text().replace("__global ", "").replace("__kernel", 'extern "C" __global__')
CUDA = CUDA.replace("get_global_id(0)", "blockIdx.x * blockDim.x + threadIdx.x")


def declare(name, entry, arguments, data):
    return Benchmark(
        name=name,
        entry=entry,
        opencl=OPENCL,
        cuda=Source(CUDA),
        arguments=arguments,
        data=data,
        grid=lambda n, config: Grid(n // 64, 64),
        sizes=[1024],
        work=lambda n: 8 * n,
        unit="GB/s",
        peak="memory",
    )


def stateful(name, *names):
    def data(n, rng):
        return {"pending": (np.ones(n), np.zeros(n)), "out": 3 * np.arange(n), "worked": lambda k: np.full(n, k)}

    kinds = {"pending": Updated, "out": Output, "worked": Carried}
    return declare(name, name, {name: kinds[name](np.int32) for name in names}, data)


def floats(name, entry, given=(), expected=(), rtol=1e-3):
    """Arrays of ones, but for their first elements."""

    def data(n, rng):
        return {"x": np.append(given, np.ones(n))[:n], "out": np.append(expected, np.ones(n))[:n]}

    return declare(name, entry, {"x": Input(np.float32), "out": Output(np.float32, rtol=rtol)}, data)


BENCHMARKS = [
    stateful("drains", "pending", "out", "worked"),
    stateful("skips_what_is_done", "out", "worked"),
    stateful("right_only_when_fresh", "pending", "out"),
    stateful("wrong_once", "out", "worked"),
    floats("spoils_input", "spoils_input"),
    floats("spoils_a_zero", "spoils_input", [1, 1, 1, 1, 1, 0], [1, 1, 1, 1, 1, 0]),
    floats("guarded", "guarded"),
    floats("inf_and_nan", "passes_on", [inf, -inf, nan], [inf, -inf, nan]),
    floats("inf_and_nan_exactly", "passes_on", [inf, -inf, nan], [inf, -inf, nan], rtol=0),
    floats("finite_for_inf", "passes_on", [3e38], [inf]),
    floats("inf_for_finite", "passes_on", [inf], [3e38]),
    floats("other_inf", "passes_on", [-inf], [inf]),
    floats("finite_for_nan", "passes_on", [1], [nan]),
    floats("nan_for_finite", "passes_on", [nan], [1]),
    floats("unwritten_for_nan", "leaves_the_first", [nan], [nan]),
]
