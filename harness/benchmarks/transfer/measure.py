"""The worker's part of `transfer`: timing copies between host and device by the host's clock."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from harness.backends.pcie import read_link
from harness.benchmarks.kernels.common import PERIOD, random_words
from harness.model.records import Measurement
from harness.worker.arrays import DeviceArray
from harness.worker.compare import POISON
from harness.worker.device_context import DeviceContext
from harness.worker.workload import Budget, Work, measure_on_host

# The variants, which are the kinds of host memory.
PAGEABLE = "pageable"
PINNED = "pinned"

# `check` holds a pinned copy to a small threshold, so its samples must outlast a burst of other traffic on the bus.
BUDGETS = {PAGEABLE: Budget(seconds=0.03, least=3, most=15), PINNED: Budget(seconds=0.03, least=8, most=15)}
WORDS_IN_A_PAGE = 1024
WAKES_THE_LINK = 2**22  # words. Smaller copies may leave the PCIe link asleep


def measure(context: DeviceContext, rows: list[Measurement]) -> list[Measurement]:
    """Time and verify the copy to the device and the copy to the host, whose rows come in that order."""
    to_device, to_host = rows
    device = context.device
    size = to_device.size
    if to_device.variant == PINNED:
        host = device.pinned(4 * size).view(np.uint32)
    else:
        host = np.empty(size, np.uint32)
    block = random_words(context.rng(), size)
    for start in range(0, size, PERIOD):
        host[start : start + PERIOD] = block[: size - start]
    array = DeviceArray(context, "the copy", np.uint32, size)
    upload = partial(device.write, array.buffer, host)
    download = partial(device.read, array.buffer, host)

    def verify_upload(inputs: bool) -> float:
        return array.verify(("transfer", size), partial(array.compare, block))

    def poison_host() -> None:
        """Poison one word in each page, and the last word.

        Poisoning every word would fill the host's cache with what the copy then overwrites, and change its time.
        """
        host[::WORDS_IN_A_PAGE] = POISON
        host[-1] = POISON

    def verify_download(inputs: bool) -> float:
        """Send what arrived back to the device, and verify it there."""
        array.poison()
        upload()
        return verify_upload(True)

    budget = BUDGETS[to_device.variant if context.info.kind == "gpu" else PAGEABLE]  # a CPU has no bus to wait out
    measured = [
        measure_on_host(context.timer, to_device, Work([upload], array.poison, verify_upload), budget),
        measure_on_host(context.timer, to_host, Work([download], poison_host, verify_download), budget),
    ]
    if size < WAKES_THE_LINK or not context.info.pci:
        return measured
    probe = context.probe
    upload()  # so that the link has had no time to fall asleep
    link = read_link(context.info, probe)
    return [replace(row, link=link) for row in measured]
