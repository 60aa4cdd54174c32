"""A declaration at one size on the device: its arrays, and workloads over them."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from harness.backends.protocol import Launch
from harness.declare.arguments import Carried, Input, Partials, Scalar
from harness.declare.headers import SourceFiles
from harness.declare.ref import Ref
from harness.declare.userfile import blaming
from harness.declare.values import Values
from harness.errors import Failure, InputError, Unsupported, WrongResult
from harness.model.device import DeviceInfo
from harness.model.launch import Call, Given, Texture
from harness.sizes import ceil_div
from harness.worker.arrays import DeviceArray
from harness.worker.compare import compare
from harness.worker.device_context import DeviceContext
from harness.worker.image import DeviceImage
from harness.worker.scratch import folder

# Launches of a memory-bound kernel rotate over copies of its arrays until they span this much.
PAST_CACHE = 2**29
SMALL_CPU_CACHE = 2**25  # a CPU that has no more than this needs only half of that
MOST_COPIES = 8

UNSEEDED = "`data` gives other values in each process, so nothing can be recorded: take random numbers from its `rng`"

Arrays = dict[str, DeviceArray]


def output_varies(name: str, difference: WrongResult, across_configs: bool = False) -> WrongResult:
    """Return the error for a recorded output that a later launch did not give again."""
    between = "two launches or configurations" if across_configs else "two launches"
    return WrongResult(
        f"{name} differs between {between} on this driver ({difference}). If that is by design, as with atomic sums, "
        "give it `rtol` or `atol`, or declare it Scratch. If not, look for a race, or for a read of memory that was "
        "never set"
    )


def past_cache(info: DeviceInfo) -> int:
    """Return the bytes that a memory-bound kernel's launches must span. A very small cache is not a CPU's last."""
    has_small_cache = info.kind == "cpu" and SMALL_CPU_CACHE // 4 <= info.cache <= SMALL_CPU_CACHE
    return PAST_CACHE // 2 if has_small_cache else PAST_CACHE


def needs_lead_in(info: DeviceInfo, nbytes: int, with_lead_in: int) -> bool:
    """Return whether an untimed launch on a second set of arrays should go before each timed one.

    Arrays that fit the cache stay in it from launch to launch, restored or not. Larger ones need the lead-in, if the
    device has room for `with_lead_in` bytes.
    """
    return info.kind == "gpu" and nbytes > info.cache and with_lead_in <= 0.6 * info.memory


class Problem:
    """A benchmark's arrays at one size, allocated and filled on the device.

    `rotate` allows a memory-bound kernel copies of its arrays, and `lead_in` allows any kernel a second set of outputs.

    `guard_front` puts a guard zone before each array too. On OpenCL that takes sub-buffers, for which a driver may
    have other paths, so what times the host's calls and transfers leaves it off.
    """

    def __init__(
        self,
        context: DeviceContext,
        ref: Ref,
        size: int,
        rotate: bool = False,
        lead_in: bool = False,
        guard_front: bool = False,
    ) -> None:
        self.context = context
        self.ref = ref
        self.size = size
        self.benchmark = ref.benchmark
        self.guard_front = guard_front
        self.launched = 0  # since the carried arrays were filled
        with self.blaming():
            self.values = Values(self.benchmark, size, context.options.seed)
        self.recorded: dict[str, str] = {}  # for each recorded output, the digest of its recording on this API
        for recording in ref.recordings:
            if recording.backend == context.info.backend:
                self.recorded[recording.name] = recording.digest

        arguments = self.benchmark.arguments
        copy_bytes = sum(self.benchmark.buffers(size)) or 1
        carries_state = any(isinstance(argument, Carried) for argument in arguments.values())
        rotate = rotate and self.benchmark.peak == "memory" and not carries_state
        copies = self._copies_to_rotate(copy_bytes) if rotate else 1
        self.footprint = copy_bytes * copies
        self.copies = [self._allocate({}) for _ in range(copies)]

        inputs = {name: array for name, array in self.copies[0].items() if isinstance(arguments[name], Input)}
        if (rotate or lead_in) and copies == 1 and not carries_state:
            input_bytes = sum(array.nbytes for array in inputs.values())
            if needs_lead_in(context.info, copy_bytes, 2 * copy_bytes - input_bytes):
                self.copies.append(self._allocate(inputs))
        if rotate:
            # An input as it was filled is unchanged by definition, so its fingerprint passes with no check on the host.
            for array in inputs.values():
                array.verify((ref.key, size, 0), lambda: 0)

    def _copies_to_rotate(self, copy_bytes: int) -> int:
        """Return how many copies of the arrays it takes to outgrow the cache, within half of the device's memory."""
        wanted = ceil_div(past_cache(self.context.info), copy_bytes)
        fitting = self.context.info.memory // 2 // copy_bytes
        return max(1, min(MOST_COPIES, wanted, fitting))

    @contextmanager
    def blaming(self) -> Iterator[None]:
        """Turn an error in the declaration's own code into a Failure that names its file."""
        try:
            with blaming(Path(self.ref.path or self.benchmark.name)):
                yield
        except InputError as error:
            raise Failure(str(error)) from None

    def recording(self, name: str, digest: str) -> NDArray[Any]:
        """Return a recording of this output, from the run's scratch folder."""
        return np.memmap(folder() / digest, self.values.dtype(name).base, "r")

    def _array(self, name: str, mark: int) -> DeviceArray:
        """Allocate the array or image for one argument."""
        image_format = self.benchmark.image_format(name, self.size)
        if image_format:
            return DeviceImage(self.context, name, image_format, mark)
        dtype = self.values.dtype(name).base
        length = self.benchmark.length(name, self.size)
        guarded = self.benchmark.guarded(self.context.info.backend, name, self.size)
        return DeviceArray(self.context, name, dtype, length, mark, guarded=guarded, guard_front=self.guard_front)

    def _allocate(self, shared: Arrays) -> Arrays:
        """Return a set of all the arrays, with the inputs filled. The `shared` ones are used as they are."""
        arrays = dict(shared)
        for mark, (name, argument) in enumerate(self.benchmark.arguments.items()):
            if name in self.benchmark.arrays and name not in shared:
                arrays[name] = self._array(name, mark)
                if isinstance(argument, Input | Carried):
                    arrays[name].fill(self.values.given(name))
        return arrays

    def bind(self, calls: Sequence[Call], sources: Sequence[str] = ()) -> list["Bound"]:
        """Return one workload for each copy of the arrays. `sources`, one for each call, replace the declaration's."""
        if not calls:
            raise Unsupported("this configuration is not valid at this size")
        stages = self.context.with_sources(self.benchmark, calls, sources)
        workloads = []
        for copy in self.copies:
            arrays = dict(copy)  # binding may add Partials, whose length depends on the configuration
            launches = [self._launch(source, call, arrays) for source, call in stages]
            workloads.append(Bound(self, arrays, launches))
        self.context.bound = stages
        return workloads

    def _launch(self, source: str | SourceFiles, call: Call, arrays: Arrays) -> Launch:
        """Build one stage's kernel, and bind it to these arrays."""
        kernel = self.context.build(source, call.entry, call.defines, call.options)
        if math.prod(call.group_size) > kernel.max_group_size:
            raise Unsupported(f"as compiled, the kernel allows work-groups of at most {kernel.max_group_size}")
        args = [self._argument(given, call, arrays) for given in call.arguments]
        return self.context.bind(kernel, call.groups, call.group_size, args, call.offset)

    def _argument(self, given: Given, call: Call, arrays: Arrays) -> Any:
        """Return one of a call's arguments as the device's `bind` takes it."""
        if isinstance(given, tuple):  # a literal value
            dtype_name, hex_bytes = given
            return np.frombuffer(bytes.fromhex(hex_bytes), dtype_name)[0]
        if isinstance(given, Texture):
            image = arrays[given.name]
            assert isinstance(image, DeviceImage)
            return image.argument(given.sampler)
        if not isinstance(given, str):
            return given
        if isinstance(self.benchmark.arguments[given], Scalar):
            return self.values.scalar(given)
        if given not in arrays:  # Partials, which take their length from the first stage that has them
            mark = list(self.benchmark.arguments).index(given)
            dtype = self.values.dtype(given)
            length = math.prod(call.groups)
            arrays[given] = DeviceArray(self.context, given, dtype, length, mark, guard_front=self.guard_front)
        return arrays[given].argument()


@dataclass
class Bound:
    """A declaration's stages over one copy of its arrays. After each reset they must run once."""

    problem: Problem
    arrays: Arrays
    launches: list[Launch]

    def reset(self) -> None:
        """Restore the arrays that start from given values, and poison the other outputs."""
        problem = self.problem
        problem.launched += 1
        for name, array in self.arrays.items():
            if isinstance(problem.benchmark.arguments[name], Input | Carried):
                continue
            if name in problem.values.starts:
                array.fill(problem.values.given(name))
            else:
                array.poison()
        problem.context.device.finish()

    def verify(self, inputs: bool) -> float:
        """Check the outputs and return their largest error. With `inputs`, check the other arrays too."""
        problem = self.problem
        errors = [0.0]
        for name, array in self.arrays.items():
            argument = problem.benchmark.arguments[name]
            # What a carried array should hold depends on how often the kernel has run.
            launches = problem.launched if isinstance(argument, Carried) else 0
            what = problem.ref.key, problem.size, launches
            if name in problem.recorded:
                errors.append(array.verify((what, problem.recorded[name]), partial(self._as_recorded, array)))
            elif name in problem.values.references:
                errors.append(array.verify(what, partial(self._compare, array)))
            elif inputs and isinstance(argument, Input):
                array.verify(what, partial(self._unchanged, array))
            elif inputs:
                array.check_guard()
        return max(errors)

    def _compare(self, array: DeviceArray) -> float:
        """Compare an output with its reference, and return the error."""
        problem, name = self.problem, array.name
        with problem.blaming():
            expected = problem.values.expected(name, problem.launched)
        rtol, atol = problem.values.tolerances(name)
        if isinstance(problem.benchmark.arguments[name], Partials):
            total = np.atleast_1d(array.read().sum(dtype=array.dtype))
            return compare(f"the sum of {name}", total, expected, rtol, atol)
        return array.compare(expected, rtol, atol, repeat=not problem.values.is_partial(name))

    def _as_recorded(self, array: DeviceArray) -> float:
        """Compare an output with its recording, and return the error."""
        problem, name = self.problem, array.name
        recording = problem.recording(name, problem.recorded[name])
        rtol, atol = problem.values.tolerances(name)
        try:
            return array.compare(recording, rtol, atol)
        except WrongResult as wrong:
            if problem.values.checksum() != problem.ref.recordings[0].inputs:
                raise Failure(UNSEEDED) from None
            raise output_varies(name, wrong, across_configs=bool(problem.benchmark.space)) from None

    def _unchanged(self, array: DeviceArray) -> float:
        """Raise WrongResult if an input differs in any bit from what it was filled with."""
        given = self.problem.values.given(array.name)
        try:
            try:
                return array.as_bytes().compare(np.ascontiguousarray(given).view(np.uint8))
            except WrongResult:
                array.compare(given)  # names the element, unless only bits differ, as those of the two zeros do
                raise
        except WrongResult as wrong:
            raise WrongResult(f"it changed an Input (declare it Updated if that is meant): {wrong}") from None
