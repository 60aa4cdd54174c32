"""What CuPy's libraries can do, called as CuPy's users call them. Arrays are flat, and the result's is the last."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cupy
import numpy as np

from harness.backends.protocol import Buffer
from harness.errors import Unsupported

Call = Callable[[], Any]  # gives the result


def _product(a: Any, b: Any, c: Any) -> Call:
    cupy.cuda.cublas  # noqa: B018 - loads it
    return partial(cupy.dot, *(matrix.reshape(math.isqrt(matrix.size), -1) for matrix in (a, b, c)))


def _sparse_product(starts: Any, columns: Any, values: Any, x: Any, y: Any) -> Call:
    cupy.cuda.cusparse  # noqa: B018
    from cupyx.cusparse import spmv
    from cupyx.scipy.sparse import csr_matrix

    matrix = csr_matrix((values, columns.view(np.int32), starts.view(np.int32)), (len(y), len(x)))
    matrix.has_canonical_format = True
    return partial(spmv, matrix, x, y)


def _histogram(values: Any, counts: Any) -> Call:
    return lambda: cupy.histogram(values, len(counts), (0, len(counts)))[0]


CALLS: dict[str, Callable[..., Call]] = {
    "cuBLAS": _product,
    "cuSPARSE": _sparse_product,
    "cupy.histogram": _histogram,
    "cupy.cumsum": lambda values, sums: partial(cupy.cumsum, values, dtype=sums.dtype, out=sums),
    "cupy.sort": lambda keys, _: partial(cupy.sort, keys),
}


class Job:
    """One library's call, on arrays given as buffer, dtype and length."""

    def __init__(self, library: str, arrays: Sequence[tuple[Buffer, np.dtype[Any], int]]) -> None:
        *inputs, self.output = (cupy.ndarray(length, dtype, buffer) for buffer, dtype, length in arrays)
        self.result: Any = None
        try:
            self.call = CALLS[library](*inputs, self.output)
        except ImportError:
            raise Unsupported(f"{library} is not installed; the extra `libraries` has it") from None

    def launch(self) -> None:
        try:
            self.result = self.call()
        except cupy.cuda.memory.OutOfMemoryError:
            raise Unsupported("the device has too little free memory") from None

    def poison(self) -> None:
        """CuPy's pool hands the last result's memory out again for the next."""
        if self.result is not None:
            self.result.data.memset_async(0xFF, self.result.nbytes)
        self.result = None

    def collect(self) -> None:
        """Bring the result into the output array, if the library made its own."""
        if self.result.data.ptr != self.output.data.ptr:
            self.output[...] = self.result
