"""Three stages, one kernel of them twice, with two arrays between them."""

import numpy as np

from harness import Benchmark, Grid, Input, Output, Scalar, Scratch, Stage


def data(n, rng):
    x = rng.integers(1000, size=n)
    return {"x": x, "out": 3 * (2 * x[::-1] + 7), "n": n}


def stages(n, config):
    grid = Grid(-(-n // config["WG"]), config["WG"])
    return [
        Stage("scale", ["x", "doubled", "n"], grid),
        Stage("mirror", ["doubled", "mirrored", "n", np.int32(7)], grid),
        Stage("scale", ["mirrored", "out", "n"], grid, {"FACTOR": 3}),
    ]


benchmark = Benchmark(
    name="pipeline",
    opencl="pipeline.cl",
    cuda="pipeline.cu",
    arguments={
        "x": Input(np.int32),
        "doubled": Scratch(np.int32),
        "mirrored": Scratch(np.int32),
        "out": Output(np.int32),
        "n": Scalar(np.int32),
    },
    data=data,
    stages=stages,
    defines={"FACTOR": 2},
    space={"WG": (64, 32)},
    sizes=[20_001],
    work=lambda n: 24 * n,
    unit="GB/s",
)
