"""A kernel pair to edit. Measure it with: gpu-harness run mine.py"""

from pathlib import Path

import numpy as np

from harness import Benchmark, Grid, Input, Output, Scalar


def data(n, rng):
    """A value for each argument. For an output, the value is the reference that it must match."""
    x, y = rng.random((2, n), np.float32)
    return {"x": x, "y": y, "out": 2.5 * x.astype(np.float64) + y, "a": 2.5, "n": n}


def grid(n, config):
    """How many work-groups, of how many work-items."""
    return Grid(-(-n // (config["WG"] * config["GRAIN"])), config["WG"])


benchmark = Benchmark(
    name="mine",
    entry="axpy",
    # Beside this file. Either may be left out.
    opencl=Path("mine.cl"),
    cuda=Path("mine.cu"),
    # In the kernels' order. An array has n elements, unless you give it a length.
    arguments={
        "x": Input(np.float32),
        "y": Input(np.float32),
        "out": Output(np.float32, rtol=1e-6),
        "a": Scalar(np.float32),
        "n": Scalar(np.uint64),
    },
    data=data,
    grid=grid,
    # The kernels get these as macros. The search starts from the first value of each.
    space={"WG": (128, 64, 256, 512), "GRAIN": (4, 1, 2, 8)},
    sizes=[2**24],
    # Bytes for GB/s; operations for GFLOP/s and GOP/s.
    work=lambda n: 12 * n,
    unit="GB/s",
    peak="memory",
)
