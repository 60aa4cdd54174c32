"""Checks of the measuring method itself, on an NVIDIA GPU: python tests/bench/method.py"""

import itertools
import os
import resource
import sys
import time
from pathlib import Path
from statistics import median

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

import numpy as np

from harness.backends import cupti
from harness.declare.sources import builtin, read_source
from harness.lanes.process import Process, fresh_caches
from harness.machine.discover import discover
from harness.runs.records import Options
from harness.suites.fft import measure as fft
from harness.suites.fft import reference
from harness.suites.fft.suite import blanks
from harness.suites.fft.transforms import parse_shape
from harness.suites.kernels.builtin import built_in
from harness.suites.latency import suite as latency
from harness.tuning import search
from harness.tuning import trials as kernels
from harness.worker.rig import Rig
from harness.worker.timer import on_host

LARGE_FFT = parse_shape("4096x4096", False)


def seconds(rig, name, size):
    b = built_in(name).benchmark
    return kernels.trial(rig, built_in(name), size, search.starting_point(b.space, b.configs(size, rig.side)), True)


def overhead(rig):
    empty = rig.device.bind(rig.builtin("clock", "stamp"), (1,), (1,), [rig.device.allocate(8), np.uint32(0)])
    return f"{1e6 * median(rig.timer.sample([empty]) for _ in range(500)):.2f} us"


def twice_the_work(rig):
    names = ("leibniz_sp", "leibniz_dp", "fp32", "fp64", "fp16", "int32")
    sizes = {name: built_in(name).benchmark.sizes[0] for name in names}
    return {name: round(seconds(rig, name, 2 * n) / seconds(rig, name, n), 3) for name, n in sizes.items()}


def known_delay(rig):
    """A kernel that spins by the GPU's clock goes before the launch. Its length must show in call_to_start."""
    box, bind = rig.device.pinned(128), rig.device.bind
    box.view(np.uint64)[0] = 1
    figures = []
    for us in (50, 150):
        args = [np.uint64(box.ctypes.data), np.uint64(1000 * us)]
        spin = bind(rig.builtin("clock", "answer", NVIDIA=1), (1,), (1,), args)

        def delayed(kernel, *rest, spin=spin):
            launch = bind(kernel, *rest)
            return (lambda: (spin(), launch())) if kernel is rig.builtin("clock", "stamp", NVIDIA=1) else launch

        rig.device.bind = delayed
        function, rows = next(latency.methods(rig.side.backend, True))
        source = read_source(builtin("clock", rig.side.backend))
        figures.append(1e6 * median(function(rig, rows, source, 1000)[1].samples))
        del rig.device.bind
    return f"100 us more before the start shows as {figures[1] - figures[0]:.2f} us"


def past_32_bits(rig):
    lines = []
    for size, name in itertools.product((2**31 + 3, 2**32 + 3), ("reduction", "vector_add")):
        b, started = built_in(name).benchmark, time.perf_counter()
        kernels.trial(rig, built_in(name), size, search.starting_point(b.space, b.configs(size, rig.side)))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
        lines.append(f"{name} {size} verified in {time.perf_counter() - started:.1f} s, peak {peak} MiB")
        kernels.release(rig)
    return lines


def traced_fft(side):
    """The sum of the durations that CUPTI gives for cupy.fft's kernels."""
    cupti.start()
    rig = Rig(side, Options())
    engine = fft._device_library(rig, LARGE_FFT, "cupy.fft")
    engine.load(reference.signal(LARGE_FFT, 1))
    totals = []
    for _ in range(9):
        on_host(rig.device, *engine.forward, *engine.inverse)
        totals.append(sum(end - start for *_, start, end in cupti.collect()) / 1e3)
    return median(totals)


def main():
    with fresh_caches() as environment:
        os.environ.update(environment)
        card = discover({}).cards[0]
        with Process({"PYTHONPATH": os.pathsep.join(sys.path)}) as process:
            traced = process.call(60, __import__("method").traced_fft, card.sides["cuda"])
        for api, side in card.sides.items():
            rig = Rig(side, Options())
            for check in (overhead, twice_the_work, known_delay, past_32_bits):
                print(api, check.__name__, check(rig), flush=True)
            if api == "cuda":
                rows = fft.on_device(rig, blanks(LARGE_FFT, "cupy.fft", 1), LARGE_FFT, None, [])
                [ours] = (row for row in rows if row.metric == "device")
                print(f"cupy.fft 4096x4096: {1e6 * median(ours.samples):.1f} us, and {traced:.1f} us by CUPTI")


if __name__ == "__main__":
    main()
