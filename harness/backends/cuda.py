"""CUDA through CuPy."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cupy.cuda import compiler, nvrtc, runtime, texture
from msgspec import msgpack
from numpy.typing import NDArray

from harness.backends import Listing, Unusable, cuda11, cuda_api, cupti, sensors
from harness.backends.cuda_queue import CudaQueue
from harness.backends.direct import KernelLaunch, run_all
from harness.backends.nvrtc import require_chosen
from harness.backends.protocol import FROM_PTX, Buffer, Compiled, Counts, Kernel, Launch, Timestamps, ptxas_resources
from harness.backends.ptx_target import require_target
from harness.errors import Failure, Unsupported
from harness.files import save
from harness.model.device import DeviceInfo
from harness.model.launch import ImageFormat, LocalBytes, Sampler

OUT_OF_MEMORY = 2  # cudaErrorMemoryAllocation
UNSUPPORTED_PTX_VERSION = 222  # CUDA_ERROR_UNSUPPORTED_PTX_VERSION
REGISTER_MAPPED = 2  # cudaHostRegisterMapped
# Our name for each capability, and that of CUDA's device attribute.
LIMITS = {
    "image width": "MaxTexture2DWidth",
    "image height": "MaxTexture2DHeight",
    "3-D image depth": "MaxTexture3DDepth",
    "constant memory": "TotalConstantMemory",
    "work-items along y": "MaxBlockDimY",
    "work-items along z": "MaxBlockDimZ",
    "registers of a block": "MaxRegistersPerBlock",
    "shared memory on request": "MaxSharedMemoryPerBlockOptin",
    "concurrent kernels": "ConcurrentKernels",
    "copy engines": "AsyncEngineCount",
    "cooperative launch": "CooperativeLaunch",
    "managed memory": "ManagedMemory",
    "mapped host memory": "CanMapHostMemory",
}
FEATURES = {"fp64": 0, "strict": 0, "ptx": 0, "fp16": 53, "dot": 61, "warps": 70}  # from this compute capability on
CHANNEL_KINDS = {"i": 0, "u": 1, "f": 2}  # cudaChannelFormatKind, by NumPy's kind
ADDRESS_MODES = {"repeat": 0, "clamp_to_edge": 1, "none": 1, "mirrored_repeat": 2, "clamp": 3}  # cudaTextureAddressMode

if cupy.__version__.startswith("13."):
    cuda11.load_libraries()


def _version(code: int) -> str:
    """Return a version that CUDA gives as 12040 in the form "12.4"."""
    return f"{code // 1000}.{code % 1000 // 10}"


def _pci_address(device: Any) -> str:
    """Return the PCI address as domain:bus:device, without the function that CUDA appends."""
    return str(device.pci_bus_id.lower()[-12:-2])


def _describe(device: Any, index: int) -> DeviceInfo:
    """Return what we record about a CuPy device."""
    attributes = device.attributes
    properties = runtime.getDeviceProperties(index)
    chip = device.compute_capability
    api_version = _version(runtime.driverGetVersion())
    capabilities = {"API version": float(api_version)}
    for name, attribute in LIMITS.items():
        capabilities[name] = float(attributes.get(attribute, 0))
    nvrtc_major, nvrtc_minor = nvrtc.getVersion()
    return DeviceInfo(
        backend="cuda",
        name=properties["name"].decode(),
        kind="gpu",
        vendor="NVIDIA",
        driver=sensors.nvidia_driver() or api_version,
        platform=f"CUDA {api_version}",
        compiler=f"NVRTC {nvrtc_major}.{nvrtc_minor}, CuPy {cupy.__version__}",
        toolkit=(nvrtc_major, nvrtc_minor),
        locator=(index,),
        compute_units=attributes["MultiProcessorCount"],
        clock_mhz=attributes["ClockRate"] / 1000,
        memory=properties["totalGlobalMem"],
        max_allocation=properties["totalGlobalMem"],
        local_memory=attributes["MaxSharedMemoryPerBlock"],
        max_group_size=attributes["MaxThreadsPerBlock"],
        max_groups=attributes["MaxGridDimX"],
        features=tuple(name for name, since in FEATURES.items() if int(chip) >= since),
        chip=f"sm_{chip}",
        pci=_pci_address(device),
        ecc=bool(attributes["EccEnabled"]),
        watchdog=bool(attributes.get("KernelExecTimeout")),
        cache=attributes["L2CacheSize"],
        memory_gbps=2 * attributes["MemoryClockRate"] * attributes["GlobalMemoryBusWidth"] / 8e6,
        capabilities=capabilities,
    )


def list_devices() -> Listing:
    """Return the cards that the installed NVRTC can compile for, and the reason for each other one."""
    if runtime.is_hip:  # it gives AMD's gfx906 as compute capability 9.0, which is NVIDIA's Hopper
        raise Unsupported("this CuPy is built for AMD's ROCm, and not for CUDA")
    require_chosen(nvrtc.getVersion())
    listing = Listing([], {})
    for index in range(runtime.getDeviceCount()):
        device = cupy.cuda.Device(index)
        chip = device.compute_capability
        try:
            compiler.compile_using_nvrtc('extern "C" __global__ void probe() {}', arch=chip)
        except compiler.CompileException:
            listing.unusable[_pci_address(device)] = Unusable(f"the installed NVRTC cannot compile for sm_{chip}")
            continue
        listing.devices.append(_describe(device, index))
    return listing


def _header_options() -> list[str]:
    """Return the -I options for the toolkit's headers, wherever CuPy finds them."""
    core = cupy._core.core
    try:
        if hasattr(core, "add_cupy_include_dirs"):  # from CuPy 14.3 on
            return list(core.add_runtime_include_dirs(core.add_cupy_include_dirs(())))
        return [option for option in core.assemble_cupy_compiler_options(()) if option.startswith("-I")]
    except RuntimeError:  # none are installed, and the compiler will name the one that it misses
        return []


def _build(source: str, entry: str, options: Sequence[str]) -> Compiled:
    """Compile a kernel with NVRTC, and return it without its resources.

    This uses CuPy's private calls, because the public ones give neither the PTX nor the log, and cannot name sm_90a.
    """
    options = tuple(options)
    if re.search(r"#\s*include", source):
        options += tuple(_header_options())
    if nvrtc.getVersion() >= (12, 9):
        # NVRTC 13.0's own cache ignores --ftz, and would give a source the binary that it had under the other setting.
        options += ("--no-cache",)
    if nvrtc.getVersion() < (12, 0) and not any(option.startswith(("-std", "--std")) for option in options):
        options += ("--std=c++17",)  # as later versions have by default
    method = "cubin"
    if not any(option.startswith("-arch") for option in options):
        arch, method = compiler._get_arch_for_options_for_nvrtc()  # PTX, for a card that is newer than NVRTC
        options += (arch, "--device-as-default-execution-space")

    def build(names: list[str] | None) -> Compiled:
        program = compiler._NVRTCProgram(source, "", name_expressions=names, method=method)
        binary, lowered = program.compile((*options, "--ptxas-options=-v"))
        log = nvrtc.getProgramLog(program.ptr).replace("\0", "")
        ptx = nvrtc.getPTX(program.ptr)
        name_in_code = lowered[entry] if names else entry
        # CuPy takes a cubin's last byte, which is zero, for the end of a string.
        cubin = binary + b"\0" if method == "cubin" else b""
        return Compiled(name_in_code, {}, log, ptx, cubin)

    try:
        # A kernel that is extern "C" keeps its name. For any other, NVRTC must be asked for the mangled one.
        if entry.isidentifier() and 'extern "C"' in source:
            compiled = build(None)
            if f".entry {entry}(".encode() in compiled.ptx:
                return compiled
        return build([entry])
    except compiler.CompileException as error:
        message = re.sub(r"(?m)^ptxas (info| +\.).*\n|\0", "", error.get_message())
        raise Failure(f"does not compile:\n{message.strip()}") from None


def _load_failure(error: Any, made: Compiled) -> Failure:
    """Return the failure for code that the driver does not load. For PTX it has the compiler's message."""
    if error.status == UNSUPPORTED_PTX_VERSION:
        return Unsupported("the PTX is of a newer version than this driver takes")
    message = f"cannot load the kernel {made.entry!r}: {error}"
    if not made.binary:
        message += f"\n{cuda_api.ptx_errors(made.ptx)}"
    return Failure(message.strip())


def _argument(given: Any) -> Any:
    """Return a kernel's argument as CuPy takes it."""
    if given is None:
        return np.uint64(0)
    if isinstance(given, np.void):  # CuPy passes a struct by value only from an array
        return np.array([given])
    return given


class Cuda:
    """An open CUDA device. `protocol.Device` says what each method does."""

    def __init__(self, info: DeviceInfo) -> None:
        self.device = cupy.cuda.Device(info.locator[0])
        self.device.use()
        # Libraries work on this stream too. After cupy.fft on the default one, every launch takes 0.2 us longer.
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.stream.use()
        self.events: list[Any] = []

    def compile(self, source: str, entry: str, options: Sequence[str]) -> Kernel:
        # CuPy's own cache hides the binary, whose hash tells whether a new compiler changed the code.
        key = hashlib.sha256(repr((source, entry, options, self.device.compute_capability)).encode()).hexdigest()
        path = Path(os.environ["CUPY_CACHE_DIR"]) / f"{key}.cubin"
        build_record = path.with_suffix(".build")
        if not build_record.exists():
            if FROM_PTX in options:
                require_target(source, self.device.compute_capability)
                made = Compiled(entry, {}, "", source.encode(), b"")
            else:
                made = _build(source, entry, options)
            save(path, made.binary or made.ptx)
            save(build_record, msgpack.encode(made))
        made = msgpack.decode(build_record.read_bytes(), type=Compiled)
        try:
            kernel = cupy.RawModule(path=str(path)).get_function(made.entry)
        except cupy.cuda.driver.CUDADriverError as error:
            raise _load_failure(error, made) from None
        resources = {
            "registers": kernel.num_regs,
            "local_bytes": kernel.shared_size_bytes,
            "private_bytes": kernel.local_size_bytes,
            "binary": hashlib.sha256(made.binary or made.ptx).hexdigest()[:16],
        }
        compiled = made._replace(resources=resources | ptxas_resources(made.log, made.entry))
        return Kernel(kernel, kernel.max_threads_per_block, lambda: compiled)

    def spirv_versions(self) -> list[tuple[int, int]]:
        return []

    def compile_spirv(self, module: bytes, entry: str, options: Sequence[str]) -> Kernel:
        raise Unsupported("CUDA takes no SPIR-V")

    def run_once(self, source: str, entry: str, options: Sequence[str], buffers: Sequence[Buffer]) -> None:
        made = _build(source, entry, options)
        module = cupy.cuda.Module()  # unlike a RawModule, it is unloaded when the last reference to it goes
        module.load(made.binary or made.ptx)
        module.get_function(made.entry)((1,), (1,), tuple(buffers))
        self.finish()

    def wait_for_start(self, launched: object) -> None:
        """Return at once, since CUDA has done all its compiling when a launch returns."""

    def allocate(self, nbytes: int) -> Buffer:
        try:
            return cupy.cuda.MemoryPointer(cupy.cuda.Memory(nbytes), 0)
        except runtime.CUDARuntimeError as error:
            if error.status != OUT_OF_MEMORY:
                raise
            raise Unsupported("the device has too little free memory") from None

    def part(self, buffer: Buffer, offset: int, nbytes: int) -> Buffer:
        return buffer + offset

    def pinned(self, nbytes: int) -> NDArray[np.uint8]:
        memory = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(nbytes), 0)
        return np.frombuffer(memory, np.uint8, nbytes)

    @contextmanager
    def registered(self, array: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
        runtime.hostRegister(array.ctypes.data, array.nbytes, 0)
        try:
            yield array
        finally:
            runtime.hostUnregister(array.ctypes.data)

    def mapper(self, words: NDArray[np.uint32]) -> Callable[[], int]:
        """Return a call that maps the host's memory into the device, since CUDA cannot map a buffer into the host."""
        first = np.zeros(1, np.uint32)

        def first_word() -> int:
            runtime.hostRegister(words.ctypes.data, words.nbytes, REGISTER_MAPPED)
            runtime.memcpy(
                first.ctypes.data,
                runtime.pointerGetAttributes(words.ctypes.data).devicePointer,
                4,
                runtime.memcpyDeviceToHost,
            )
            runtime.hostUnregister(words.ctypes.data)
            return int(first[0])

        return first_word

    def write(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> None:
        run_all(self.writing(buffer, array, offset))

    def read(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> None:
        run_all(self.reading(buffer, array, offset))

    def writing(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> list[Launch]:
        return [cuda_api.transfer_call(self.stream, buffer, array, offset, to_device=True), self.finish]

    def reading(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> list[Launch]:
        return [cuda_api.transfer_call(self.stream, buffer, array, offset, to_device=False), self.finish]

    def copy(self, buffer: Buffer, offset: int, nbytes: int) -> None:
        (buffer + offset).copy_from_device_async(buffer, nbytes, self.stream)

    def image(self, form: ImageFormat) -> Any:
        attributes = self.device.attributes
        width, height = attributes["MaxTexture2DWidth"], attributes["MaxTexture2DHeight"]
        if form.width > width or form.height > height:
            raise Unsupported(f"the device's largest image is {width} x {height}")
        channel = np.dtype(form.dtype)
        bits = [8 * channel.itemsize] * form.channels + [0] * (4 - form.channels)
        pixel = texture.ChannelFormatDescriptor(*bits, CHANNEL_KINDS[channel.kind])
        flags = runtime.cudaArraySurfaceLoadStore if form.writable else runtime.cudaArrayDefault
        return texture.CUDAarray(pixel, form.width, form.height, 0, flags)

    def copy_image(self, buffer: Buffer, image: Any, form: ImageFormat, to_image: bool) -> None:
        rows = cupy.ndarray((form.height, form.width * form.channels), form.dtype, buffer)
        if to_image:
            image.copy_from(rows, self.stream)
        else:
            image.copy_to(rows, self.stream)

    def view(self, image: Any, form: ImageFormat, sampler: Sampler | None) -> Any:
        resource = texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=image)
        if not sampler:
            return texture.SurfaceObject(resource)
        address_modes = [ADDRESS_MODES[sampler.address]] * 2
        filter_mode = int(sampler.filter == "linear")
        read_mode = int(form.normalized)
        reading = texture.TextureDescriptor(address_modes, filter_mode, read_mode, normalizedCoords=sampler.normalized)
        return texture.TextureObject(resource, reading)

    def bind(
        self, kernel: Kernel, groups: Counts, size: Counts, args: Sequence[Any], offset: Counts = ()
    ) -> KernelLaunch:
        handle = kernel.handle
        shared = sum(arg.count for arg in args if isinstance(arg, LocalBytes))
        if shared and shared > handle.max_dynamic_shared_size_bytes:
            most = self.device.attributes["MaxSharedMemoryPerBlockOptin"] - handle.shared_size_bytes
            if shared > most:
                raise Unsupported(f"it needs {shared} bytes of shared memory, and the device has {most}")
            handle.max_dynamic_shared_size_bytes = shared
        passed = tuple(_argument(arg) for arg in args if not isinstance(arg, LocalBytes))
        if shared:
            through_cupy = partial(handle.kernel, groups, size, passed, shared)
        else:
            through_cupy = partial(handle.kernel, groups, size, passed)
        direct = partial(cuda_api.launch_call, self.stream, handle.kernel, groups, size, shared, passed)
        return KernelLaunch(through_cupy, direct)

    def flush(self) -> None:
        self.stream.done  # noqa: B018 - on Windows, the query sends off batched launches

    def finish(self) -> None:
        self.stream.synchronize()

    def profile(self, on: bool) -> None:
        """Do nothing, since CUDA's events cost nothing until they are recorded."""

    def new_queue(self, out_of_order: bool = False) -> CudaQueue:
        if out_of_order:
            raise Unsupported("CUDA has no out-of-order queues")
        return CudaQueue()

    def time(self, blocker: Launch, launches: Sequence[Launch]) -> float:
        self.events += [cupy.cuda.Event() for _ in range(len(self.events), len(launches) + 1)]
        for launch, event in zip([blocker, *launches], self.events, strict=False):
            launch()
            event.record(self.stream)
        self.finish()
        return float(cupy.cuda.get_elapsed_time(self.events[0], self.events[len(launches)])) / 1e3

    def stamps(self, launch: Launch, prepare: Callable[[], object], count: int) -> list[Timestamps]:
        self.finish()
        cupti.collect()  # drops the timestamps of earlier kernels
        for _ in range(count):
            prepare()
            launch()
            self.finish()
        return cupti.collect()


open_device = Cuda
