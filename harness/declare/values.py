"""A declaration's data, checked and in the types that the kernel sees."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.declare.benchmark import Benchmark, Input, Output, Scalar, Updated
from harness.errors import InputError

Values = dict[str, NDArray[Any]]


def prepare(benchmark: Benchmark, size: int, seed: int) -> tuple[Values, Values]:
    """What the kernel is given and what it must produce, as flat arrays."""
    data = benchmark.data(size, np.random.default_rng(seed))
    if not isinstance(data, Mapping):
        raise InputError("`data` must return a dict with a value for each argument")
    given, expected = {}, {}
    for name, argument in benchmark.arguments.items():
        if name not in data:
            raise InputError(f"`data` gives nothing for the argument {name!r}")
        before = after = data[name]
        if isinstance(argument, Updated):
            if not isinstance(before, tuple) or len(before) != 2:
                raise InputError(f"`data` must give a pair (before, after) for {name!r}")
            before, after = before

        length = argument.length(size) if isinstance(argument, Input | Output) else 1
        for value in map(np.asarray, (before, after)):
            if value.dtype.kind not in "biufc":
                raise InputError(f"`data` gives no numbers for {name!r}")
            if value.size != length and not (benchmark.repeat and 0 < value.size < length):
                raise InputError(f"`data` gives {value.size} elements for {name!r} at size {size}, not {length}")

        if isinstance(argument, Scalar | Input | Updated):
            given[name] = np.asarray(before, argument.dtype).ravel()
        if not isinstance(argument, Scalar | Input):
            # With a tolerance, the reference keeps its higher precision.
            exact = not (argument.rtol or argument.atol)
            wide = np.result_type(argument.dtype, np.float64)
            expected[name] = np.asarray(after, argument.dtype if exact else wide).ravel()
    return given, expected
