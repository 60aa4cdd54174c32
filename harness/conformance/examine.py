"""Building and running conformance tests, in a worker."""

import math
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from harness.backends.protocol import FROM_PTX, Kernel
from harness.conformance import program_bugs, programs, source
from harness.conformance.accuracy import flushes_subnormals
from harness.conformance.bounds import with_device_bound
from harness.conformance.builds import PLAIN, Build, build_of
from harness.conformance.builtins.table import by_other_ways, functions
from harness.conformance.c_types import Array
from harness.conformance.case import (
    ELEMENTS,
    GROUP_SIZE,
    INPUT_NAMES,
    OUTPUT_NAMES,
    ConformanceCase,
    Expected,
    SampledImage,
    poisoned,
)
from harness.conformance.compare import CaseOutcome, compare_outputs
from harness.conformance.known_bugs import find_bug
from harness.errors import Failure, Unsupported
from harness.worker.device_context import DeviceContext

BUFFER_BYTES = 16 * ELEMENTS  # enough for any array of any test case
NO_CASE = -1  # as the index of a test case, it makes a kernel of several test cases run none of them


class ConformanceTest(NamedTuple):
    """A built-in function or generated program, and which of its test cases to run.

    Test cases hold functions that cannot be sent to a worker, so the worker looks them up by name and index.
    """

    name: str
    case_indices: tuple[int, ...]
    avoiding: tuple[str, ...] = ()  # the known bugs around which a program is rewritten, by their names

    @property
    def cases(self) -> list[ConformanceCase]:
        only_usual = max(self.case_indices) < len(functions().get(self.name, ()))  # the others take time to make
        every_case = functions()[self.name] if only_usual else cases_of(self.name, self.avoiding)
        return [every_case[index] for index in self.case_indices]


Batch = tuple[ConformanceTest, ...]  # tests that share one kernel


@lru_cache(256)
def _cases_of_program(number: int, avoiding: tuple[str, ...]) -> list[ConformanceCase]:
    if avoiding:
        case = programs.as_test_case(program_bugs.rewritten_to_avoid(programs.tree_of(number), avoiding))
    else:
        case = programs.numbered(number)
    return [case, case.through_ptx()]


def cases_of(name: str, avoiding: tuple[str, ...] = ()) -> list[ConformanceCase]:
    """Return the test cases of a built-in function or generated program, or none if there is no such test."""
    number = programs.number_of(name)
    if number is not None:
        return _cases_of_program(number, avoiding)
    return functions()[name] + by_other_ways(name) if name in functions() else []


def cases_in(batch: Batch) -> list[ConformanceCase]:
    """Return a batch's test cases, in the order in which its kernel numbers them."""
    cases = []
    for test in batch:
        cases += test.cases
    return cases


def build_kernel(context: DeviceContext, text: str, build: Build = PLAIN, group_size: int = GROUP_SIZE) -> Kernel:
    """Build a kernel with only the build's own options, whatever the run's math mode is."""
    try:
        kernel = context.build(text, source.ENTRY, {}, own=build.options)
    except Failure as failure:
        if "open source file" in str(failure):  # NVRTC's words for a missing header
            raise Unsupported("it needs CUDA's headers, which are not installed") from None
        raise
    if build.through_ptx:
        kernel = context.build(kernel.compiled().ptx_text, source.ENTRY, {}, own=[FROM_PTX])
    if kernel.max_group_size < group_size:
        raise Unsupported(f"it needs work-groups of {group_size}, and the driver allows {kernel.max_group_size}")
    return kernel


@cache
def _buffers(context: DeviceContext) -> Mapping[str, Any]:
    """Return the device's buffers for the five arrays, which all test cases share."""
    return {name: context.device.allocate(BUFFER_BYTES) for name in INPUT_NAMES + OUTPUT_NAMES}


def image_arguments(context: DeviceContext, image: SampledImage, pixels: Array) -> list[Any]:
    """Put the pixels in a new image, and return the kernel's arguments for it."""
    device = context.device
    staging = _buffers(context)["z"]  # no test case with an image has a third input
    on_device = device.image(image.format)
    device.write(staging, pixels)
    device.copy_image(staging, on_device, image.format, True)
    view = device.view(on_device, image.format, image.sampler)
    if context.info.backend == "opencl":
        return [view, image.sampler]
    return [view]  # a texture object includes its sampler


def launch(
    context: DeviceContext,
    kernel: Kernel,
    index: int,
    case: ConformanceCase,
    inputs: Sequence[Array],
    expected: Sequence[Expected],
) -> list[Array]:
    """Launch the test case that has this index in the kernel, and return its outputs."""
    device = context.device
    buffers = _buffers(context)
    outputs = {}
    for name, ctype, contents in zip(OUTPUT_NAMES, case.output_types, expected, strict=False):
        outputs[name] = poisoned(ctype, len(contents.value))
    for name, array in (case.named_inputs(inputs) | outputs).items():
        device.write(buffers[name], np.ascontiguousarray(array))

    arguments = [np.int32(index), *buffers.values()]
    if case.image:
        arguments += image_arguments(context, case.image, pixels=inputs[-1])
    # This variable keeps the sampler alive until the outputs have been read. PoCL does not do so itself.
    bound_launch = context.bind(kernel, case.groups, case.group_size, arguments)
    bound_launch()
    for name, array in outputs.items():
        device.read(buffers[name], array)
    return list(outputs.values())


@lru_cache(1)
def _expected(case: ConformanceCase, seed: int) -> Sequence[Expected]:
    """Return the right outputs. A program is launched twice in a row, and they take longer than it does."""
    return case.expected_for(case.inputs_for(seed))


def run_case(context: DeviceContext, kernel: Kernel, index: int, case: ConformanceCase) -> CaseOutcome:
    """Launch the test case that has this index in the kernel, and compare its outputs with the right ones."""
    info = context.info
    inputs = case.inputs_for(context.options.seed)
    expected = _expected(case, context.options.seed)
    outputs = launch(context, kernel, index, case, inputs, expected)
    bug = find_bug(info, case.name, case.label)
    flushes = flushes_subnormals(info)
    return compare_outputs(with_device_bound(case, info), info.backend, inputs, expected, outputs, flushes, bug)


@cache
def _kernel_of(context: DeviceContext, batch: Batch) -> Kernel:
    cases = cases_in(batch)
    text = source.together(cases, context.info.backend)
    return build_kernel(context, text, build_of(cases[0], context.info), math.prod(cases[0].group_size))


def build_batch(context: DeviceContext, batch: Batch) -> None:
    """Build a batch's kernel and launch it once, since some drivers finish compiling only at the first launch."""
    kernel, case = _kernel_of(context, batch), cases_in(batch)[0]
    inputs = case.inputs_for(context.options.seed)
    launch(context, kernel, NO_CASE, case, inputs, _expected(case, context.options.seed))


def run_test(context: DeviceContext, batch: Batch, test: ConformanceTest) -> Sequence[CaseOutcome]:
    """Run one test of a batch, and return the outcome of each of its test cases."""
    kernel = _kernel_of(context, batch)
    batch_cases = cases_in(batch)
    return [run_case(context, kernel, batch_cases.index(case), case) for case in test.cases]
