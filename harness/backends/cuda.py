"""CUDA through CuPy."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cupy
import numpy as np
from cupy.cuda import compiler, nvrtc, runtime
from numpy.typing import NDArray

from harness.backends import cupti, sensors
from harness.backends.protocol import Buffer, Kernel, Launch, Stamps
from harness.errors import Failure, Unsupported
from harness.files import save
from harness.runs.records import Side

OUT_OF_MEMORY = 2


def _version(code: int) -> str:
    return f"{code // 1000}.{code % 1000 // 10}"


def list_sides() -> tuple[list[Side], dict[str, str]]:
    sides, unusable = [], {}
    for index in range(runtime.getDeviceCount()):
        device = cupy.cuda.Device(index)
        has, chip, pci = device.attributes, device.compute_capability, device.pci_bus_id.lower()[-12:-2]
        properties = runtime.getDeviceProperties(index)
        try:
            compiler.compile_using_nvrtc('extern "C" __global__ void probe() {}', arch=chip)
        except compiler.CompileException:
            unusable[pci] = f"the installed NVRTC cannot compile for sm_{chip}"
            continue
        level = _version(runtime.driverGetVersion())
        sides.append(
            Side(
                backend="cuda",
                name=properties["name"].decode(),
                kind="gpu",
                vendor="NVIDIA",
                driver=sensors.nvidia_driver() or level,
                platform=f"CUDA {level}",
                compiler="NVRTC {}.{}, CuPy {}".format(*nvrtc.getVersion(), cupy.__version__),
                locator=(index,),
                compute_units=has["MultiProcessorCount"],
                clock_mhz=has["ClockRate"] / 1000,
                memory=properties["totalGlobalMem"],
                max_allocation=properties["totalGlobalMem"],
                local_memory=has["MaxSharedMemoryPerBlock"],
                max_group_size=has["MaxThreadsPerBlock"],
                max_groups=has["MaxGridDimX"],
                features=("fp64", "strict", "ptx", *(["fp16"] if int(chip) >= 53 else [])),
                chip=f"sm_{chip}",
                pci=pci,
                ecc=bool(has["EccEnabled"]),
                cache=has["L2CacheSize"],
                memory_gbps=2 * has["MemoryClockRate"] * has["GlobalMemoryBusWidth"] / 8e6,
            )
        )
    return sides, unusable


class Cuda:
    def __init__(self, side: Side) -> None:
        self.device = cupy.cuda.Device(side.locator[0])
        self.device.use()
        self.stream = cupy.cuda.Stream(non_blocking=True)
        self.stream.use()
        self.events: list[Any] = []

    def compile(self, source: str, entry: str, options: Sequence[str]) -> Kernel:
        # CuPy's own cache hides the binary, whose hash tells whether a new compiler changed the code.
        key = hashlib.sha256(repr((source, options, self.device.compute_capability)).encode()).hexdigest()
        path = Path(os.environ["CUPY_CACHE_DIR"]) / f"{key}.cubin"
        if not path.exists():
            try:
                binary, _ = compiler.compile_using_nvrtc(source, tuple(options), cache_in_memory=True)
            except compiler.CompileException as error:
                raise Failure(f"does not compile:\n{error.get_message().strip()}") from None
            save(path, binary)
        try:
            kernel = cupy.RawModule(path=str(path)).get_function(entry)
        except cupy.cuda.driver.CUDADriverError as error:
            raise Failure(f'cannot load the kernel {entry!r} (is it extern "C"?): {error}') from None
        resources = {
            "registers": kernel.num_regs,
            "local_bytes": kernel.shared_size_bytes,
            "private_bytes": kernel.local_size_bytes,
            "binary": hashlib.sha256(path.read_bytes()).hexdigest()[:16],
        }
        return Kernel(kernel, kernel.max_threads_per_block, lambda: resources)

    def allocate(self, nbytes: int) -> Buffer:
        try:
            return cupy.cuda.MemoryPointer(cupy.cuda.Memory(nbytes), 0)
        except runtime.CUDARuntimeError as error:
            if error.status != OUT_OF_MEMORY:
                raise
            raise Unsupported("the device has too little free memory") from None

    def pinned(self, nbytes: int) -> NDArray[np.uint8]:
        memory = cupy.cuda.PinnedMemoryPointer(cupy.cuda.PinnedMemory(nbytes), 0)
        return np.frombuffer(memory, np.uint8, nbytes)

    def write(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> None:
        (buffer + offset).copy_from_host_async(array.ctypes.data, array.nbytes, self.stream)
        self.finish()

    def read(self, buffer: Buffer, array: NDArray[Any], offset: int = 0) -> None:
        (buffer + offset).copy_to_host_async(array.ctypes.data, array.nbytes, self.stream)
        self.finish()

    def copy(self, buffer: Buffer, offset: int, nbytes: int) -> None:
        (buffer + offset).copy_from_device_async(buffer, nbytes, self.stream)

    def bind(self, kernel: Kernel, groups: tuple[int, ...], size: tuple[int, ...], args: Sequence[Any]) -> Launch:
        return partial(kernel.handle.kernel, groups, size, tuple(args))

    def flush(self) -> None:
        self.stream.done  # noqa: B018 - on Windows, the query sends off batched launches

    def finish(self) -> None:
        self.stream.synchronize()

    def profile(self, on: bool) -> None:
        """CUDA's events cost nothing until they are recorded."""

    def time(self, gate: Launch, launches: Sequence[Launch]) -> float:
        self.events += [cupy.cuda.Event() for _ in range(len(self.events), len(launches) + 1)]
        for launch, event in zip([gate, *launches], self.events, strict=False):
            launch()
            event.record(self.stream)
        self.finish()
        return float(cupy.cuda.get_elapsed_time(self.events[0], self.events[len(launches)])) / 1e3

    def stamps(self, launch: Launch, prepare: Callable[[], object], count: int) -> list[Stamps]:
        self.finish()
        cupti.collect()
        for _ in range(count):
            prepare()
            launch()
            self.finish()
        return cupti.collect()


open_device = Cuda
