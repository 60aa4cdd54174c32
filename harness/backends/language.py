"""The compiler options for those parts of OpenCL C that a kernel does not get by default."""

from collections.abc import Container, Mapping

from harness.model.device import DeviceInfo
from harness.model.launch import USES_SUB_GROUPS


def newest_language(info: DeviceInfo) -> tuple[str, ...]:
    """Return the option for OpenCL C 2.0 or 3.0, if the device has one. Without it a kernel is OpenCL C 1.2 at most."""
    version = info.capabilities.get("API version", 0)
    if info.backend != "opencl" or version < 2:
        return ()
    return ("-cl-std=CL3.0" if version >= 3 else "-cl-std=CL2.0",)


def has_sub_groups(extensions: Container[str], api_version: float) -> bool:
    return "cl_intel_subgroups" in extensions or ("cl_khr_subgroups" in extensions and api_version >= 2)


def for_sub_groups(info: DeviceInfo) -> tuple[str, ...]:
    """Return the options that a kernel needs to use the device's sub-groups. Intel's extension needs none."""
    return () if "cl_intel_subgroups" in info.extensions else newest_language(info)


def for_stage(info: DeviceInfo, defines: Mapping[str, object]) -> tuple[str, ...]:
    """Return the options that a stage with these macros needs on this device."""
    return for_sub_groups(info) if USES_SUB_GROUPS in defines else ()
