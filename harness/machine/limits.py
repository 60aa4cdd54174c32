"""Whether a piece of work fits a device and the host."""

import os
from collections.abc import Sequence

import psutil

from harness.declare.arguments import GUARD_BYTES
from harness.declare.benchmark import Benchmark
from harness.machine.hardware import capability
from harness.model.device import DeviceInfo
from harness.model.launch import Config
from harness.sizes import format_bytes
from harness.worker.cores import usable_cores

# Limits on the sizes that we choose, in bytes. Every round pages its arrays in afresh, which on a CPU costs more than
# the kernels.
HOST_LIMIT = 6 * 2**30
CPU_ARRAY = 2**28
# The bytes to allow for each worker. It holds a context on the device and on the host, while the search holds arrays.
ROOM_EACH = 2**32
FEATURES = {
    "fp64": "double precision",
    "fp16": "half precision",
    "dot": "dot product of 8-bit integers",
    "sub_groups": "sub-groups of OpenCL",
    "warps": "warp instructions of NVIDIA's Volta or later",
    "mma": "matrix units of NVIDIA's Ampere or later",
    "mma_fp8": "matrix units of NVIDIA's Ada or later",
    "wgmma": "matrix units of NVIDIA's Hopper",
}


def _device_memory_problem(info: DeviceInfo, buffers: Sequence[int], chosen: bool) -> str:
    """Return why the buffers do not fit the device, or an empty string."""
    largest = max(buffers, default=0)
    with_guards = largest + 2 * GUARD_BYTES
    limit = min(info.max_allocation, 2**info.address_bits - 1)
    if with_guards > limit:
        return f"an array of {format_bytes(with_guards)} is over the device's allocation limit of {format_bytes(limit)}"
    usable = info.memory * (0.95 if chosen else 0.6)
    if sum(buffers) > usable:
        return f"it needs {format_bytes(sum(buffers))} of memory, and the device can spare {format_bytes(usable)}"
    if info.kind == "cpu" and not chosen and largest > CPU_ARRAY:
        return f"on a CPU device, arrays over {format_bytes(CPU_ARRAY)} are used only if you ask for them with --size"
    return ""


def too_big(info: DeviceInfo | None, buffers: Sequence[int], host: int, chosen: bool) -> str:
    """Return why the device's buffers and `host` bytes on the host do not fit, or an empty string.

    A size that the user has `chosen` may take more of the memory than one of ours.
    """
    if info:
        problem = _device_memory_problem(info, buffers, chosen)
        if problem:
            return problem
        if info.kind == "cpu":
            host += sum(buffers)
    available = psutil.virtual_memory().available
    room = int(0.9 * available) if chosen else min(HOST_LIMIT, available // 2)
    if host > room:
        return f"it needs {format_bytes(host)} of host memory, and the host can spare {format_bytes(room)}"
    return ""


def most_workers(info: DeviceInfo) -> int:
    """Return how many workers may have the card open at once, on all its APIs together."""
    if info.exclusive:
        return 0
    memory = min(info.memory // 2, psutil.virtual_memory().available)
    return int(min(memory // ROOM_EACH, usable_cores()))


def rusticl_hides(info: DeviceInfo, feature: str) -> bool:
    """Return whether the device may have a precision that rusticl has not been told to turn on."""
    if info.platform_name != "rusticl" or feature not in ("fp64", "fp16") or feature in info.features:
        return False
    if info.driver.startswith("22."):  # its first release has no such variable
        return False
    return feature not in os.environ.get("RUSTICL_FEATURES", "").split(",")


def lacks(info: DeviceInfo, feature: str) -> str:
    """Return the reason to skip a benchmark that needs this feature, or an empty string if the device has it."""
    if not feature or feature in info.features:
        return ""
    level = capability(info) if "ptx" in info.features else 0  # we reach the matrix units through inline PTX
    matrix_units = {"mma": level >= 80, "mma_fp8": level >= 89, "wgmma": level == 90}
    if matrix_units.get(feature):
        return ""
    if rusticl_hides(info, feature):
        wanted = ",".join(filter(None, [os.environ.get("RUSTICL_FEATURES"), feature]))
        return f"rusticl offers {FEATURES[feature]} only with RUSTICL_FEATURES={wanted}, on devices that have it"
    return f"the device has no {FEATURES[feature]}"


def lacks_for_stages(info: DeviceInfo, benchmark: Benchmark, size: int, given: Config) -> str:
    """Return the reason to skip a benchmark if each configuration with the given values needs a missing feature."""
    reason = ""
    for config in benchmark.configs(size):
        if all(given.get(name, value) == value for name, value in config.items()):
            reasons = [lacks(info, stage.needs) for stage in benchmark.stages_on(info.backend, size, config)]
            reason = next(filter(None, reasons), "")
            if not reason:
                break
    return reason


def ptx_too_new(info: DeviceInfo) -> str:
    """Return why CUDA's driver cannot compile the PTX of the installed NVRTC, or an empty string if it can."""
    if not info.toolkit:
        return ""
    nvrtc = "{}.{}".format(*info.toolkit)
    driver = info.capabilities.get("API version", 0)
    if not driver or float(nvrtc) <= driver:
        return ""
    return f"this driver takes PTX up to CUDA {driver}, and NVRTC is {nvrtc}; install NVRTC {driver} to test its JIT"


def held(info: DeviceInfo, benchmark: Benchmark) -> Config:
    """Return the parameters that tuning keeps fixed on this device, unless --config says otherwise."""
    # This driver takes a minute to compile our chains on vectors of halves, which the search cannot afford.
    is_intels_cpu_driver = info.kind == "cpu" and info.platform_name == "Intel(R) OpenCL"
    is_built_in = not benchmark.folder
    if is_intels_cpu_driver and is_built_in and benchmark.peak == "fp16":
        return {"VEC": 1}
    return {}


def _host_bytes(benchmark: Benchmark, buffers: Sequence[int]) -> int:
    """Return the host memory that the benchmark's data takes."""
    if benchmark.repeat:  # only a short block is held
        return 0
    if callable(benchmark.data):  # it is held whole, beside the working arrays of its reference
        return 4 * sum(buffers)
    return max(buffers, default=0)


def kernel_fit_problem(info: DeviceInfo, benchmark: Benchmark, size: int, chosen: bool) -> str:
    """Return why the benchmark cannot run on the device at this size, or an empty string."""
    buffers = benchmark.buffers(size)
    problem = too_big(info, buffers, _host_bytes(benchmark, buffers), chosen)
    if problem:
        return problem
    if benchmark.configs(size, info):
        return ""
    on_any_device = benchmark.configs(size)
    if not on_any_device:
        return "the benchmark has no valid configuration at this size"
    smallest_group = min(benchmark.group_size(size, config) for config in on_any_device)
    if smallest_group > info.max_group_size:
        return f"it needs work-groups of {smallest_group}, and the device allows {info.max_group_size}"
    return "no configuration fits the device's grid limits"
