"""The Leibniz series for pi, 1 - 1/3 + 1/5 - ..., as a test of division. A term counts as three operations."""

from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from harness.benchmarks.kernels.common import GROUP_SIZES, pair
from harness.declare.arguments import Output, Scalar
from harness.declare.benchmark import Benchmark
from harness.declare.launch import Grid
from harness.model.launch import Config
from harness.model.metrics import About
from harness.sizes import ceil_div

RUN = 4096  # consecutive terms that one work-item adds up


def runs(n: int) -> int:
    """Return the number of runs in n terms."""
    return ceil_div(n, RUN)


@lru_cache(maxsize=1)
def run_sums(n: int) -> NDArray[np.float64]:
    """Return two sums for each run: that of the terms which are added, and that of those which are subtracted."""
    first_terms = np.arange(1, runs(n), dtype=np.float64) * RUN  # of every run but the first
    sums = np.empty((runs(n), 2))
    for odd in (0, 1):
        sums[0, odd] = (1 / (2 * np.arange(odd, min(n, RUN), 2) + 1)).sum()
        # Adding up billions of terms would be slow, so the later runs use the Euler-Maclaurin formula: the integral of
        # 1 / (4x) between midpoints, and its first correction.
        count = (np.minimum(n - first_terms, RUN) + 1 - odd) // 2
        low = first_terms / 2 + (2 * odd - 1) / 4
        integral = np.log1p(count / low)
        correction = count * (2 * low + count) / (24 * (low * (low + count)) ** 2)
        sums[1:, odd] = (integral - correction) / 4
    return sums.ravel()


def _data(n: int, rng: np.random.Generator) -> dict[str, Any]:
    scale = np.float32(rng.uniform(1, 4))
    return {"sums": lambda: float(scale) * run_sums(n), "scale": scale, "n": n}


def _grid(n: int, config: Config) -> Grid:
    return Grid(ceil_div(runs(n), config["WG"] * config["GRAIN"]), config["WG"])


def _leibniz(dtype: DTypeLike, rtol: float, vector_widths: tuple[int, ...]) -> partial[Benchmark]:
    """Return `Benchmark` with what the two precisions share."""
    return partial(
        pair("leibniz"),
        note="a term counts as 3 operations (add, divide, add)",
        entry="leibniz",
        arguments={
            "sums": Output(dtype, lambda n: 2 * runs(n), rtol),
            "scale": Scalar(dtype),
            "n": Scalar(np.uint64),
        },
        data=_data,
        repeat=False,
        grid=_grid,
        work=lambda n: 3 * n,
        unit="GFLOP/s",
        sizes=(2**32,),
        space={"WG": GROUP_SIZES, "VEC": vector_widths, "GRAIN": (1, 2)},
    )


# One term is 1/2048 of its sum, which is three times this tolerance. So a single missing term is seen.
leibniz_sp = _leibniz(np.float32, rtol=1.5e-4, vector_widths=(4, 1, 2, 8))(
    name="leibniz_sp",
    summary="Single-precision division rate, on the Leibniz series for pi",
    defines={"RUN": RUN},
    about=About(own_count=True),
)
leibniz_dp = _leibniz(np.float64, rtol=1e-11, vector_widths=(2, 1, 4, 8))(
    name="leibniz_dp",
    summary="Double-precision division rate, on the Leibniz series for pi",
    defines={"RUN": RUN, "DOUBLE": 1},
    needs="fp64",
    about=About(single="leibniz_sp", own_count=True),
)
