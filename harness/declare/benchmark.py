"""The declaration of a kernel pair. Built-in benchmarks and users' files write the same thing."""

import itertools
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from harness.declare.sources import digest, read_source
from harness.runs.records import Api, Config, Side, Unit

# Each array is followed by this many bytes, which show a write past its end.
GUARD_BYTES = 2**16


def _same(size: int) -> int:
    return size


@dataclass(frozen=True)
class Scalar:
    """An argument passed by value."""

    dtype: DTypeLike


@dataclass(frozen=True)
class Input:
    """An array that the kernel reads. `length` gives its element count for a size."""

    dtype: DTypeLike
    length: Callable[[int], int] = _same


@dataclass(frozen=True)
class Output:
    """An array that the kernel writes in full. It must equal the reference, within the tolerances."""

    dtype: DTypeLike
    length: Callable[[int], int] = _same
    rtol: float = 0
    atol: float = 0


@dataclass(frozen=True)
class Updated(Output):
    """An array that the kernel changes in place. Its data is a pair: before, and after one launch."""


@dataclass(frozen=True)
class Partials:
    """One output for each work-group. Their sum, in `dtype`, must equal the reference."""

    dtype: DTypeLike
    rtol: float = 0
    atol: float = 0


Argument = Scalar | Input | Output | Partials


@dataclass(frozen=True)
class Grid:
    """How many work-groups (blocks), of how many work-items (threads), in up to three dimensions."""

    groups: int | tuple[int, ...]
    group_size: int | tuple[int, ...]
    local_bytes: int = 0

    @property
    def shape(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        groups, size = (x if isinstance(x, tuple) else (x,) for x in (self.groups, self.group_size))
        return groups, size

    def fits(self, side: Side) -> bool:
        groups, size = self.shape
        return (
            math.prod(size) <= side.max_group_size
            and groups[0] <= side.max_groups
            and all(count <= 65535 for count in groups[1:])
            and groups[0] * size[0] < 2**side.address_bits
            and self.local_bytes <= side.local_memory
        )


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A kernel pair and all that is needed to tune, time and verify it. docs/kernels.md has each field."""

    name: str
    summary: str = ""
    note: str = ""
    opencl: Path | None = None
    cuda: Path | None = None
    entry: str = ""
    arguments: Mapping[str, Argument]
    data: Callable[[int, np.random.Generator], Mapping[str, Any]]
    grid: Callable[[int, Config], Grid | None]
    work: Callable[[int], float]
    unit: Unit
    sizes: Sequence[int]
    space: Mapping[str, Sequence[int]] = field(default_factory=dict)
    defines: Mapping[str, int] = field(default_factory=dict)
    needs: str = ""
    peak: str = ""
    repeat: bool = False
    variant: str = ""
    x: float | None = None

    @property
    def metric(self) -> str:
        return {"GB/s": "bandwidth", "us": "time", "ns": "time"}.get(self.unit, "throughput")

    @property
    def title(self) -> str:
        return f"{self.name} {self.variant}".strip()

    @cached_property
    def sources(self) -> dict[Api, str]:
        paths: dict[Api, Path | None] = {"cuda": self.cuda, "opencl": self.opencl}
        return {api: read_source(Path(path)) for api, path in paths.items() if path}

    @property
    def hashes(self) -> dict[Api, str]:
        fixed = repr((self.entry or self.name, sorted(self.defines.items())))
        return {api: digest(fixed + text) for api, text in self.sources.items()}

    def defines_for(self, api: Api, config: Config) -> Config:
        """Only what the source mentions, so that configurations that differ in the launch share a build."""
        used = {name: value for name, value in config.items() if re.search(rf"\b{name}\b", self.sources[api])}
        return dict(self.defines) | used

    def configs(self, size: int, side: Side | None = None) -> list[Config]:
        """The configurations that are valid at this size, and fit the device."""
        every = (dict(zip(self.space, values, strict=True)) for values in itertools.product(*self.space.values()))
        return [config for config in every if (grid := self.grid(size, config)) and (not side or grid.fits(side))]

    def buffers(self, size: int) -> list[int]:
        """The bytes of each array."""
        arrays = (a for a in self.arguments.values() if isinstance(a, Input | Output))
        return [a.length(size) * np.dtype(a.dtype).itemsize for a in arrays]

    def ladder(self, size: int) -> list[int]:
        """Sizes up to `size`, a factor of four apart, from one that is quick on any device."""
        sizes = [size]
        while self.work(sizes[0]) > (2**12 if self.metric == "time" else 2**24):
            smaller = sizes[0] // 4
            if smaller < 1 or self.work(smaller) >= self.work(sizes[0]) or not self.configs(smaller):
                break
            sizes.insert(0, smaller)
        return sizes
