"""OpenCL through PyOpenCL, with no call newer than OpenCL 1.1 unless a kernel is given as SPIR-V."""

import ctypes
import hashlib
import math
import re
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from harness.backends import OLD_POCL, Listing, Unusable, clover, opencl_api, pocl
from harness.backends.direct import DirectCall, KernelLaunch, run_all
from harness.backends.opencl_devices import describe, spirv_versions
from harness.backends.opencl_queue import OpenCLQueue
from harness.backends.protocol import Buffer, Compiled, Counts, Kernel, Launch, Timestamps, ptxas_resources
from harness.errors import Failure, Unsupported
from harness.model.apis import NVIDIA_OPENCL
from harness.model.device import DeviceInfo
from harness.model.launch import ImageFormat, LocalBytes, Sampler

warnings.simplefilter("ignore", cl.CompilerWarning)

LONGEST_POLL = 0.05  # seconds
POCL_HEADER_BYTES = 72
GROUP_TOO_LARGE = (cl.status_code.INVALID_WORK_GROUP_SIZE, cl.status_code.OUT_OF_RESOURCES)


class _UnknownCpu(Exception):
    """PoCL's LLVM cannot compile for this CPU."""


def _is_too_old(device: Any, info: DeviceInfo) -> bool:
    """Return whether the driver is a PoCL that cannot compile for this CPU.

    PoCL calls a CPU that its LLVM does not know "generic", and on x86 it then compiles nothing.
    """
    if not device.version.endswith("-generic"):
        return False
    try:
        OpenCL(info).build_program("__kernel void probe(void) {}", [])
    except _UnknownCpu:
        return True
    except Failure:  # any other fault shows when the device is used
        return False
    return False


def list_devices() -> Listing:
    """Return the devices of every platform, and the reason for each platform that gives none."""
    listing = Listing([], {})
    try:
        platforms = cl.get_platforms()
    except cl.LogicError:  # the loader has found no driver
        return listing
    for platform_index, platform in enumerate(platforms):
        try:
            for device_index, device in enumerate(platform.get_devices()):
                info = describe(device, (platform_index, device_index))
                if _is_too_old(device, info):
                    listing.unusable[platform.name] = Unusable(OLD_POCL, old_pocl=True)
                else:
                    listing.devices.append(info)
        except cl.Error as error:
            listing.unusable[platform.name] = Unusable(str(error))
    return listing


def _group_limit(kernel: Any, device: Any) -> int:
    """Return the largest work-group that the driver says this kernel can have."""
    return int(kernel.get_work_group_info(cl.kernel_work_group_info.WORK_GROUP_SIZE, device))


def _compiled(program: Any, kernel: Any, device: Any) -> Compiled:
    """Ask the driver for the kernel's binary, build log and resources."""
    binary = bytes(program.get_info(cl.program_info.BINARIES)[0])
    # PoCL's binaries hold temporary paths. Their header has a hash of the source, options and compiler.
    hashed = binary[:POCL_HEADER_BYTES] if binary.startswith(b"poclbin") else binary
    resources: dict[str, int | str] = {
        "local_bytes": kernel.get_work_group_info(cl.kernel_work_group_info.LOCAL_MEM_SIZE, device),
        "private_bytes": kernel.get_work_group_info(cl.kernel_work_group_info.PRIVATE_MEM_SIZE, device),
        "binary": hashlib.sha256(hashed).hexdigest()[:16],
    }
    log = program.get_build_info(device, cl.program_build_info.LOG)
    entry = kernel.function_name
    resources |= ptxas_resources(log, entry)
    if device.platform.name == "Clover":
        resources["private_bytes"] = clover.private_bytes(binary, entry)
    if re.match(rb"(\s|//.*)*\.version ", binary):  # NVIDIA's "binary" is PTX
        return Compiled(entry, resources, log, ptx=binary, binary=b"")
    return Compiled(entry, resources, log, ptx=b"", binary=binary)


def _channel_type(form: ImageFormat) -> str:
    """Return OpenCL's name for the type of an image's channels, such as UNORM_INT8."""
    dtype = np.dtype(form.dtype)
    bits = 8 * dtype.itemsize
    if dtype.kind == "f":
        return {16: "HALF_FLOAT", 32: "FLOAT"}[bits]
    if dtype.kind == "i":
        return f"SNORM_INT{bits}" if form.normalized else f"SIGNED_INT{bits}"
    return f"UNORM_INT{bits}" if form.normalized else f"UNSIGNED_INT{bits}"


class OpenCL:
    """An open OpenCL device. `protocol.Device` says what each method does."""

    def __init__(self, info: DeviceInfo) -> None:
        platform, index = info.locator
        self.device = cl.get_platforms()[platform].get_devices()[index]
        pocl.fit_to_cpu()
        self.context = cl.Context([self.device])
        self.queue = self.plain = cl.CommandQueue(self.context)
        try:
            self.profiled = cl.CommandQueue(self.context, properties=cl.command_queue_properties.PROFILING_ENABLE)
        except cl.Error:
            self.profiled = self.plain
        self.queue_handle = ctypes.c_void_p(self.queue.int_ptr)  # for direct calls, which share this object
        self.local_memory = info.local_memory
        self.nvidia = info.platform_name == NVIDIA_OPENCL
        self.bound: dict[Any, object] = {}  # for each kernel object, the binding whose arguments it holds
        self.programs: dict[tuple[str | bytes, ...], Any] = {}  # by source and options

    def _create_program(self, source: str | bytes) -> Any:
        """Return PyOpenCL's bare program, since the errors of its wrapper bury the compiler's log."""
        if isinstance(source, str):
            return cl._cl._Program(self.context, source)
        try:
            return cl._cl._create_program_with_il(self.context, source)
        except cl.Error as error:
            raise Failure(f"the driver refuses the SPIR-V: {error}") from None

    def build_program(self, source: str | bytes, options: Sequence[str]) -> Any:
        """Return the program, built from source or from the bytes of SPIR-V. Raises Failure with the compiler's log."""
        if self.nvidia:
            options = [*options, "-cl-nv-verbose"]  # which puts registers and spills in the log
        program = self._create_program(source)
        try:
            program._build(" ".join(options).encode(), None)
        except cl.Error as error:
            log = ""
            with suppress(cl.Error):  # a compiler that failed to start has none
                log = program.get_build_info(self.device, cl.program_build_info.LOG)
            if "unknown target CPU" in log:
                raise _UnknownCpu from None
            raise Failure(f"does not compile:\n{log.strip() or error}") from None
        return program

    def compile(self, source: str, entry: str, options: Sequence[str]) -> Kernel:
        return self._kernel(source, entry, options)

    def spirv_versions(self) -> list[tuple[int, int]]:
        return spirv_versions(self.device)

    def compile_spirv(self, module: bytes, entry: str, options: Sequence[str]) -> Kernel:
        return self._kernel(module, entry, options)

    def _kernel(self, source: str | bytes, entry: str, options: Sequence[str]) -> Kernel:
        # A source's kernels share one build. A second would come from the driver's cache, without the log.
        key = (source, *options)
        if key not in self.programs:
            try:
                self.programs[key] = self.build_program(source, options)
            except _UnknownCpu:
                raise Failure(OLD_POCL) from None
        program = self.programs[key]
        try:
            kernel = cl.Kernel(program, entry)
        except cl.LogicError:
            raise Failure(f"the compiled program has no kernel {entry!r}") from None
        limit = _group_limit(kernel, self.device)
        if self.nvidia and limit == 256:
            # Recent drivers say 256 of every kernel. Believing them would tune CUDA over more sizes than OpenCL.
            limit = self.device.max_work_group_size
        return Kernel(kernel, limit, partial(_compiled, program, kernel, self.device))

    def run_once(self, source: str, entry: str, options: Sequence[str], buffers: Sequence[Buffer]) -> None:
        kernel = cl.Kernel(self.build_program(source, options), entry)
        for index, buffer in enumerate(buffers):
            kernel.set_arg(index, buffer)
        cl.enqueue_nd_range_kernel(self.queue, kernel, (1,), (1,))
        self.finish()

    def wait_for_start(self, launched: Any) -> None:
        started = time.perf_counter()
        # The status counts down from queued through submitted and running to complete, and an error is below that.
        while launched.command_execution_status > cl.command_execution_status.RUNNING:
            # The time of a first launch is a result too, so sleeping may add only a hundredth to it.
            time.sleep(min((time.perf_counter() - started) / 100, LONGEST_POLL))

    def allocate(self, nbytes: int) -> Buffer:
        try:
            return cl.Buffer(self.context, cl.mem_flags.READ_WRITE, nbytes)
        except cl.MemoryError:
            raise Unsupported("the device has too little free memory") from None

    def part(self, buffer: Buffer, offset: int, nbytes: int) -> Buffer:
        try:
            return buffer.get_sub_region(offset, nbytes, cl.mem_flags.READ_WRITE)
        except cl.Error as error:
            raise Unsupported(f"the driver made no sub-buffer: {error}") from None

    def pinned(self, nbytes: int) -> NDArray[np.uint8]:
        buffer = cl.Buffer(self.context, cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR, nbytes)
        array: NDArray[np.uint8]
        array, _ = cl.enqueue_map_buffer(self.queue, buffer, cl.map_flags.READ | cl.map_flags.WRITE, 0, nbytes, "u1")
        return array

    @contextmanager
    def registered(self, array: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
        buffer = cl.Buffer(self.context, cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR, hostbuf=array)
        access = cl.map_flags.READ | cl.map_flags.WRITE
        mapped, _ = cl.enqueue_map_buffer(self.queue, buffer, access, 0, array.nbytes, "u1")
        try:
            yield mapped
        finally:
            mapped.base.release(self.queue)
            self.finish()

    def mapper(self, words: NDArray[np.uint32]) -> Callable[[], int]:
        buffer = self.allocate(words.nbytes)
        self.write(buffer, words)

        def first_word() -> int:
            mapped, _ = cl.enqueue_map_buffer(self.queue, buffer, cl.map_flags.READ, 0, words.shape, words.dtype)
            first = int(mapped[0])
            mapped.base.release(self.queue)
            self.finish()
            return first

        return first_word

    def write(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> None:
        run_all(self.writing(buffer, array, offset))

    def read(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> None:
        run_all(self.reading(buffer, array, offset))

    def writing(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> list[Launch]:
        # A blocking write may return once the data is staged.
        return [opencl_api.transfer_call(self.queue_handle, buffer, array, offset, to_device=True), self.finish]

    def reading(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> list[Launch]:
        return [opencl_api.transfer_call(self.queue_handle, buffer, array, offset, to_device=False)]

    def copy(self, buffer: Buffer, offset: int, nbytes: int) -> None:
        cl.enqueue_copy(self.queue, buffer, buffer, byte_count=nbytes, dst_offset=offset)

    def image(self, form: ImageFormat) -> Any:
        device = self.device
        if not device.image_support:
            raise Unsupported("the device has no images")
        if form.width > device.image2d_max_width or form.height > device.image2d_max_height:
            raise Unsupported(f"the device's largest image is {device.image2d_max_width} x {device.image2d_max_height}")
        kind = _channel_type(form)
        pixel = cl.ImageFormat(getattr(cl.channel_order, form.order), getattr(cl.channel_type, kind))
        flags = cl.mem_flags.READ_WRITE if form.writable else cl.mem_flags.READ_ONLY
        if pixel not in cl.get_supported_image_formats(self.context, flags, cl.mem_object_type.IMAGE2D):
            raise Unsupported(f"the device has no images of the format {form.order} {kind}")
        shape = form.width, form.height
        if device.platform.version >= "OpenCL 1.2":
            return cl.create_image(self.context, flags, pixel, shape)
        # Under OpenCL 1.1, PyOpenCL fails without pitches, which it takes only with host memory.
        blank = np.zeros((*shape, form.channels), form.dtype)
        return cl.create_image(self.context, flags | cl.mem_flags.COPY_HOST_PTR, pixel, shape, (0,), blank)

    def copy_image(self, buffer: Buffer, image: Any, form: ImageFormat, to_image: bool) -> None:
        target, source = (image, buffer) if to_image else (buffer, image)
        cl.enqueue_copy(self.queue, target, source, offset=0, origin=(0, 0), region=(form.width, form.height))

    def view(self, image: Any, form: ImageFormat, sampler: Sampler | None) -> Any:
        return image

    def _argument(self, given: Any) -> Any:
        """Return a kernel's argument as PyOpenCL takes it."""
        if isinstance(given, LocalBytes):
            return cl.LocalMemory(given.count)
        if isinstance(given, Sampler):
            addressing = getattr(cl.addressing_mode, given.address.upper())
            filtering = getattr(cl.filter_mode, given.filter.upper())
            return cl.Sampler(self.context, bool(given.normalized), addressing, filtering)
        if isinstance(given, np.void):  # a struct
            return given.tobytes()
        return given

    def bind(
        self, kernel: Kernel, groups: Counts, size: Counts, args: Sequence[Any], offset: Counts = ()
    ) -> KernelLaunch:
        handle = kernel.handle
        binding = object()  # tells this binding's arguments from those of others
        local_bytes = sum(arg.count for arg in args if isinstance(arg, LocalBytes))
        if local_bytes > self.local_memory:
            raise Unsupported(f"it needs {local_bytes} bytes of local memory, and the device has {self.local_memory}")
        args = [self._argument(arg) for arg in args]

        items = groups
        if size:
            items = tuple(count * width for count, width in zip(groups, size, strict=True))
        shape: tuple[Counts | None, ...] = (items, size or None)
        if offset:
            shape += (offset,)

        if handle not in self.bound:
            if len(args) != handle.num_args:
                raise Failure(f"as compiled, {handle.function_name} takes {handle.num_args} arguments, not {len(args)}")
            _set_scalar_types(handle, args)
            self.bound[handle] = None

        def refuse_large_group(status: int) -> None:
            if status in GROUP_TOO_LARGE and math.prod(size) > _group_limit(handle, self.device):
                raise Unsupported("as compiled, the kernel does not allow work-groups this large") from None

        def launch() -> Any:
            # Arguments are state of the kernel object, which several bindings share.
            if self.bound[handle] is not binding:
                _set_arguments(handle, args)
                self.bound[handle] = binding
            try:
                return cl.enqueue_nd_range_kernel(self.queue, handle, *shape)
            except cl.Error as error:
                refuse_large_group(error.code)
                raise

        def on_error(status: int) -> None:
            refuse_large_group(status)
            raise opencl_api.error("clEnqueueNDRangeKernel", status)

        def make_direct() -> DirectCall:
            # With a kernel object of its own, no arguments are set while the clock runs.
            private_kernel = cl.Kernel(handle.program, handle.function_name)
            _set_scalar_types(private_kernel, args)
            _set_arguments(private_kernel, args)
            call = opencl_api.launch_call(self.queue_handle, private_kernel, items, size, offset, on_error)
            call.keeps_alive = private_kernel, args
            return call

        return KernelLaunch(launch, make_direct)

    def flush(self) -> None:
        self.queue.flush()

    def finish(self) -> None:
        self.queue.finish()

    def profile(self, on: bool) -> None:
        self.finish()
        self.queue = self.profiled if on else self.plain
        self.queue_handle.value = self.queue.int_ptr

    def new_queue(self, out_of_order: bool = False) -> OpenCLQueue:
        return OpenCLQueue(self.context, self.device, out_of_order)

    def time(self, blocker: Launch, launches: Sequence[Launch]) -> float:
        before = blocker()
        events = [launch() for launch in launches]
        # A library gives no event for its launches, so a second blocking kernel marks their end.
        after = None if all(isinstance(event, cl.Event) for event in events) else blocker()
        self.finish()
        if after is None:
            durations = [stamps.ended - stamps.started for stamps in map(_timestamps, events)]
        else:
            durations = [_timestamps(after).started - _timestamps(before).ended]
        if any(duration <= 0 for duration in durations):
            return 0
        return sum(durations) / 1e9

    def stamps(self, launch: Launch, prepare: Callable[[], object], count: int) -> list[Timestamps]:
        collected = []
        for _ in range(count):
            prepare()
            event = launch()
            self.finish()
            collected.append(_timestamps(event))
        return collected


def _set_scalar_types(kernel: Any, args: Sequence[Any]) -> None:
    """Tell PyOpenCL the type of each scalar argument. Otherwise it spends some 10 us on guessing each one."""
    kernel.set_scalar_arg_dtypes([arg.dtype if isinstance(arg, np.number) else None for arg in args])


def _set_arguments(kernel: Any, args: Sequence[Any]) -> None:
    try:
        kernel.set_args(*args)
    except cl.LogicError as error:
        raise Failure(f"the arguments do not fit {kernel.function_name} as compiled: {error}") from None


def _timestamps(event: Any) -> Timestamps:
    """Return the event's profiling timestamps, or zeros if the driver gives none."""
    try:
        profile = event.profile
        return Timestamps(profile.queued, profile.submit, profile.start, profile.end)
    except cl.Error:
        return Timestamps(0, 0, 0, 0)


open_device = OpenCL
