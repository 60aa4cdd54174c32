"""Runs every kernel at awkward sizes in this process, without guard zones, for a checker to watch:

oclgrind --data-races python tests/support/sanitize.py opencl
compute-sanitizer --tool memcheck python tests/support/sanitize.py cuda

A second argument, `bounds` or `race`, plants that fault in one kernel, to show that the checker finds it.
"""

import os
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))

import numpy as np

from harness.backends import driver
from harness.benchmarks.fft import stockham
from harness.benchmarks.fft.transforms import parse_shape
from harness.benchmarks.kernels import memory
from harness.benchmarks.kernels.builtin import KERNELS
from harness.benchmarks.offload import kernel as offload
from harness.benchmarks.soak import measure as soak
from harness.declare.arguments import Scratch
from harness.declare.ref import Ref
from harness.machine import limits
from harness.model.options import Options
from harness.tuning import search
from harness.worker import arrays, problem
from harness.worker.device_context import STAGING_BYTES, DeviceContext
from harness.worker.parent.process import fresh_caches

# Each fault as a piece of local_memory's source and what replaces it.
PLANTS = {"bounds": ("n / VEC)", "n / VEC + 1)"), "race": ("barrier(CLK_LOCAL_MEM_FENCE);", "")}

USUAL_SIZES = (1, 1027, 9001)
SIZES = {
    "cache_latency": (5,),
    "nbody": (1, 259),
    "sha256": (1, 259),
    "gemm": (1, 37**2, 32**2),
    "gemm_dp": (21**2,),
    "sort": (1, 2051),
    "spmv": (1, 1027),
}


class Unguarded(arrays.DeviceArray):
    """Its buffer ends with its last element, so that the checker sees any access beyond."""

    def __init__(self, context, name, dtype, length, mark=0, buffer=None, guarded=True, guard_front=False):
        buffer = buffer or context.device.allocate(length * np.dtype(dtype).itemsize)
        super().__init__(context, name, dtype, length, mark, buffer)

    def check_guard(self):
        pass

    def verify(self, what, check):
        return check()


def shortened(benchmark):
    """Return the declaration with fewer steps, where a simulator would otherwise take minutes."""
    if "OUTER" in benchmark.defines:
        defines = benchmark.defines | {"OUTER": 1, "INNER": 3}
        return replace(benchmark, defines=defines, data=partial(benchmark.data, pairs=3))
    if benchmark.defines.get("STEPS", 0) > 16:
        return replace(benchmark, defines=benchmark.defines | {"STEPS": 16}, data=partial(benchmark.data, steps=16))
    if benchmark.name == "sort":  # no size here has more than 17 work-groups
        short = dict.fromkeys(["counts", "ends", "sums"], Scratch(np.uint32, lambda n: 16 * 17))
        return replace(benchmark, arguments=benchmark.arguments | short)
    if benchmark.name == "local_memory":
        memory.SWAPS = 4  # which its reference reads
        return replace(benchmark, defines={"SWAPS": 4})
    return benchmark


def declarations():
    """Return the first variant of each built-in kernel, and of each feature that it needs."""
    first_variants = {}
    for benchmark in [*KERNELS, offload.declare()]:
        first_variants.setdefault((benchmark.name, benchmark.needs), benchmark)
    return list(first_variants.values())


def verify(context, benchmark, size, config):
    calls = benchmark.calls(context.info.backend, size, config)
    [workload] = problem.Problem(context, Ref(lambda: benchmark), size).bind(calls)
    workload.reset()
    for launch in workload.launches:
        launch()
    workload.verify(True)


def is_quick_to_simulate(config):
    return config.get("GRAIN", 1) <= 32 and config.get("WG", 1) <= 128


def run_declared(context, benchmark):
    """Run three of the usual configurations at each size, and at the last size also one that is kept in reserve."""
    for size in SIZES.get(benchmark.name, USUAL_SIZES):
        configs = [config for config in benchmark.configs(size, context.info) if is_quick_to_simulate(config)]
        usual = search.usual(benchmark, size, configs)
        for config in (usual[0], usual[-1], usual[len(usual) // 2]):
            verify(context, benchmark, size, config)
    if configs[-1] not in usual:
        verify(context, benchmark, size, configs[-1])
    for config in benchmark.configs(size, context.info):
        if config.get("WARP") == 32:
            verify(context, benchmark, size, config)


def run_ffts(context):
    for shape in ("2x2", "1x8", "8x32", "2:5", "128:3", "512:3", "2048", "8192"):
        transform = parse_shape(shape, False)
        benchmark = stockham.declare(transform, stockham.fits_registers(transform))
        verify(context, benchmark, transform.points, benchmark.configs(transform.points, context.info)[0])


def run_fingerprints(context):
    for count in USUAL_SIZES:
        array = Unguarded(context, "hashed", np.uint32, 4 * count)
        array.poison()
        before = context.fingerprint(array.buffer, array.nbytes)
        context.device.write(array.buffer, np.zeros(1, np.uint32), array.nbytes - 4)
        assert context.fingerprint(array.buffer, array.nbytes) != before


def run_soak(context):
    soak.STEPS = 16
    context.info.compute_units = 1  # which sets the size of the arithmetic load
    assert soak.Soaker(context, 16_388, load_seconds=0).run_for(0).status == "ok"


def run_timing_kernels(context):
    """Launch the timer's blocking kernel and latency's tiny kernel. The second launch finds the log full."""
    for stem, entry in (("gate", "gate"), ("clock", "stamp")):
        log = Unguarded(context, "log", np.uint64, 2)
        log.fill(np.zeros(2, np.uint64))
        launch = context.device.bind(context.builtin(stem, entry), (1,), (1,), [log.buffer, np.uint32(1)])
        launch()
        launch()
        context.device.finish()


def main(api, planted=""):
    problem.DeviceArray = soak.DeviceArray = Unguarded
    devices, _ = driver(api).list_devices()
    context = DeviceContext(devices[0], Options())
    # At the end of each launch, Oclgrind's race detector goes over every byte of every buffer, so this is not one.
    context.staging = np.empty(STAGING_BYTES, np.uint8)
    if planted:
        benchmark = shortened(memory.local_memory)
        benchmark.sources[api] = benchmark.sources[api].replace(*PLANTS[planted])
        run_declared(context, benchmark)
        return

    for benchmark in declarations():
        if not limits.lacks(context.info, benchmark.needs):
            run_declared(context, shortened(benchmark))
    verify(context, memory.reduction_in_any_group(), 9001, {"WG": 16, "VEC": 4, "GRAIN": 8})
    run_ffts(context)
    run_fingerprints(context)
    run_soak(context)
    run_timing_kernels(context)
    print(f"verified on {context.info.name}")


if __name__ == "__main__":
    with fresh_caches() as environment:
        os.environ.update(environment)
        main(*sys.argv[1:])
