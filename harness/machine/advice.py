"""What to install for a missing API. As a script, it prints the CUDA extra that fits this machine, for the Makefile."""

import platform
import re
import shutil
import sys

from harness.machine.survey import Nvidia

# Each extra's oldest driver, and the compute capabilities that its CUDA compiles for. The first that fits is best.
EXTRAS = {"cuda13": (580, range(75, 1000)), "cuda12": (525, range(50, 1000)), "cuda11": (450, range(35, 91))}
POCL_COMMANDS = {
    "apt": "sudo apt install pocl-opencl-icd",
    "dnf": "sudo dnf install pocl",
    "pacman": "sudo pacman -S pocl",
    "zypper": "sudo zypper install pocl",
}
NO_OPENCL_IN_WSL = "NVIDIA's driver has no OpenCL under WSL2; to compare the APIs, run on Windows itself or on Linux"


def cuda_extra(driver: str, capability: int) -> str:
    major = int(found[0]) if (found := re.match(r"\d+", driver)) else 0
    return next((extra for extra, (oldest, chips) in EXTRAS.items() if major >= oldest and capability in chips), "")


def _installable(extra: str) -> bool:
    return extra != "cuda11" or sys.version_info < (3, 14)


def without_cuda(driver: str, capability: int, cause: str) -> str:
    """Why a device has no CUDA column, and how to get one. `capability` is 0 unless it is NVIDIA's."""
    if not capability:
        return 'it needs an NVIDIA card, its driver and CuPy (in a clone, `make run` or `pip install ".[cuda13]"`)'
    if not (drivers := [oldest for oldest, chips in EXTRAS.values() if capability in chips]):
        return "CuPy cannot drive cards below compute capability 3.5, so this one runs through OpenCL"
    if not (extra := cuda_extra(driver, capability)):
        return f"CuPy needs NVIDIA's driver {min(drivers)} or later, and this is {driver}"
    python = "" if _installable(extra) else " under Python 3.13 or older"
    return f'{cause}; in the checkout, run `pip install ".[{extra}]"`{python}, with no other CuPy installed'


def deciding_chip(nvidia: Nvidia) -> int:
    """One CuPy serves all cards, so it is chosen for the oldest that can have one."""
    served = [chip for chip in nvidia.chips if cuda_extra(nvidia.driver, chip)]
    return min(served) if served else max(nvidia.chips, default=0)


def fitting_extra(nvidia: Nvidia) -> str:
    return cuda_extra(nvidia.driver, deciding_chip(nvidia))


def in_wsl() -> bool:
    return "microsoft" in platform.release().lower()


def without_opencl() -> str:
    """For a card that CUDA reaches."""
    return NO_OPENCL_IN_WSL if in_wsl() else "no OpenCL driver lists this card; `gpu-harness doctor` says why"


def newer_pocl() -> str:
    found = (f"run `{command}`" for manager, command in POCL_COMMANDS.items() if shutil.which(manager))
    return next(found, "install your system's PoCL")


if __name__ == "__main__":
    from harness.machine import survey

    print(extra if _installable(extra := fitting_extra(survey.nvidia())) else "")
