"""Checks of the paths by warps of `scan` and `sort`.

As a script, it runs on the first OpenCL device. Given "warps", Intel's sub-groups take the place of NVIDIA's
instructions. Given "sub-groups", it checks the path by sub-groups as it is.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

import numpy as np
import pytest

from harness.backends import driver
from harness.benchmarks.kernels.builtin import find
from harness.declare.ref import Ref
from harness.declare.sources import Source, builtin
from harness.errors import WrongResult
from harness.model.options import Options
from harness.worker.device_context import DeviceContext
from harness.worker.parent.process import fresh_caches
from harness.worker.problem import Problem

BY_SUB_GROUPS = """
#define LANE get_sub_group_local_id()
#define OWN_WARP get_sub_group_id()
#define WARPS (WG / 32)
#define __kernel __kernel __attribute__((intel_reqd_sub_group_size(32)))
void warp_barrier(void) { sub_group_barrier(CLK_LOCAL_MEM_FENCE); }
uint from_lane(uint value, uint lane) { return intel_sub_group_shuffle(value, lane); }
uint sum_to_lane(uint value) { return sub_group_scan_inclusive_add(value); }
uint lanes_where(uint condition) { return sub_group_reduce_add(condition ? 1u << LANE : 0); }
uint lanes_agreeing(uint condition) { return lanes_where(condition) ^ (condition ? 0 : ~0u); }
uint byte_of(uint word, uint byte) { return word >> 8 * byte & 255; }
void post(__global ulong *p, ulong value) { *(volatile __global ulong *)p = value; }
ulong peek(__global const ulong *p) { return *(volatile __global const ulong *)p; }
"""
SIZES = (1, 1027, 2**15, 600_011)  # the last has over 32 tiles, which is as far as the scan looks back at once


def configs_by_warps(benchmark):
    return [config for config in benchmark.configs(1) if config["WARP"] == 32]


def edited(benchmark, api, before, after):
    assert before in benchmark.sources[api]
    return replace(benchmark, **{api: Source(benchmark.sources[api].replace(before, after))})


def verify(context, benchmark, size, config):
    calls = benchmark.calls(context.info.backend, size, config)
    [workload] = Problem(context, Ref(lambda: benchmark), size, guard_front=True).bind(calls)
    workload.reset()
    for launch in workload.launches:
        launch()
    workload.verify(True)


def check_sizes(context, benchmark, configs):
    for config in configs:
        for size in SIZES:
            verify(context, benchmark, size, config)


def check_stalled_scan(context, scan):
    """Let two tiles in three post nothing. The scan must end and be right, and be wrong without its fall-back."""
    api, config = context.info.backend, configs_by_warps(scan)[0]
    stalled = edited(scan, api, "if (LANE == 31) post(", "if (LANE == 31 && tile % 3 == 2) post(")
    verify(context, stalled, SIZES[-1], config)
    with pytest.raises(WrongResult):
        verify(context, edited(stalled, api, "if (!(missing & 1)) continue;", "continue;"), SIZES[-1], config)


def check_repeated_keys(context, sort):
    """Sort keys of which whole warps are equal, and others that equal those beyond the end."""
    rng = np.random.default_rng(1)
    for choices in ([7], [0, 2**32 - 1], [0xFF, 0xFF00, 0xFF0000, 0xFF000000, 0xFFFFFFFF]):
        keys = rng.choice(np.array(choices, np.uint32), 70_003)
        verify(context, replace(sort, data={"in": keys, "out": np.sort(keys)}), len(keys), configs_by_warps(sort)[0])


def check_sub_groups(context):
    """Verify the portable paths with sub-groups, and that they are wrong without their sums."""
    for benchmark in (find("scan", ""), find("sort", "")):
        configs = [config for config in benchmark.configs(1, context.info) if config["WARP"] == 1]
        check_sizes(context, benchmark, [configs[0], configs[-1]])
        with pytest.raises(WrongResult):
            broken = edited(benchmark, "opencl", "return sub_group_reduce_add(before) + so_far - value;", "return 0;")
            verify(context, broken, 1027, configs[0])


def main(path):
    devices, _ = driver("opencl").list_devices()
    context = DeviceContext(devices[0], Options())
    if path == "sub-groups":
        check_sub_groups(context)
    else:
        check_warps_by_sub_groups(context)
    print(f"verified on {context.info.name}")


def check_warps_by_sub_groups(context):
    instructions = builtin("warp", "opencl").read_text()
    scan, sort = (edited(find(name, ""), "opencl", instructions, BY_SUB_GROUPS) for name in ("scan", "sort"))
    for benchmark in (scan, sort):
        check_sizes(context, benchmark, configs_by_warps(benchmark)[:1])
    check_stalled_scan(context, scan)
    check_repeated_keys(context, sort)


if __name__ == "__main__":
    with fresh_caches() as environment:
        os.environ.update(environment)
        main(sys.argv[1])
