"""What every backend provides. A backend knows no benchmark."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from harness.backends import Listing
from harness.backends.direct import DirectCall, KernelLaunch
from harness.model.apis import Api
from harness.model.device import DeviceInfo
from harness.model.launch import ImageFormat, Sampler
from harness.model.options import Math

Buffer = Any
Event = Any
Counts = tuple[int, ...]
Launch = Callable[[], object]

# The APIs' defaults for division and denormals differ, which alone can change a kernel's speed by a third.
MATH_OPTIONS: dict[tuple[Api, Math], list[str]] = {
    ("opencl", "relaxed"): ["-cl-denorms-are-zero"],
    ("opencl", "strict"): ["-cl-denorms-are-zero", "-cl-fp32-correctly-rounded-divide-sqrt"],
    ("cuda", "relaxed"): ["--ftz=true", "--prec-div=false", "--prec-sqrt=false"],
    ("cuda", "strict"): ["--ftz=true", "--prec-div=true", "--prec-sqrt=true"],
}
FROM_PTX = "--from-ptx"  # the only build option of a CUDA source that is already PTX


# What to look for in the log of NVIDIA's assembler.
PTXAS_RESOURCES = {"registers": r"Used (\d+) registers", "spill_bytes": r"(\d+) bytes spill stores"}


def build_options(api: Api, math: Math, defines: Mapping[str, object], flags: Sequence[str] | None = None) -> list[str]:
    """Return the compiler's options for one build. `flags`, if given, replace those of the math mode."""
    options = list(MATH_OPTIONS[api, math] if flags is None else flags)
    for name, value in defines.items():
        options.append(f"-D{name}={value}")
    return options


def ptxas_resources(log: str, entry: str) -> dict[str, int]:
    """Return a kernel's registers and spills from the log of NVIDIA's assembler, which both APIs use."""
    _, _, from_kernel_on = log.partition(f"entry function '{entry}'")
    about_kernel, _, _ = from_kernel_on.partition("Compiling entry")
    resources = {}
    for name, pattern in PTXAS_RESOURCES.items():
        if match := re.search(pattern, about_kernel):
            resources[name] = int(match[1])
    return resources


class Timestamps(NamedTuple):
    """The driver's profiling timestamps of one launch, in nanoseconds."""

    queued: int
    submitted: int
    started: int
    ended: int

    @property
    def in_order(self) -> bool:
        return 0 < self.queued <= self.submitted <= self.started <= self.ended


class Compiled(NamedTuple):
    """What the compiler made of a kernel."""

    entry: str  # the kernel's name in the code
    resources: dict[str, int | str]
    log: str
    ptx: bytes  # only on NVIDIA's cards
    binary: bytes

    @property
    def ptx_text(self) -> str:
        """The PTX as source code, without the zero byte that NVRTC ends it with."""
        return self.ptx.decode().rstrip("\0")


@dataclass
class Kernel:
    """A kernel that is built and ready to be bound to arguments."""

    handle: Any
    max_group_size: int  # can be below the device's, where the kernel needs many registers
    compiled: Callable[[], Compiled]  # a call, because some drivers compile again when asked for the binary


class Queue(Protocol):
    """A further queue on a device, which CUDA calls a stream. Only `finish` blocks."""

    def launching(self, kernel: Kernel, args: Sequence[Any]) -> DirectCall:
        """Return a command that launches one work-item on this queue. `args` are buffers and NumPy scalars."""

    def copying(self, buffer: Buffer, array: NDArray[Any], to_device: bool) -> DirectCall:
        """Return a command that copies between the buffer and a pinned array on this queue."""

    def submit(self, command: DirectCall, after: Event | None = None) -> Event:
        """Queue one of this queue's commands to run after an event of any queue, and return the event of its end.

        A command that is simply called waits for no event and gives none.
        """

    def recorded(self, kernel: Kernel, args: Sequence[Any], count: int) -> Launch:
        """Return one call that makes `count` such launches in order, as a CUDA graph or an OpenCL command buffer.

        The queue must have finished before each call. Raises Unsupported if the driver cannot record launches.
        """

    def flush(self) -> None:
        """Send the queued work to the device, without waiting for it."""

    def finish(self) -> None:
        """Wait until this queue's work is done."""


class Device(Protocol):
    """One in-order queue on one device. `write` and `read` block; `copy` and launches do not."""

    def compile(self, source: str, entry: str, options: Sequence[str]) -> Kernel:
        """Build the source and return its kernel `entry`. Raises Failure with the compiler's message."""

    def spirv_versions(self) -> list[tuple[int, int]]:
        """Return the versions of SPIR-V that the device takes. Most take none."""

    def compile_spirv(self, module: bytes, entry: str, options: Sequence[str]) -> Kernel:
        """Do as `compile` does, for SPIR-V of a version that the device takes."""

    def run_once(self, source: str, entry: str, options: Sequence[str], buffers: Sequence[Buffer]) -> None:
        """Build a kernel, run one work-item of it, and release the program. What `compile` builds is kept for good."""

    def wait_for_start(self, launched: object) -> None:
        """Sleep until the driver has compiled a flushed launch and started it. `launched` is what the launch gave."""

    def allocate(self, nbytes: int) -> Buffer:
        """Return a new buffer on the device. Raises Unsupported if there is no room for it."""

    def part(self, buffer: Buffer, offset: int, nbytes: int) -> Buffer:
        """Return a buffer that is these bytes of another. Raises Unsupported if the driver cannot make it."""

    def pinned(self, nbytes: int) -> NDArray[np.uint8]:
        """Return a new array in page-locked host memory."""

    def registered(self, array: NDArray[np.uint8]) -> AbstractContextManager[NDArray[np.uint8]]:
        """Register memory that the program allocated with the driver, and give the array to copy from and to."""

    def mapper(self, words: NDArray[np.uint32]) -> Callable[[], int]:
        """Return a call that maps these words between host and device, reads the first one, and unmaps them."""

    def write(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> None:
        """Copy the array into the buffer, from byte `offset` on."""

    def read(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> None:
        """Fill the array from the buffer, from byte `offset` on."""

    def writing(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> list[Launch]:
        """Return the calls that `write` makes, prepared so that the host's clock times nothing else."""

    def reading(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> list[Launch]:
        """Return the calls that `read` makes, prepared in the same way."""

    def copy(self, buffer: Buffer, offset: int, nbytes: int) -> None:
        """Copy the buffer's first bytes to `offset`."""

    def image(self, form: ImageFormat) -> Any:
        """Return a new 2-D image. Raises Unsupported if the device has no images of this format."""

    def copy_image(self, buffer: Buffer, image: Any, form: ImageFormat, to_image: bool) -> None:
        """Copy between an image and a buffer that holds its rows one after the other."""

    def view(self, image: Any, form: ImageFormat, sampler: Sampler | None) -> Any:
        """Return the image as a kernel's argument: to be read through the sampler or, with none, to be written."""

    def bind(
        self, kernel: Kernel, groups: Counts, size: Counts, args: Sequence[Any], offset: Counts = ()
    ) -> KernelLaunch:
        """Return a call that launches the kernel in `groups` work-groups of `size` work-items.

        `args` are buffers, views, NumPy scalars, LocalBytes, and None for a null pointer.
        Only OpenCL takes a Sampler, an `offset`, or an empty `size`, which makes `groups` count work-items.
        """

    def flush(self) -> None:
        """Send the queued work to the device, without waiting for it."""

    def finish(self) -> None:
        """Wait until all queued work is done."""

    def profile(self, on: bool) -> None:
        """Turn profiling on or off. `time` and `stamps` need it, but it slows launches as the host sees them."""

    def new_queue(self, out_of_order: bool = False) -> Queue:
        """Return a further queue, without profiling. Raises Unsupported if the driver cannot make it."""

    def time(self, blocker: Launch, launches: Sequence[Launch]) -> float:
        """Return the seconds that the launches take by the device's timer, which the caller must check.

        They are queued back to back behind the blocking kernel. Each launch is timed and the times are added. OpenCL
        can only time each one, which parts them by microseconds, so from the first timestamp to the last it would look
        slower than CUDA.
        """

    def stamps(self, launch: Launch, prepare: Callable[[], object], count: int) -> list[Timestamps]:
        """Return the profiling timestamps of `count` launches on an idle queue.

        `prepare` is called before each one, and must not launch anything.
        """


class Driver(Protocol):
    """A backend's module."""

    def list_devices(self) -> Listing:
        """Return the usable devices, and the reason for each one that is not."""

    def open_device(self, info: DeviceInfo) -> Device:
        """Open one of the listed devices."""


class Transformer(Protocol):
    """One FFT by a library."""

    @property
    def forward(self) -> Sequence[Launch]:
        """The calls that make the forward transform."""

    @property
    def inverse(self) -> Sequence[Launch]:
        """The calls that transform the spectrum back. There are none for a complex signal."""

    def load(self, signal: NDArray[Any]) -> None:
        """Allocate the arrays, and copy the input to the device."""

    def upload(self, signal: NDArray[Any]) -> None:
        """Copy an input into the array that `load` allocated."""

    def download(self, target: NDArray[Any]) -> None:
        """Copy the final output to the host, and wait for that."""

    def poison(self) -> None:
        """Overwrite the outputs, so that a transform that does nothing cannot pass on them."""

    def spectrum(self) -> NDArray[Any]:
        """Return the output of the forward transform, on the host."""

    def restored(self) -> NDArray[Any]:
        """Return the output of the inverse transform, on the host."""

    def result(self) -> Buffer:
        """Return the buffer that holds the final output."""
