"""The declaration of our own FFT, for powers of two.

It is a pipeline of the passes in fft.cl and fft.cu. Rows of a middling length can instead take one launch of fft_rows,
which keeps them in registers.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from harness.benchmarks.fft import reference
from harness.benchmarks.fft.transforms import Transform
from harness.declare.arguments import Argument, Input, Output, Scratch
from harness.declare.benchmark import Benchmark
from harness.declare.launch import Grid, Stage
from harness.declare.sources import builtin
from harness.model.launch import Config
from harness.sizes import ceil_div

GROUP_SIZES = (256, 128, 64, 32, 16, 8, 4)  # the first that the device takes is used
LEAST_LANES = 4  # neighbouring columns in one work-group, so that strided reads use whole sectors of memory
POINTS_PER_ITEM = 4  # in a pass
POINTS_IN_REGISTERS = 16  # for each work-item of fft_rows
ROWS_KERNEL = "fft_rows"
FOLDING_FUNCTION = "folded("  # a source that has this can fold within a pass
FORWARD, INVERSE = 1, -1  # the kernels' `sign`
# The source of the passes does not compile without these, although the other kernels do not use them.
UNUSED_DEFINES = {"RADIX": 2, "LANES": 1}


def radices(length: int, largest: int) -> list[int]:
    """Return the fewest powers of two up to `largest` whose product is `length`, as nearly equal as they can be."""
    bits = length.bit_length() - 1
    most_bits = largest.bit_length() - 1
    passes = ceil_div(bits, most_bits)
    return [2 ** ((bits + number) // passes) for number in range(passes)]


def fits_registers(transform: Transform) -> bool:
    """Return whether the kernel fft_rows can do this transform."""
    return not transform.real and 512 <= transform.width <= 4096


def _root_count(transform: Transform) -> int:
    """Return the length of the table of roots of unity."""
    return max(transform.transformed_lengths)


def _passes(transform: Transform, group: int, outer: int, length: int, inner: int, sign: int) -> list[Stage]:
    """Return the passes along the middle axis of an array [outer][length][inner]. `_chain` adds their arrays."""
    points_in_group = POINTS_PER_ITEM * group
    if inner == 1 and length <= points_in_group:  # a whole row fits one work-group
        largest_radix = points_in_group
    else:
        largest_radix = points_in_group // LEAST_LANES

    stages = []
    done = 1  # the product of the earlier passes' radices
    for radix in radices(length, largest_radix):
        items_per_butterfly = max(radix // POINTS_PER_ITEM, 1)
        butterflies = outer * inner * length // radix
        is_strided = inner > 1 or radix < length
        lanes = max(min(group, 128) // items_per_butterfly, LEAST_LANES if is_strided else 1)
        local_bytes = points_in_group * transform.complex_type.itemsize
        grid = Grid(ceil_div(butterflies, lanes), lanes * items_per_butterfly, local_bytes)

        scale = 1 if sign == FORWARD else 1 / radix
        counts = [np.uint32(count) for count in (_root_count(transform), length, inner, done, butterflies)]
        scalars: list[np.generic] = [*counts, transform.real_type(sign), transform.real_type(scale)]
        stages.append(Stage("fft_pass", scalars, grid, {"RADIX": radix, "LANES": lanes}))
        done *= radix
    return stages


def _fold(transform: Transform, group: int, width: int, sign: int) -> Stage:
    """Return the stage between the spectrum of real rows and that of the same rows read as complex numbers.

    `width` is the length of the rows that it writes.
    """
    written = transform.rows * width
    counts = [np.uint32(count) for count in (_root_count(transform), transform.width // 2, written)]
    scalars: list[np.generic] = [*counts, transform.real_type(sign)]
    return Stage("fft_fold", scalars, Grid(ceil_div(written, group), group), UNUSED_DEFINES)


def _with_m(passes: Sequence[Stage], m: int = 0) -> list[Stage]:
    """Return the passes with their last argument. Unless that is 0, they fold rows of m points as they read them."""
    return [replace(stage, arguments=[*stage.arguments, np.uint32(m)]) for stage in passes]


def _chain(stages: Sequence[Stage], source: str, target: str, between: str) -> list[Stage]:
    """Return the stages with their arrays. They write to `between` and to `spare` in turn, and the last to `target`."""
    chained = []
    for number, stage in enumerate(stages):
        stages_left = len(stages) - 1 - number
        if stages_left == 0:
            written = target
        elif stages_left % 2:
            written = "spare"
        else:
            written = between
        chained.append(replace(stage, arguments=[source, written, "roots", *stage.arguments]))
        source = written
    return chained


def _in_registers(transform: Transform) -> Stage:
    """Return the launch of fft_rows, with one work-group for each row."""
    local_bytes = transform.width * 17 // 16 * transform.complex_type.itemsize  # with a point of padding for every 16
    grid = Grid(transform.rows, transform.width // POINTS_IN_REGISTERS, local_bytes)
    return Stage(ROWS_KERNEL, ["signal", "spectrum", "roots"], grid, UNUSED_DEFINES)


def _complex_stages(transform: Transform, group: int, passes_fold: bool) -> list[Stage]:
    passes = _passes(transform, group, transform.rows, transform.width, 1, FORWARD)
    if passes_fold:
        passes = _with_m(passes)
    return _chain(passes, source="signal", target="spectrum", between="spectrum")


def _real_stages(transform: Transform, group: int, passes_fold: bool) -> list[Stage]:
    """Return the forward transform and its inverse. A real row is transformed as a complex one of half the length."""
    rows = transform.rows
    half = transform.width // 2

    def joined(before: list[Stage], fold: Stage, after: list[Stage]) -> list[Stage]:
        if not passes_fold:
            return [*before, fold, *after]
        if not after:  # an axis of one point takes no pass
            return [*_with_m(before), fold]
        return [*_with_m(before), *_with_m(after[:1], half), *_with_m(after[1:])]

    forward = joined(
        _passes(transform, group, rows, half, 1, FORWARD),
        _fold(transform, group, half + 1, FORWARD),
        _passes(transform, group, 1, rows, half + 1, FORWARD),
    )
    inverse = joined(
        _passes(transform, group, 1, rows, half + 1, INVERSE),
        _fold(transform, group, half, INVERSE),
        _passes(transform, group, rows, half, 1, INVERSE),
    )
    return [
        *_chain(forward, source="signal", target="spectrum", between="spectrum"),
        *_chain(inverse, source="spectrum", target="restored", between="second_spare"),
    ]


def _arguments(transform: Transform) -> dict[str, Argument]:
    spectrum_tolerance = reference.tolerance(transform, is_spectrum=True)
    spare = Scratch(transform.complex_type, lambda n: transform.coefficients)
    arguments: dict[str, Argument] = {
        "signal": Input(transform.dtype),
        "roots": Input(transform.complex_type, lambda n: _root_count(transform)),
        "spectrum": Output(transform.complex_type, lambda n: transform.coefficients, atol=spectrum_tolerance),
        "spare": spare,
    }
    if transform.real:
        arguments["restored"] = Output(transform.dtype, atol=reference.tolerance(transform, is_spectrum=False))
        arguments["second_spare"] = spare
    return arguments


@cache
def declare(transform: Transform, in_registers: bool, passes_fold: bool = True) -> Benchmark:
    """Return the declaration of one transform. With `in_registers` it uses fft_rows where the work-group allows.

    Without `passes_fold`, its launches are those for a baseline's source in which only fft_fold can fold.
    """

    def data(n: int, rng: np.random.Generator) -> dict[str, Any]:
        seed = reference.seed_from(rng)
        signal = reference.signal(transform, seed)
        count = _root_count(transform)
        return {
            "signal": signal,
            "roots": np.exp(-2j * np.pi * np.arange(count) / count),
            "spectrum": lambda: reference.spectrum(transform, seed),
            "restored": signal,
        }

    def stages(n: int, config: Config) -> list[Stage]:
        group = config["WG"]
        if in_registers and transform.width <= POINTS_IN_REGISTERS * group:
            return [_in_registers(transform)]
        if transform.real:
            return _real_stages(transform, group, passes_fold)
        return _complex_stages(transform, group, passes_fold)

    stem = "fft"
    defines = {}
    if in_registers:
        stem = ROWS_KERNEL  # whose source includes that of the passes
        defines["LENGTH"] = transform.width
    if transform.double:
        defines["DOUBLE"] = 1
    return Benchmark(
        name="fft",
        opencl=builtin(stem, "opencl"),
        cuda=builtin(stem, "cuda"),
        arguments=_arguments(transform),
        data=data,
        stages=stages,
        work=lambda n: 1,
        unit="us",
        sizes=(transform.points,),
        space={"WG": GROUP_SIZES},
        defines=defines,
    )
