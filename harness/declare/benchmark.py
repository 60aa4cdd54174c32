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

from harness.declare.sources import Source, digest, read_source
from harness.runs.records import METRICS, About, Api, Call, Config, Side, Unit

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
class Carried(Output):
    """An array that each launch takes over from the last. Its data is a function of the number of launches."""


@dataclass(frozen=True)
class Scratch:
    """An array that one stage writes and a later one reads. It starts as garbage, and is not checked."""

    dtype: DTypeLike
    length: Callable[[int], int] = _same


@dataclass(frozen=True)
class Partials:
    """One output for each work-group. Their sum, in `dtype`, must equal the reference."""

    dtype: DTypeLike
    rtol: float = 0
    atol: float = 0


Array = Input | Output | Scratch
Argument = Scalar | Array | Partials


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


@dataclass(frozen=True)
class Stage:
    """One kernel of a pipeline. Each argument is a name from the declaration's `arguments`, or a NumPy scalar."""

    entry: str
    arguments: Sequence[str | np.generic]
    grid: Grid
    defines: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Benchmark:
    """A kernel pair and all that is needed to tune, time and verify it. docs/kernels.md has each field."""

    name: str
    summary: str = ""
    note: str = ""
    opencl: Path | Source | None = None
    cuda: Path | Source | None = None
    entry: str = ""
    arguments: Mapping[str, Argument]
    data: Callable[[int, np.random.Generator], Mapping[str, Any]]
    grid: Callable[[int, Config], Grid | None] | None = None
    stages: Callable[[int, Config], Sequence[Stage] | None] | None = None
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
    about: About = field(default_factory=About)

    @property
    def metric(self) -> str:
        return METRICS[self.unit]

    @property
    def title(self) -> str:
        return f"{self.name} {self.variant}".strip()

    @cached_property
    def sources(self) -> dict[Api, str]:
        given: dict[Api, Path | Source | None] = {"cuda": self.cuda, "opencl": self.opencl}
        return {api: x.text if isinstance(x, Source) else read_source(Path(x)) for api, x in given.items() if x}

    @property
    def hashes(self) -> dict[Api, str]:
        fixed = repr((self.entry or self.name, sorted(self.defines.items())))
        return {api: digest(fixed + text) for api, text in self.sources.items()}

    def compiled_in(self, api: Api) -> set[str]:
        """The parameters that the source mentions. Configurations that differ only in others share a build."""
        return {name for name in self.space if re.search(rf"\b{name}\b", self.sources[api])}

    def pipeline(self, size: int, config: Config) -> Sequence[Stage]:
        """Empty if the configuration is not valid at this size."""
        if self.stages:
            return self.stages(size, config) or []
        grid = self.grid and self.grid(size, config)
        return [Stage(self.entry or self.name, list(self.arguments), grid)] if grid else []

    def calls(self, api: Api, size: int, config: Config) -> list[Call]:
        used = self.compiled_in(api)
        defines = dict(self.defines) | {name: value for name, value in config.items() if name in used}
        return [
            Call(
                entry=stage.entry,
                defines={k: v if type(v) is int else str(v) for k, v in (defines | dict(stage.defines)).items()},
                groups=stage.grid.shape[0],
                group_size=stage.grid.shape[1],
                arguments=[a if isinstance(a, str) else (a.dtype.name, a.tobytes().hex()) for a in stage.arguments],
            )
            for stage in self.pipeline(size, config)
        ]

    def configs(self, size: int, side: Side | None = None) -> list[Config]:
        """The configurations that are valid at this size, and fit the device."""
        every = (dict(zip(self.space, values, strict=True)) for values in itertools.product(*self.space.values()))
        return [
            config
            for config in every
            if (stages := self.pipeline(size, config)) and (not side or all(s.grid.fits(side) for s in stages))
        ]

    def buffers(self, size: int) -> list[int]:
        """The bytes of each array."""
        return [a.length(size) * np.dtype(a.dtype).itemsize for a in self.arguments.values() if isinstance(a, Array)]

    def ladder(self, size: int) -> list[int]:
        """Sizes up to `size`, a factor of four apart, from one that is quick on any device."""
        sizes = [size]
        while self.work(sizes[0]) > (2**12 if self.metric == "time" else 2**24):
            smaller = sizes[0] // 4
            if smaller < 1 or self.work(smaller) >= self.work(sizes[0]) or not self.configs(smaller):
                break
            sizes.insert(0, smaller)
        return sizes
