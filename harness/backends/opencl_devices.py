"""Describing an OpenCL device from what its driver reports."""

import ctypes
import re
from typing import Any

import pyopencl as cl

from harness.backends import opencl_api
from harness.backends.language import has_sub_groups
from harness.model.apis import NVIDIA_OPENCL
from harness.model.device import DeviceInfo, without_pocl_prefix
from harness.model.nouveau import nouveau_capability

# Constants that PyOpenCL lacks.
CORRECTLY_ROUNDED_DIVISION = 1 << 7
PCI_BUS_INFO_KHR = 0x410F
IP_VERSION_INTEL = 0x4250

# Our name for each capability, and PyOpenCL's.
LIMITS = {
    "images": "image_support",
    "image width": "image2d_max_width",
    "image height": "image2d_max_height",
    "3-D image depth": "image3d_max_depth",
    "samplers": "max_samplers",
    "constant memory": "max_constant_buffer_size",
    "bytes of arguments": "max_parameter_size",
}


def _query(device: Any, name: str, default: Any = None) -> Any:
    """Return a property of the device, or the default. Vendors' queries fail on other drivers, and on old ones."""
    try:
        return getattr(device, name)
    except (cl.Error, AttributeError):
        return default


def _query_words(device: Any, query: int, count: int) -> list[int]:
    """Return the 32-bit words of a query that PyOpenCL does not know, or an empty list if the driver refuses it."""
    words = (ctypes.c_uint32 * count)()
    get_info = opencl_api.function("clGetDeviceInfo")
    status = get_info(ctypes.c_void_p(device.int_ptr), query, ctypes.c_size_t(4 * count), words, None)
    if status:
        return []
    return list(words)


def _name(device: Any) -> str:
    """Return the name of the card or processor. AMD's drivers keep it apart from the name of the chip."""
    name = device.name
    if "cl_amd_device_attribute_query" in device.extensions.split():
        name = _query(device, "board_name_amd") or name
    return without_pocl_prefix(name)


def _compute_capability(device: Any) -> int:
    """Return NVIDIA's compute capability, such as 90, or 0 for another maker's device."""
    if "cl_nv_device_attribute_query" not in device.extensions.split():
        return 0
    return int(device.compute_capability_major_nv * 10 + device.compute_capability_minor_nv)


def _has_watchdog(device: Any) -> bool | None:
    """Return whether a display limits how long a kernel may run. Only NVIDIA's extension tells."""
    if not _compute_capability(device):
        return None
    return bool(_query(device, "kernel_exec_timeout_nv"))


def _intel_version(packed: int) -> int:
    """Return Intel's IP version as one number, such as 1255 for 12.55."""
    major = packed >> 22
    if not major:  # older drivers give only the generation, in the third byte
        return 100 * (packed >> 16)
    minor = (packed >> 14) & 0xFF
    return 100 * major + minor


def _chip(device: Any, is_gpu: bool) -> str:
    """Return the name of the chip, as `DeviceInfo.chip` has it. A CPU has none."""
    if capability := _compute_capability(device):
        return f"sm_{capability}"
    if not is_gpu:
        return ""
    if "cl_intel_device_attribute_query" in device.extensions:
        words = _query_words(device, IP_VERSION_INTEL, 1)
        if words:
            return f"ip_{_intel_version(words[0])}"
    return str(device.name.strip())


def _pci_address(device: Any) -> str:
    """Return the PCI address as domain:bus:device, or an empty string if the driver does not give it."""
    bus = _query(device, "pci_bus_id_nv")
    if bus is not None:
        domain = _query(device, "pci_domain_id_nv", 0)
        slot = _query(device, "pci_slot_id_nv", 0)
        return f"{domain:04x}:{bus:02x}:{slot:02x}"
    if "cl_amd_device_attribute_query" in device.extensions:
        topology = _query(device, "topology_amd")
        if topology:
            return f"0000:{topology.bus & 0xFF:02x}:{topology.device & 0xFF:02x}"
    if "cl_khr_pci_bus_info" in device.extensions:
        words = _query_words(device, PCI_BUS_INFO_KHR, 4)
        if words:
            domain, bus, slot, _function = words
            return f"{domain:04x}:{bus:02x}:{slot:02x}"
    return ""


def _version_number(text: str) -> float:
    """Return the number in a text such as "OpenCL C 1.2". A text without one stands for 1.0."""
    match = re.search(r"\d+\.\d", text)
    return float(match[0]) if match else 1.0


def spirv_versions(device: Any) -> list[tuple[int, int]]:
    """Return the versions of SPIR-V that clCreateProgramWithIL takes here. That call came with OpenCL 2.1."""
    if _version_number(device.platform.version) < 2.1:
        return []
    versions = re.findall(r"SPIR-V_(\d+)\.(\d+)", _query(device, "il_version", ""))
    return [(int(major), int(minor)) for major, minor in versions]


def _capabilities(device: Any) -> dict[str, float]:
    """Return the limits and abilities that a new driver must not lose."""
    capabilities = {
        "API version": _version_number(device.version),
        "language version": _version_number(_query(device, "opencl_c_version", "")),
    }
    for name, query in LIMITS.items():
        capabilities[name] = _query(device, query, 0)
    for axis, most in zip("yz", device.max_work_item_sizes[1:], strict=False):
        capabilities[f"work-items along {axis}"] = most
    capabilities["subnormal floats"] = bool(device.single_fp_config & cl.device_fp_config.DENORM)
    capabilities["profiling"] = bool(device.queue_properties & cl.command_queue_properties.PROFILING_ENABLE)
    return {name: float(value) for name, value in capabilities.items()}


def _features(device: Any) -> tuple[str, ...]:
    """Return the optional features that benchmarks may ask for."""
    extensions = device.extensions.split()
    # Our inline PTX is written for NVIDIA's compiler, so PoCL on NVIDIA's card cannot use it.
    ptx_level = _compute_capability(device) if device.platform.name == NVIDIA_OPENCL else 0
    features = {
        "fp64": "cl_khr_fp64" in extensions,
        "fp16": "cl_khr_fp16" in extensions or ptx_level >= 53,
        "strict": device.single_fp_config & CORRECTLY_ROUNDED_DIVISION,
        "ptx": ptx_level >= 30,
        "dot": device.version >= "OpenCL 3" and ("cl_khr_integer_dot_product" in extensions or ptx_level >= 61),
        "warps": ptx_level >= 70,
        "sub_groups": has_sub_groups(extensions, _version_number(device.version)),
    }
    return tuple(name for name, present in features.items() if present)


def describe(device: Any, locator: tuple[int, int]) -> DeviceInfo:
    """Return what we record about a PyOpenCL device. `locator` is its platform's index and its own."""
    platform = device.platform
    is_gpu = bool(device.type & (cl.device_type.GPU | cl.device_type.ACCELERATOR))
    before_kepler = 0 < (_compute_capability(device) or nouveau_capability(device.name)) < 30
    language = _query(device, "opencl_c_version", "OpenCL C 1.0").strip()
    return DeviceInfo(
        backend="opencl",
        name=_name(device),
        kind="gpu" if is_gpu else "cpu",
        vendor=device.vendor.strip(),
        driver=device.driver_version.strip(),
        platform=" ".join(f"{platform.name}, {platform.version}".split()),
        compiler=f"{language}, PyOpenCL {cl.VERSION_TEXT}",
        locator=locator,
        compute_units=device.max_compute_units,
        clock_mhz=device.max_clock_frequency,
        memory=device.global_mem_size,
        max_allocation=device.max_mem_alloc_size,
        local_memory=device.local_mem_size,
        max_group_size=min(device.max_work_group_size, device.max_work_item_sizes[0]),
        max_groups=65535 if before_kepler else 2**31 - 1,
        address_bits=device.address_bits,
        features=_features(device),
        chip=_chip(device, is_gpu),
        pci=_pci_address(device),
        ecc=bool(device.error_correction_support) if is_gpu else None,
        watchdog=_has_watchdog(device),
        cache=device.global_mem_cache_size,
        extensions=tuple(sorted(set(device.extensions.split()))),
        unified_memory=bool(_query(device, "host_unified_memory")),
        embedded=_query(device, "profile") == "EMBEDDED_PROFILE",
        capabilities=_capabilities(device),
    )
