"""What applications' kernels do, one thing each."""

from functools import partial
from pathlib import Path

import numpy as np
from row_starts import row_starts

from harness import Benchmark, Grid, Image, Input, Local, Output, Sampler, Scalar, Stage, Updated

pair = partial(Benchmark, opencl="ordinary.cl", cuda="ordinary.cu", include=["headers"], unit="us")
PARTICLE = np.dtype([("alive", "i1"), ("position", "f4", 2), ("hits", "i4")], align=True)
RULES = np.dtype([("step", "f4"), ("wall", "i2")], align=True)


def reversed_tiles(n, rng):
    x = rng.integers(1000, size=n)
    return {"x": x, "out": x.reshape(-1, 32)[:, ::-1]}


def moved(n, rng):
    before, speed = np.empty(n, PARTICLE), rng.integers(9, size=(n, 2))
    before["alive"], before["position"], before["hits"] = 1, rng.integers(9, size=(n, 2)), 3
    after = before.copy()
    after["position"] += 0.5 * (speed + np.array([1, -2]))
    after["hits"] += after["position"][:, 0] > 6
    return {"particles": (before, after), "rules": (0.5, 6), "speed": speed, "wind": [1, -2]}


def shifted(n, rng):
    pixels = rng.integers(256, size=(n, n + 8, 4))
    return {"in": pixels, "out": np.pad(pixels[:, 2:], ((0, 0), (0, 2), (0, 0))) * 2 / 255, "gain": [2]}


def inside(n, rng):
    x = rng.integers(99, size=(n, n))
    return {
        "x": x,
        "out": np.ma.array(3 * x, mask=np.pad(np.zeros((n - 3, n - 2), bool), ((2, 1), (1, 1)), constant_values=True)),
        "width": n,
    }


def rows(n, rng):
    starts = row_starts(np.loadtxt(Path(__file__).with_name("row_lengths.txt")), n)
    return {"starts": starts, "values": rng.random(starts[-1]), "rows": n}


def wide(n):
    return n, n + 8


benchmarks = [
    pair(
        name="reverse",
        entry={"cuda": "reverse<int>"},
        arguments={
            "x": Input(np.int32),
            "tile": Local(np.int32, lambda n, config: config["PAD"] + 32),
            "out": Output(np.int32),
        },
        data=reversed_tiles,
        grid=lambda n, config: Grid(n // 32, 32),
        space={"PAD": (0, 8)},
        sizes=[256],
    ),
    pair(
        name="move",
        arguments={
            "particles": Updated(PARTICLE, rtol=1e-6),
            "rules": Scalar(RULES),
            "speed": Input((np.float32, 2)),
            "wind": Scalar((np.float32, 2)),
        },
        data=moved,
        grid=lambda n, config: Grid(n, None),
        sizes=[300],
    ),
    pair(
        name="shift",
        arguments={
            "in": Input((np.uint8, 4), image=Image(wide, normalized=True)),
            "sampler": Sampler("clamp"),
            "out": Output((np.float32, 4), image=Image(wide), rtol=1e-5),
            "gain": Input(np.float32, 1),
        },
        data=shifted,
        grid=lambda n, config: Grid((n + 8, n), None),
        work=lambda n: n * (n + 8),
        unit="Mpixel/s",
        sizes=[24],
    ),
    pair(
        name="inner",
        options="-D SCALE=3 -DBIASED",
        arguments={
            "x": Input(np.float32, lambda n: n * n),
            "out": Output(np.float32, lambda n: n * n),
            "bias": None,
            "width": Scalar(np.int32),
        },
        data=inside,
        grid=lambda n, config: Grid((n - 2, n - 3), None, offset=(1, 2)),
        sizes=[20],
    ),
    pair(
        name="halve",
        options={"opencl": "-I headers", "cuda": ["--std=c++17", "-Iheaders"]},
        include=[],
        arguments={"x": Input(np.float32, None), "out": Output(np.float32, 40, partial=True)},
        data={"x": np.full(32, 2.0**-126), "out": np.full(32, 2.0**-127)},
        grid=Grid(1, 32),
        sizes=[32],
        fixed=True,
    ),
    pair(
        name="row_sums",
        arguments={
            "starts": Input(np.int32, None),
            "values": Input(np.float32, None),
            "sums": Output(np.float32, rtol=1e-5, recorded=True),
            "rows": Scalar(np.int32),
        },
        data=rows,
        stages=lambda n, config: [
            Stage("row_sums", ["starts", "values", "sums", "rows"], Grid(-(-n // 32), 32), api="opencl"),
            Stage("sum_rows", ["rows", "starts", "values", "sums"], Grid(-(-n // 64), 64), api="cuda"),
        ],
        work=lambda n, data: len(data["values"]),
        unit="kNZ/s",
        sizes=[100],
    ),
]
