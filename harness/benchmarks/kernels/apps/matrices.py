"""Application kernels on dense and sparse matrices. Their sums are of whole numbers, so any order is exact."""

import math
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import DTypeLike, NDArray

from harness.benchmarks.kernels.common import LONGEST_ARRAY, app, square, square_shape
from harness.declare.arguments import Input, Output, Scalar
from harness.declare.benchmark import Benchmark
from harness.declare.launch import Grid, Stage
from harness.model.launch import Config
from harness.model.metrics import APPS, About
from harness.sizes import ceil_div

# The factors of a product repeat after this many rows. As primes, these numbers divide no tile.
A_ROWS = 61
B_ROWS = 67
MOST_BYTES_OF_SUMS = 512  # that one work-item can keep in its registers
GEMM_SPACE = {"WG": (128, 256, 64, 16), "ROWS": (8, 16, 4), "COLUMNS": (8, 4), "DEPTH": (8, 16)}


def _nonzero(rng: Generator, most: int, shape: int | tuple[int, int]) -> NDArray[np.int64]:
    """Return random integers from -most to most. None is zero, so that no term of a sum can go missing unseen."""
    drawn = rng.integers(-most, most, shape)
    return np.where(drawn < 0, drawn, drawn + 1)


def _gemm_data(size: int, rng: Generator, dtype: DTypeLike) -> dict[str, Any]:
    n = math.isqrt(size)
    # The entries of a take half of the type's digits, which is more than a product in a lower precision would keep.
    largest = 2 ** (np.finfo(dtype).nmant // 2 + 1)
    a = _nonzero(rng, largest, (min(n, A_ROWS), n)).astype(dtype)
    b = _nonzero(rng, 2, (min(n, B_ROWS), n)).astype(dtype)
    return {"a": a, "b": b, "c": lambda: a @ np.resize(b, (n, n)), "n": n}


def _gemm_stages(size: int, config: Config, itemsize: int) -> list[Stage]:
    """Return one launch, in which each work-group takes a tile of the product. An invalid configuration has none."""
    n = math.isqrt(size)
    items, depth = config["WG"], config["DEPTH"]
    items_across = 2 ** (items.bit_length() // 2)  # the work-items form a square, or half of one
    height = items // items_across * config["ROWS"]
    width = items_across * config["COLUMNS"]
    if min(height, width) * depth < 4 * items:  # each work-item must load four elements of each factor's slice
        return []
    if config["ROWS"] * config["COLUMNS"] * itemsize > MOST_BYTES_OF_SUMS:
        return []
    local_bytes = 2 * depth * (height + 4 + width) * itemsize  # two slices of each factor, with a's rows padded
    grid = Grid((ceil_div(n, width), ceil_div(n, height)), (items, 1), local_bytes)
    has_whole_tiles = n % max(height, width) == 0
    return [Stage("gemm", ["a", "b", "c", "n"], grid, {"ACROSS": items_across, "WHOLE": int(has_whole_tiles)})]


def _gemm_dp_stages(size: int, config: Config) -> list[Stage]:
    """Return the launch of gemm_dp. With fewer than four ROWS it is of the plainer kernel, for old cards."""
    if config["ROWS"] >= 4:
        return _gemm_stages(size, config, itemsize=8)
    n = math.isqrt(size)
    items, depth = config["WG"], config["DEPTH"]
    items_across = 2 ** (items.bit_length() // 2 - 1)  # each takes more columns than rows, so fewer stand in a row
    height = items // items_across * config["ROWS"]
    width = items_across * config["COLUMNS"]
    grid = Grid((ceil_div(n, width), ceil_div(n, height)), (items, 1), local_bytes=8 * depth * (height + 1 + width))
    has_whole_tiles = n % max(height, width, depth) == 0
    defines = {"ACROSS": items_across, "WHOLE": int(has_whole_tiles)}
    return [Stage("gemm_plain", ["a", "b", "c", "n"], grid, defines)]


def _gemm(stem: str, dtype: DTypeLike) -> partial[Benchmark]:
    """Return `Benchmark` with what the two precisions of the matrix product share."""
    return partial(
        app(stem),
        arguments={
            "a": Input(dtype, square),
            "b": Input(dtype, square),
            "c": Output(dtype, square),
            "n": Scalar(np.uint32),
        },
        data=partial(_gemm_data, dtype=dtype),
        work=lambda size: 2 * math.isqrt(size) ** 3,
        unit="GFLOP/s",
        sizes=(4096**2,),
        shape=square_shape,
        library="cuBLAS",
    )


gemm = _gemm("gemm", np.float32)(
    name="gemm",
    summary="Dense matrix product in single precision",
    stages=partial(_gemm_stages, itemsize=4),
    space=GEMM_SPACE,
    peak="fp32",
)
gemm_dp = _gemm("gemm_dp", np.float64)(
    name="gemm_dp",
    summary="Dense matrix product in double precision",
    stages=_gemm_dp_stages,
    space=GEMM_SPACE | {"ROWS": (*GEMM_SPACE["ROWS"], 2)},
    lean={"ROWS": (2,)},
    defines={"DOUBLE": 1},
    needs="fp64",
    peak="fp64",
    about=About(single="gemm", group=APPS),
)

TRANSPOSE_PERIODS = (251, 257, 263, 269)  # the matrix repeats after one of these primes of elements


def _transpose_data(size: int, rng: Generator) -> dict[str, Any]:
    # With a remainder of 0 all rows would be equal, and with 1 the matrix would be its own transpose.
    n = math.isqrt(size)
    period = next(prime for prime in TRANSPOSE_PERIODS if n % prime > 1 or n == 1)
    block = rng.permutation(min(n * n, period)).astype(np.float32) + rng.random(1, np.float32)

    def transposed() -> Any:
        source_indices = np.add.outer(range(min(n, period)), n * np.arange(n))
        return block[source_indices % period]

    return {"in": block, "out": transposed, "n": n}


def _transpose_grid(size: int, config: Config) -> Grid | None:
    tile, items = config["TILE"], config["WG"]
    # A work-group must cover a row of its tile, and each work-item moves from 1 to 32 elements.
    if items < tile or not items <= tile**2 <= 32 * items:
        return None
    groups = ceil_div(math.isqrt(size), tile)
    return Grid((groups, groups), (items, 1), local_bytes=4 * tile * (tile + 1))


transpose = app("transpose")(
    name="transpose",
    summary="Matrix transpose, through local (shared) memory",
    arguments={"in": Input(np.float32, square), "out": Output(np.float32, square), "n": Scalar(np.uint32)},
    data=_transpose_data,
    grid=_transpose_grid,
    work=lambda size: 8 * square(size),
    unit="GB/s",
    peak="memory",
    sizes=(8192**2,),
    shape=square_shape,
    space={"WG": (256, 512, 128, 64, 16), "TILE": (64, 32, 16)},
)

# The sparse matrix repeats after this many rows. It is a prime modulo which cubing shuffles the rows' numbers.
SPARSE_ROWS = 32771


@cache
def _row_lengths(n: int) -> NDArray[np.int64]:
    """Return the number of entries in each row of the block that repeats. No seed changes them.

    They follow a power law, as in a graph: from 0 to 2,880 entries, with a median of 6 and a mean of 15.
    """
    rank = np.arange(min(n, SPARSE_ROWS), dtype=np.int64) ** 3 % SPARSE_ROWS
    lengths = np.sqrt(256 * SPARSE_ROWS // (rank + 1)).astype(np.int64) - 16
    return np.minimum(lengths, n)


@cache
def _entries(n: int) -> int:
    """Return the number of entries in the sparse matrix of n rows."""
    lengths = _row_lengths(n)
    repeats, rest = divmod(n, len(lengths))
    return int(repeats * lengths.sum() + lengths[:rest].sum())


def _spmv_data(n: int, rng: Generator) -> dict[str, Any]:
    lengths = _row_lengths(n)
    starts = np.zeros(n + 1, np.uint32)
    np.cumsum(np.resize(lengths.astype(np.uint32), n), out=starts[1:])

    # Each entry of a row lies at random in its own share of the columns, so that they are spread out but in order.
    place_in_row = np.arange(lengths.sum()) - np.repeat(starts[: len(lengths)], lengths)
    share = n // np.repeat(lengths, lengths)
    columns = place_in_row * share + (rng.random(len(place_in_row)) * share).astype(np.int64)
    values = _nonzero(rng, 8, len(place_in_row))
    x = rng.integers(1, 512, n, np.int16)

    def product() -> Any:
        from scipy.sparse import csr_array

        return csr_array((values, columns, starts[: len(lengths) + 1]), (len(lengths), n)) @ x

    return {"starts": starts, "columns": columns, "values": values, "x": x, "y": product, "n": n}


def _spmv_grid(n: int, config: Config) -> Grid | None:
    if _entries(n) >= LONGEST_ARRAY:
        return None
    items = config["WG"]
    return Grid(ceil_div(n, items), items, local_bytes=4 * items * (config["GRAIN"] + 1))


spmv = app("spmv")(
    name="spmv",
    summary="Sparse matrix times vector, with rows of very uneven length",
    arguments={
        "starts": Input(np.uint32, lambda n: n + 1),
        "columns": Input(np.uint32, _entries),
        "values": Input(np.float32, _entries),
        "x": Input(np.float32),
        "y": Output(np.float32),
        "n": Scalar(np.uint32),
    },
    data=_spmv_data,
    grid=_spmv_grid,
    work=lambda n: 2 * _entries(n),
    unit="GFLOP/s",
    sizes=(2**21,),
    space={"WG": (512, 256, 1024, 128, 64, 16), "GRAIN": (8, 4), "RUNS": (1, 0)},
    lean={"GRAIN": (4,)},
    about=About(group=APPS, revision=1),
    library="cuSPARSE",
)
