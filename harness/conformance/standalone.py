"""One launch of a test case as plain data: what `repro` tries on the device, and then writes out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from harness.conformance import examine, source
from harness.conformance.accuracy import REFERENCE_ERROR, flushes_subnormals, target_of, unchecked_elements
from harness.conformance.bounds import with_device_bound
from harness.conformance.builds import Build, build_of
from harness.conformance.c_types import Array, dtype_of
from harness.conformance.case import (
    INPUT_NAMES,
    OUTPUT_NAMES,
    UNBOUNDED,
    ConformanceCase,
    Expected,
    SampledImage,
    poisoned,
)
from harness.model.device import DeviceInfo
from harness.worker.device_context import DeviceContext


class OutputCheck(NamedTuple):
    """How an output is checked. A vendor's program knows nothing of ulp, so each element gets an absolute tolerance."""

    right: Array
    unchecked: Array
    tolerances: Array | None = None  # None if the output must be exact

    def wrong(self, got: Array) -> Array:
        """Return a mask of the wrong values."""
        with np.errstate(all="ignore"):
            close = got == self.right
            if self.tolerances is not None:
                close |= np.abs(got - self.right) <= self.tolerances
            return np.asarray(~(close | self.unchecked | (np.isnan(got) & np.isnan(self.right))))


def _output_check(
    case: ConformanceCase, info: DeviceInfo, inputs: Sequence[Array], ctype: str, expected: Expected
) -> OutputCheck:
    dtype = dtype_of(ctype)
    unchecked = unchecked_elements(case, inputs, expected, ctype, flushes_subnormals(info))
    if dtype.kind != "f":
        with np.errstate(invalid="ignore"):
            return OutputCheck(expected.value.astype(dtype), unchecked)

    bound = with_device_bound(case, info).bounds.get(info.backend, 0)
    target = target_of(expected, dtype, bound, info.backend)
    with np.errstate(over="ignore"):
        overflows = np.isinf(target.value.astype(dtype))
    right = np.where(overflows, np.copysign(np.inf, target.value), target.value)
    if bound == UNBOUNDED:
        return OutputCheck(right, unchecked | np.logical_not(expected.prescribed))
    if not bound:
        return OutputCheck(right, unchecked)
    return OutputCheck(right, unchecked, (bound + REFERENCE_ERROR + np.abs(expected.residual)) * target.ulp)


@dataclass(frozen=True)
class Standalone:
    source: str
    build: Build
    groups: tuple[int, ...]
    group_size: tuple[int, ...]
    arrays: dict[str, Array]  # the inputs and the outputs, as they are before the launch
    checks: dict[str, OutputCheck]  # for each output
    image: SampledImage | None = None
    pixels: Array | None = None
    which: int | None = None  # the test case's index, in a kernel that `source.together` wrote

    @property
    def items(self) -> int:
        return math.prod(self.groups + self.group_size)

    @property
    def arguments(self) -> list[str | int | None]:
        """The kernel's arguments but for the image: an array by its name, and None for a null pointer."""
        if self.which is None:
            return list(self.arrays)
        return [self.which, *(name if name in self.arrays else None for name in INPUT_NAMES + OUTPUT_NAMES)]

    def only(self, first: int, count: int) -> "Standalone":
        """Return one work-group of these work-items. That is valid only where they are independent."""

        def kept(array: Array) -> Array:
            return np.ravel(array.reshape(self.items, -1)[first : first + count])

        checks = {}
        for name, (right, unchecked, tolerances) in self.checks.items():
            checks[name] = OutputCheck(kept(right), kept(unchecked), None if tolerances is None else kept(tolerances))
        arrays = {name: kept(array) for name, array in self.arrays.items()}
        return replace(self, groups=(1,), group_size=(count,), arrays=arrays, checks=checks)


def standalone(case: ConformanceCase, info: DeviceInfo, seed: int, batch: Sequence[ConformanceCase] = ()) -> Standalone:
    """Return a test case's whole launch, in a kernel of its own or in the one that it shares with a batch."""
    inputs = case.inputs_for(seed)
    arrays = case.named_inputs(inputs)
    checks = {}
    for name, ctype, expected in zip(OUTPUT_NAMES, case.output_types, case.expected_for(inputs), strict=False):
        arrays[name] = poisoned(ctype, len(expected.value))
        checks[name] = _output_check(case, info, inputs, ctype, expected)
    return Standalone(
        source=source.together(batch, info.backend) if batch else source.alone(case, info.backend),
        build=build_of(case, info),
        groups=case.groups,
        group_size=case.group_size,
        arrays=arrays,
        checks=checks,
        image=case.image,
        pixels=inputs[-1] if case.image else None,
        which=batch.index(case) if batch else None,
    )


def launch(context: DeviceContext, case: Standalone) -> int | None:
    """Build and launch it in a worker, and return the first work-item with a wrong result, if any. Raises Failure."""
    device = context.device
    kernel = examine.build_kernel(context, case.source, case.build, math.prod(case.group_size))
    buffers = {name: device.allocate(array.nbytes) for name, array in case.arrays.items()}
    for name, array in case.arrays.items():
        device.write(buffers[name], np.ascontiguousarray(array))
    arguments: list[Any] = []
    for argument in case.arguments:
        arguments.append(np.int32(argument) if isinstance(argument, int) else buffers.get(argument or ""))
    if case.image and case.pixels is not None:
        arguments += examine.image_arguments(context, case.image, case.pixels)
    bound_launch = context.bind(kernel, case.groups, case.group_size, arguments)
    bound_launch()
    for name, check in case.checks.items():
        got = np.empty_like(case.arrays[name])
        device.read(buffers[name], got)
        wrong = check.wrong(got)
        if wrong.any():
            return int(wrong.argmax()) * case.items // len(got)
    return None


def ptx_of(context: DeviceContext, case: Standalone) -> str:
    """Return the PTX that NVRTC makes of it, in a worker."""
    return context.build(case.source, source.ENTRY, {}, own=case.build.options).compiled().ptx_text
