"""A declaration's data, checked and in the types that the kernel sees."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.declare.benchmark import Array, Benchmark, Carried, Input, Scalar, Scratch, Updated
from harness.errors import InputError


class Values:
    """What the kernel is given, and what it must produce, as flat arrays."""

    def __init__(self, benchmark: Benchmark, size: int, seed: int) -> None:
        self.benchmark, self.size = benchmark, size
        data = benchmark.data(size, np.random.default_rng(seed))
        if not isinstance(data, Mapping):
            raise InputError("`data` must return a dict with a value for each argument")
        self.given: dict[str, NDArray[Any]] = {}
        self.references: dict[str, Any] = {}
        for name, argument in benchmark.arguments.items():
            if isinstance(argument, Scratch):
                continue
            if name not in data:
                raise InputError(f"`data` gives nothing for the argument {name!r}")
            before = after = data[name]
            if isinstance(argument, Updated):
                if not isinstance(before, tuple) or len(before) != 2:
                    raise InputError(f"`data` must give a pair (before, after) for {name!r}")
                before, after = before
            if isinstance(argument, Carried):
                if not callable(after):
                    raise InputError(f"`data` must give a function of the number of launches for {name!r}")
                before = after(0)
            if isinstance(argument, Scalar | Input | Updated | Carried):
                self.given[name] = self._flat(name, before, argument.dtype)
            if not isinstance(argument, Scalar | Input):
                self.references[name] = after

    def _flat(self, name: str, value: Any, dtype: Any) -> NDArray[Any]:
        argument, found = self.benchmark.arguments[name], np.asarray(value)
        length = argument.length(self.size) if isinstance(argument, Array) else 1
        if found.dtype.kind not in "biufc":
            raise InputError(f"`data` gives no numbers for {name!r}")
        if found.size != length and not (self.benchmark.repeat and 0 < found.size < length):
            raise InputError(f"`data` gives {found.size} elements for {name!r} at size {self.size}, not {length}")
        return np.asarray(value, dtype).ravel()

    def expected(self, name: str, launches: int = 1) -> NDArray[Any]:
        """A reference that is slow to compute may be given as a function, which is called only when it is needed."""
        argument, reference = self.benchmark.arguments[name], self.references[name]
        if isinstance(argument, Carried):
            reference = reference(launches)
        elif callable(reference):
            reference = self.references[name] = reference()
        # With a tolerance, the reference keeps its higher precision.
        return self._flat(
            name,
            reference,
            np.result_type(argument.dtype, np.float64) if any(self.tolerances(name)) else argument.dtype,
        )

    def tolerances(self, name: str) -> tuple[float, float]:
        argument = self.benchmark.arguments[name]
        return getattr(argument, "rtol", 0), getattr(argument, "atol", 0)
