"""What the built-in declarations share. docs/kernels.md explains the fields of a declaration."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.declare.benchmark import Benchmark
from harness.declare.launch import Grid
from harness.declare.sources import builtin
from harness.model.launch import Config
from harness.model.metrics import APPS, About
from harness.sizes import ceil_div

# Large arrays repeat one random block of this length, which is 32 times a prime. So it is a whole number of vectors,
# yet divides no power of two, and an index that wraps or is off by a stride reads other values.
PERIOD = 32 * 2039

LONGEST_ARRAY = 2**31  # for kernels that count in 32 bits

# In a tuning space, the search starts from the first value of each parameter.
SMALL_GROUPS = (32, 16)  # for a device on which no larger work-group works
GROUP_SIZES = (256, 64, 128, 512, 1024, *SMALL_GROUPS)
STREAM_SPACE = {"WG": GROUP_SIZES, "VEC": (4, 1, 2, 8), "GRAIN": (1, 2, 4, 8, 32)}


def pair(stem: str) -> partial[Benchmark]:
    """Return `Benchmark` with the sources kernels_cl/STEM.cl and kernels_cu/STEM.cu, and the usual defaults.

    Those are data that repeats to fill each array, and a grid that covers the elements in one dimension.
    """
    return partial(
        Benchmark,
        opencl=builtin(stem, "opencl"),
        cuda=builtin(stem, "cuda"),
        repeat=True,
        grid=covering_grid,
        least_group=64,
    )


def app(stem: str) -> partial[Benchmark]:
    """Return `pair` for an application kernel, which belongs to the group `apps` and brings its own grid."""
    return partial(pair(stem), grid=None, least_group=0, about=About(group=APPS))


def round_up(count: int, step: int) -> int:
    """Return the smallest multiple of `step` that is at least `count`."""
    return ceil_div(count, step) * step


def whole_warps(n: int) -> int:
    """Return n rounded up to a multiple of 32, for kernels that have no code for a partial vector or warp."""
    return round_up(n, 32)


def covering_grid(n: int, config: Config) -> Grid:
    """Return a grid with enough work-groups for n elements."""
    elements_per_group = config["WG"] * config.get("VEC", 1) * config.get("GRAIN", 1)
    return Grid(ceil_div(n, elements_per_group), config["WG"])


def random_words(rng: np.random.Generator, n: int) -> NDArray[np.uint32]:
    """Return the block of random 32-bit integers that repeats to fill an array of n."""
    return rng.integers(0, 2**32, min(n, PERIOD), dtype=np.uint32)


def repeated_sum(block: NDArray[Any], n: int) -> int:
    """Return the sum, modulo 2^32, of the block when it is repeated to n elements."""
    repeats, rest = divmod(n, len(block))
    total = repeats * int(block.sum(dtype=np.uint64)) + int(block[:rest].sum(dtype=np.uint64))
    return total % 2**32


def square(size: int) -> int:
    """Return the number of elements in the largest square that has at most `size`."""
    return math.isqrt(size) ** 2


def square_shape(size: int) -> str:
    """Return the shape of that square in words, such as "4096^2"."""
    return f"{math.isqrt(size)}^2"
