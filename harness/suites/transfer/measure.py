"""Copies between host and device, by the host's clock."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from harness.runs.records import HOST_CLOCK, Measurement
from harness.suites.kernels.common import PERIOD, random_words
from harness.worker.arrays import POISON, DeviceArray, compare
from harness.worker.rig import Rig
from harness.worker.timer import collect, on_host

SIZES = {"pageable": 2**23, "pinned": 2**25}  # a few milliseconds each


def blanks(size: int, memory: str, wanted: int) -> list[Measurement]:
    row = partial(Measurement, benchmark="transfer", variant=memory, method=HOST_CLOCK, unit="GB/s")
    # A pageable copy is mostly the host's own memcpy, too unsteady for a verdict.
    row = partial(row, informative=memory == "pageable")
    return [row(metric=metric, size=size, work=4 * size, wanted_size=wanted) for metric in ("to_device", "to_host")]


def measure(rig: Rig, rows: list[Measurement]) -> list[Measurement]:
    up, down = rows
    device, size = rig.device, up.size
    host = device.pinned(4 * size).view(np.uint32) if up.variant == "pinned" else np.empty(size, np.uint32)
    block = random_words(rig.rng(), size)
    pieces = [(start, host[start : start + PERIOD]) for start in range(0, size, PERIOD)]
    for _, piece in pieces:
        piece[:] = block[: len(piece)]
    array = DeviceArray(rig, "the device's copy", np.uint32, size)
    array.poison()

    def timed(row: Measurement, copy: partial[None]) -> Measurement:
        copy()
        samples, rejected = collect(lambda: on_host(device, copy), 0.03, 3, 15)
        return replace(row, samples=samples, rejected=rejected)

    up = timed(up, partial(device.write, array.buffer, host))
    host[:] = POISON
    down = timed(down, partial(device.read, array.buffer, host))
    for start, piece in pieces:
        compare("the data, there and back", piece, block[: len(piece)], 0, 0, start)
    return [up, down]
