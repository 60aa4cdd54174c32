"""Application kernels that combine each point of a grid with its neighbours.

An input repeats along its slowest axis, and has a margin there. So the output repeats too, and its reference is small.
"""

import math
from typing import Any

import numpy as np
from numpy.random import Generator

from harness.benchmarks.kernels.common import app, square, square_shape
from harness.declare.arguments import Image, Input, Output, Scalar
from harness.declare.launch import Grid
from harness.model.launch import Config, Sampler
from harness.model.metrics import APPS, About
from harness.sizes import ceil_div

DISTINCT_PLANES = 7  # after this many the stencil's input repeats
DISTINCT_ROWS = 61  # and after this many the image does


def _cube_side(size: int) -> int:
    """Return the side of the largest cube that has at most `size` points."""
    side = round(math.cbrt(size))
    if side**3 > size:
        return side - 1
    return side


def _group_shape(items: int, widest: int) -> tuple[int, int]:
    """Return the width and the height of a work-group of so many work-items."""
    return min(items, widest), max(1, items // widest)


def _stencil_data(size: int, rng: Generator) -> dict[str, Any]:
    # With whole numbers, and weights in eighths, every sum is exact.
    n = _cube_side(size)
    planes = rng.integers(1, 2**16, (min(n + 2, DISTINCT_PLANES), n, n), np.uint16).astype(np.float32)

    def diffused() -> Any:
        from scipy.ndimage import correlate, generate_binary_structure

        weights = generate_binary_structure(3, 1) / 8
        weights[1, 1, 1] = 1 / 4
        with_margin = np.resize(planes, (min(n, DISTINCT_PLANES) + 2, n, n))
        return correlate(with_margin, weights, mode="nearest")[1:-1]

    return {"in": planes, "out": diffused, "n": n}


def _stencil_grid(size: int, config: Config) -> Grid | None:
    """Return a grid in which each work-item takes a column of DEPTH vectors. A row must be whole vectors."""
    n = _cube_side(size)
    vector = config.get("VEC", 1)  # a baseline's configuration may have none
    if n % vector:
        return None
    width, height = _group_shape(config["WG"], widest=64 if vector == 1 else 32)
    groups = ceil_div(n, width * vector), ceil_div(n, height), ceil_div(n, config["DEPTH"])
    return Grid(groups, (width, height, 1))


stencil = app("stencil")(
    name="stencil",
    summary="One step of 3-D heat diffusion: a seven-point stencil",
    arguments={
        "in": Input(np.float32, lambda size: (_cube_side(size) + 2) * _cube_side(size) ** 2),
        "out": Output(np.float32, lambda size: _cube_side(size) ** 3),
        "n": Scalar(np.int32),
    },
    data=_stencil_data,
    grid=_stencil_grid,
    work=lambda size: 8 * _cube_side(size) ** 3,
    unit="GB/s",
    peak="memory",
    sizes=(512**3,),
    shape=lambda size: f"{_cube_side(size)}^3",
    space={"WG": (128, 256, 512, 64, 16), "VEC": (4, 1), "DEPTH": (4, 2, 6, 8)},
    lean={"VEC": (1,)},
    about=About(group=APPS, revision=1),
)


def _blur_data(size: int, rng: Generator) -> dict[str, Any]:
    n = math.isqrt(size)
    rows = rng.integers(0, 256, (min(n + 4, DISTINCT_ROWS), n, 4), np.uint8)

    def blurred() -> Any:
        from scipy.ndimage import correlate1d

        weights = np.array([1, 4, 6, 4, 1]) / 16
        with_margin = np.resize(rows, (min(n, DISTINCT_ROWS) + 4, n, 4)).astype(float)
        blurred_down = correlate1d(with_margin, weights, axis=0)
        return correlate1d(blurred_down, weights, axis=1, mode="nearest")[2:-2].ravel()

    return {"in": rows.ravel(), "out": blurred, "n": n}


def _blur_grid(size: int, config: Config) -> Grid:
    """Return a grid in which each work-item takes a column of GRAIN pixels."""
    n = math.isqrt(size)
    width, height = _group_shape(config["WG"], widest=32)
    groups = ceil_div(n, width), ceil_div(n, height * config["GRAIN"])
    return Grid(groups, (width, height))


def _square_image(extra_rows: int) -> Image:
    return Image(lambda size: (math.isqrt(size) + extra_rows, math.isqrt(size)), normalized=True)


blur = app("blur")(
    name="blur",
    summary="A 5x5 Gaussian blur of an image, read as a texture",
    arguments={
        "in": Input((np.uint8, 4), image=_square_image(extra_rows=4)),
        "sampler": Sampler(),
        # OpenCL lets the conversion to 8 bits be off by 0.6 of a step.
        "out": Output((np.uint8, 4), image=_square_image(extra_rows=0), atol=0.61),
        "n": Scalar(np.int32),
    },
    data=_blur_data,
    grid=_blur_grid,
    work=square,
    unit="Gpixel/s",
    sizes=(4096**2,),
    shape=square_shape,
    space={"WG": (128, 256, 64, 16), "GRAIN": (8, 4, 16, 2)},
    lean={"GRAIN": (2,)},
)
