"""How a test case is built. Without a reason there are no options, since only then do the usual bounds hold."""

from typing import NamedTuple

from harness.backends.language import for_sub_groups, has_sub_groups, newest_language
from harness.conformance.case import FAST_MATH, SUB_GROUPS, THROUGH_PTX, ConformanceCase
from harness.model.apis import Api
from harness.model.device import DeviceInfo

FAST_MATH_OPTIONS: dict[Api, str] = {"opencl": "-cl-fast-relaxed-math", "cuda": "--use_fast_math"}
WITHOUT_OPTIMISATION: dict[Api, str] = {"opencl": "-cl-opt-disable", "cuda": "--device-debug"}


class Build(NamedTuple):
    options: tuple[str, ...] = ()
    through_ptx: bool = False


PLAIN = Build()


def _sub_group_options(info: DeviceInfo) -> tuple[str, ...]:
    """Return the options with which a program uses the device's sub-groups, or none if it has none."""
    if info.backend == "cuda" or has_sub_groups(info.extensions, info.capabilities.get("API version", 0)):
        return f"-D{SUB_GROUPS}", *for_sub_groups(info)
    return ()


def build_of(case: ConformanceCase, info: DeviceInfo) -> Build:
    options: tuple[str, ...] = ()
    if case.way == FAST_MATH:
        # OpenCL C 1.2 promises no accuracy under fast math, and Intel's runtime makes use of that.
        options = FAST_MATH_OPTIONS[info.backend], *newest_language(info)
    if SUB_GROUPS in case.code[info.backend]:
        options += _sub_group_options(info)
    return Build(options, through_ptx=case.way == THROUGH_PTX)
