"""What to install for CUDA. As a script, it prints the extra that fits this machine, for the Makefile."""

import re

from harness.machine.survey import Nvidia


def cuda_extra(driver: str, capability: int) -> str:
    """CUDA 13 needs driver 580 and Turing; CUDA 12 needs driver 525 and Maxwell."""
    major = int(found[0]) if (found := re.match(r"\d+", driver)) else 0
    if major >= 580 and capability >= 75:
        return "cuda13"
    return "cuda12" if major >= 525 and capability >= 50 else ""


def without_cuda(driver: str, capability: int, cause: str) -> str:
    """Why a device has no CUDA column, and how to get one. `capability` is 0 unless it is NVIDIA's."""
    if not capability:
        return 'it needs an NVIDIA card, its driver and CuPy (in a clone, `make run` or `pip install ".[cuda13]"`)'
    if capability < 50:
        return "CuPy cannot drive cards older than Maxwell, so this one runs through OpenCL"
    if extra := cuda_extra(driver, capability):
        return f'{cause}; in the checkout, run `pip install ".[{extra}]"`, with no other CuPy installed'
    return f"CuPy needs NVIDIA's driver 525 or later, and this is {driver}"


def fitting_extra(nvidia: Nvidia) -> str:
    return cuda_extra(nvidia.driver, min((chip for chip in nvidia.chips if chip >= 50), default=0))


if __name__ == "__main__":
    from harness.machine import survey

    print(fitting_extra(survey.nvidia()))
