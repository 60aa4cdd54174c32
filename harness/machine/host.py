"""The host's part of a run's environment. It holds no user or host name, so that runs can be shared."""

import os
import platform
import re
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil

from harness.worker.cores import usable_cores

LIBRARIES = r"numpy|scipy|pyopencl|cup[yt].*|pyfftw|pyvkfft|pocl-.*|nvidia-(cufft|cuda-nvrtc)(-cu\d+)?"
# Those that change which drivers load, or how they behave.
VARIABLES = (
    "CUDA_LAUNCH_BLOCKING",
    "CUDA_MODULE_LOADING",
    "CUDA_VISIBLE_DEVICES",
    "GPU_MAX_ALLOC_PERCENT",
    "POCL_CPU_MAX_CU_COUNT",
    "POCL_DEVICES",
    "POCL_MAX_PTHREAD_COUNT",
    "POCL_MAX_WORK_GROUP_SIZE",
    "POCL_MEMORY_LIMIT",
    "ROCR_VISIBLE_DEVICES",
    "RUSTICL_ENABLE",
)


def cpu_name() -> str:
    with suppress(OSError):
        if found := re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text()):
            return found[1].strip()
    return platform.processor() or platform.machine()


def environment() -> dict[str, str]:
    system = platform.system()
    with suppress(OSError):
        system = platform.freedesktop_os_release().get("PRETTY_NAME", system)
    installed = {(package.name or "").lower().replace("_", "-") for package in metadata.distributions()}
    return {
        "os": system,
        "os kernel": platform.version() if os.name == "nt" else platform.release(),
        "cpu": cpu_name(),
        "cpu cores": str(usable_cores()),
        "host memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "python": platform.python_version(),
        **{name: metadata.version(name) for name in sorted(installed) if re.fullmatch(LIBRARIES, name)},
        **{name: os.environ[name] for name in VARIABLES if name in os.environ},
    }
