"""A benchmark at one size on the device: its arrays, its launches and its verification."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from harness.backends.protocol import Launch
from harness.declare.benchmark import Grid, Input, Output, Partials, Scalar, Updated
from harness.declare.userfile import blaming
from harness.declare.values import prepare
from harness.errors import Failure, InputError, Unsupported
from harness.runs.records import Config
from harness.suites.catalog import Ref
from harness.worker.arrays import DeviceArray, compare
from harness.worker.rig import Rig

# Launches of a memory-bound kernel rotate over copies of its arrays until they span this much.
PAST_CACHE = 2**29
MOST_COPIES = 8


class Problem:
    def __init__(self, rig: Rig, ref: Ref, size: int, rotate: bool = True) -> None:
        self.rig, self.ref, self.size, self.benchmark = rig, ref, size, ref.benchmark
        try:
            with blaming(Path(ref.path or ref.name)):
                self.given, self.expected = prepare(self.benchmark, size, rig.options.seed)
        except InputError as error:
            raise Failure(str(error)) from None
        each = sum(self.benchmark.buffers(size)) or 1
        copies = 1
        if rotate and self.benchmark.peak == "memory":
            copies = max(1, min(MOST_COPIES, -(-PAST_CACHE // each), rig.side.memory // 2 // each))
        self.footprint = each * copies
        self.copies = [self._allocate() for _ in range(copies)]

    def _grid(self, config: Config) -> Grid:
        grid = self.benchmark.grid(self.size, config)
        if grid is None or not grid.fits(self.rig.side):
            raise Unsupported("this configuration does not fit the device at this size")
        return grid

    def _allocate(self) -> dict[str, DeviceArray]:
        arrays = {}
        for mark, (name, argument) in enumerate(self.benchmark.arguments.items()):
            if isinstance(argument, Input | Output):
                arrays[name] = DeviceArray(self.rig, name, argument.dtype, argument.length(self.size), mark)
            if isinstance(argument, Input):
                arrays[name].fill(self.given[name])
        return arrays

    def launches(self, config: Config) -> list[Launch]:
        """One launch for each copy of the arrays, whose outputs are now poisoned."""
        groups, group_size = self._grid(config).shape
        kernel = self.rig.kernel(self.benchmark, config)
        if math.prod(group_size) > kernel.max_group_size:
            raise Unsupported(f"as compiled, the kernel allows work-groups of at most {kernel.max_group_size}")
        launches = []
        for arrays in self.copies:
            args: list[Any] = []
            for mark, (name, argument) in enumerate(self.benchmark.arguments.items()):
                if isinstance(argument, Partials):
                    arrays[name] = DeviceArray(self.rig, name, argument.dtype, math.prod(groups), mark)
                args.append(self.given[name][0] if isinstance(argument, Scalar) else arrays[name].buffer)
            launches.append(self.rig.device.bind(kernel, groups, group_size, args))
        self._reset()
        return launches

    def _reset(self) -> None:
        for arrays in self.copies:
            for name in self.expected:
                if name in self.given:
                    arrays[name].fill(self.given[name])
                else:
                    arrays[name].poison()
        self.rig.device.finish()

    def verify(self, launches: list[Launch], screen: bool = False) -> float:
        """Check what the launches left behind. Returns the largest relative error."""
        if any(isinstance(argument, Updated) for argument in self.benchmark.arguments.values()):
            self._reset()
            for launch in launches:
                launch()
        errors = [0.0]
        for arrays in self.copies[: 1 if screen else None]:
            for name, array in arrays.items():
                argument = self.benchmark.arguments[name]
                array.check_guard()
                if isinstance(argument, Output):
                    check = array.screen if screen else array.compare
                    errors.append(check(self.expected[name], argument.rtol, argument.atol))
                elif isinstance(argument, Partials):
                    total = np.atleast_1d(array.read().sum(dtype=array.dtype))
                    errors.append(
                        compare(f"the sum of {name}", total, self.expected[name], argument.rtol, argument.atol)
                    )
        return max(errors)
