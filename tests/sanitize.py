"""Runs every kernel at awkward sizes in this process, without guard zones, for a checker to watch:

oclgrind --data-races python tests/sanitize.py opencl
compute-sanitizer --tool memcheck python tests/sanitize.py cuda
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

import numpy as np

from harness.backends import driver
from harness.lanes.process import fresh_caches
from harness.machine import limits
from harness.runs.records import Options
from harness.suites import catalog
from harness.suites.fft import measure as fft
from harness.suites.fft.stockham import Stockham
from harness.suites.fft.transforms import parse_shape
from harness.suites.kernels import memory
from harness.suites.soak import measure as soak
from harness.worker import arrays
from harness.worker.problem import Problem
from harness.worker.rig import Rig

PLANTS = {"bounds": ("n / VEC)", "n / VEC + 1)"), "race": ("barrier(CLK_LOCAL_MEM_FENCE);", "")}


def shortened():
    """The built-ins, with fewer steps where a simulator would take minutes."""
    memory.SWAPS = 4
    for b in {b.name: b for b in catalog.KERNELS[::-1]}.values():
        if b.defines.get("STEPS", 0) > 8:
            b = replace(b, defines=b.defines | {"STEPS": 8}, data=lambda n, rng, b=b: b.data(n, rng, steps=8))
        yield replace(b, defines={"SWAPS": 4}) if b.name == "local_memory" else b


def main(api, planted=""):
    arrays.GUARD_BYTES = 0
    rig = Rig(driver(api).list_sides()[0][0], Options())
    catalog.KERNELS[:] = [b for b in shortened() if not planted or b.name == "local_memory"]
    for b in (b for b in catalog.KERNELS if not limits.lacks(rig.side, b.needs)):
        if planted:
            b.sources[api] = b.sources[api].replace(*PLANTS[planted])
        for size in (1, 1027, 9001) if b.name != "cache_latency" else (5,):
            configs = [c for c in b.configs(size, rig.side) if c.get("GRAIN", 1) <= 32 and c.get("WG", 1) <= 128]
            for config in (configs[0], configs[-1], configs[len(configs) // 2]):
                problem = Problem(rig, catalog.Ref(b.name, b.variant), size, rotate=False)
                [launch] = problem.launches(config)
                launch()
                problem.verify([launch])

    for shape in ("2x2", "8x32", "2:5", "128:3", "2048"):
        transform = parse_shape(shape, False)
        signal, spectrum = fft._case(transform, 1)
        engine = Stockham(rig, transform)
        engine.load(signal)
        for launch in [*engine.forward, *engine.inverse]:
            launch()
        fft.check("the spectrum", engine.spectrum(), spectrum, transform)

    soak.STEPS = 16
    rig.side.compute_units = 1
    assert soak.Soaker(rig, 16_388, seconds=0).spell(0).status == "ok"
    for stem, entry in (("gate", "gate"), ("clock", "stamp")):
        buffer = arrays.DeviceArray(rig, "log", np.uint64, 2)
        buffer.fill(np.zeros(2, np.uint64))
        launch = rig.device.bind(rig.builtin(stem, entry), (1,), (1,), [buffer.buffer, np.uint32(1)])
        launch(), launch(), rig.device.finish()
    print(f"verified on {rig.side.name}")


if __name__ == "__main__":
    with fresh_caches() as environment:
        os.environ.update(environment)
        main(*sys.argv[1:])
