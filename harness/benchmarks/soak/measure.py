"""The worker's part of the soak test. It has two loads: integers through memory, and floats through arithmetic."""

import hashlib
import time
from collections import Counter
from statistics import median
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from harness.backends.protocol import Kernel
from harness.benchmarks.kernels.common import random_words
from harness.errors import Unsupported, WrongResult
from harness.model.records import Soak
from harness.sizes import ceil_div
from harness.worker.arrays import DeviceArray
from harness.worker.compare import compare
from harness.worker.device_context import DeviceContext
from harness.worker.timer import on_host

LOAD_SECONDS = 0.025  # of each load, between two checks of its output

# A pass of the memory load turns each word x into x * FACTOR + TERM.
FACTOR = 0x2C9277B5
TERM = 0xAC564B05
SUMMED_PER_ITEM = 4 * 64  # elements that each work-item of the reduction adds up

# The arithmetic load turns each point round a circle, in this many shears.
STEPS = 1024
SHEAR = np.float32(0.3)

Grade = Literal["exact", "rounded", "wrong"]  # how an output compares with its reference


def _group_size(kernel: Kernel) -> int:
    if kernel.max_group_size < 32:
        raise Unsupported(f"it needs work-groups of 32, and the driver allows {kernel.max_group_size}")
    return 64 if kernel.max_group_size >= 64 else 32


class MemoryLoad:
    """Changes a large array in place, again and again, and then adds it up in parts.

    The partial sums follow the same recurrence as the elements, so the host can keep up with what they should be.
    """

    def __init__(self, context: DeviceContext, size: int, seconds: float) -> None:
        self.device = context.device
        self.block = random_words(context.rng(), size)
        self.state = DeviceArray(context, "state", np.uint32, size)
        reduction = context.builtin("reduction", "reduction", VEC=4, GRAIN=64)
        reduction_group = _group_size(reduction)
        # Partial sum number i is that of the elements from edges[i] up to edges[i + 1].
        self.edges = np.append(np.arange(0, size, SUMMED_PER_ITEM * reduction_group), size)
        self.sums = DeviceArray(context, "sums", np.uint32, len(self.edges) - 1)

        stir = context.builtin("soak", "stir", STEPS=STEPS)
        stir_group = min(256, stir.max_group_size)
        stir_arguments = [self.state.buffer, np.uint32(FACTOR), np.uint32(TERM), np.uint64(size)]
        self.stir = self.device.bind(stir, (ceil_div(size, 4 * stir_group),), (stir_group,), stir_arguments)
        reduction_arguments = [self.state.buffer, self.sums.buffer, np.uint64(size), np.uint32(0)]
        self.add_up = self.device.bind(reduction, (self.sums.length,), (reduction_group,), reduction_arguments)

        self._restart()
        seconds_per_pass = min(on_host(self.device, self.stir) for _ in range(3))
        self.passes = max(1, int(seconds / seconds_per_pass))
        self.work = (8 * self.passes + 4) * size  # in bytes
        self._restart()

    def _restart(self) -> None:
        """Fill the array with its first values, and work out their partial sums."""
        self.state.fill(self.block)
        sums_within_block = np.append(np.uint32(0), self.block.cumsum(dtype=np.uint32))
        whole_blocks, rest = np.divmod(self.edges, len(self.block))
        sums_up_to_edges = whole_blocks.astype(np.uint32) * sums_within_block[-1] + sums_within_block[rest]
        self.expected = np.diff(sums_up_to_edges)
        self.counts = np.diff(self.edges).astype(np.uint32)

    def launch(self) -> None:
        factor, term = 1, 0  # of the one step that equals all the passes
        for _ in range(self.passes):
            self.stir()
            factor = factor * FACTOR % 2**32
            term = (term * FACTOR + TERM) % 2**32
        self.add_up()
        self.expected = self.expected * np.uint32(factor) + self.counts * np.uint32(term)

    def check(self) -> Grade:
        """Return the grade of the last launch, or raise WrongResult."""
        wrong_sums = np.flatnonzero(self.sums.read() != self.expected)
        if not wrong_sums.size:
            return "exact"
        self._restart()  # or the same fault would count again at every later check
        first = self.edges[wrong_sums[0]]
        last = self.edges[wrong_sums[0] + 1] - 1
        raise WrongResult(
            f"{wrong_sums.size} of {self.sums.length} checksums of the memory are wrong; "
            f"the first is that of elements {first} to {last}"
        )


def orbit(start: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return what the kernel `orbit` gives with fused multiply-adds.

    Each product is exact in double precision, and each step is then rounded once.
    """
    x, y = start, np.ones_like(start)
    for _ in range(STEPS // 2):
        x = (float(SHEAR) * y.astype(np.float64) + x).astype(np.float32)
        y = (-float(SHEAR) * x.astype(np.float64) + y).astype(np.float32)
    return x


class ArithmeticLoad:
    """Runs long chains of multiply-adds. Its first output is held to a reference, and each later one to the first."""

    def __init__(self, context: DeviceContext, seconds: float) -> None:
        self.device = context.device
        size = min(2**19, 4096 * context.info.compute_units)
        start = context.rng().random(4093, np.float32)
        self.expected = np.resize(orbit(start), size)
        self.start = DeviceArray(context, "in", np.float32, size)
        self.out = DeviceArray(context, "floats", np.float32, size)
        self.start.fill(start)

        kernel = context.builtin("soak", "orbit", STEPS=STEPS)
        group = _group_size(kernel)
        laps = 1
        while True:  # double the work until a launch is long enough
            arguments = [self.start.buffer, self.out.buffer, SHEAR, np.float32(0), np.uint32(laps), np.uint64(size)]
            self.orbit = self.device.bind(kernel, (size // group,), (group,), arguments)
            if min(on_host(self.device, self.orbit) for _ in range(2)) > seconds / 2:
                break
            laps *= 2
        self.work = 2 * STEPS * size * laps  # in operations

        self.first_output: NDArray[np.float32] | None = None
        self.grade: Grade = "exact"  # of the first output
        self.digest = ""  # of the first output

    def launch(self) -> None:
        self.out.poison()
        self.orbit()

    def check(self) -> Grade:
        """Return the grade of the last launch, or raise WrongResult."""
        got = self.out.read(0, self.out.length)
        if self.first_output is None:
            compare("floats", got, self.expected, 0, 2 * STEPS * float(np.finfo(np.float32).eps))
            self.first_output = got.copy()
            self.grade = "exact" if (got == self.expected).all() else "rounded"
            self.digest = hashlib.sha256(got.tobytes()).hexdigest()[:16]
        # The same kernel on the same input rounds the same way each time. Any change is a fault, however small.
        compare("floats", got, self.first_output, 0, 0)
        return self.grade


class Soaker:
    """Both loads on one API."""

    def __init__(self, context: DeviceContext, size: int, load_seconds: float = LOAD_SECONDS) -> None:
        self.context = context
        self.memory = MemoryLoad(context, size, load_seconds)
        self.arithmetic = ArithmeticLoad(context, load_seconds)

    def run_for(self, seconds: float) -> Soak:
        """Run and verify the loads in turn, each at least once, and return the record of this interval."""
        deadline = time.monotonic() + seconds
        grades: Counter[Grade] = Counter()
        faults: list[str] = []

        def run_once(load: MemoryLoad | ArithmeticLoad) -> float:
            """Return the load's rate, in billions a second."""
            rate = load.work / on_host(self.context.device, load.launch) / 1e9
            try:
                grades[load.check()] += 1
            except WrongResult as wrong:
                grades["wrong"] += 1
                faults.append(str(wrong))
            return rate

        gbps, gflops = [], []
        while not grades or time.monotonic() < deadline:
            gbps.append(run_once(self.memory))
            gflops.append(run_once(self.arithmetic))
        return Soak(
            card=0,  # the parent fills in the card and the time
            backend=self.context.info.backend,
            seconds=0,
            status="wrong" if faults else "ok",
            reason=faults[0] if faults else "",
            exact=grades["exact"],
            rounded=grades["rounded"],
            wrong=grades["wrong"],
            gbps=median(gbps),
            gflops=median(gflops),
            answer=self.arithmetic.digest,
            sensors=self.context.sensors(),
        )


_soaker: Soaker | None = None  # lasts as long as the worker


def soak_for(context: DeviceContext, size: int, seconds: float) -> Soak:
    """Run the loads for one interval, and return its record. The first call sets them up."""
    global _soaker
    if _soaker is None:
        _soaker = Soaker(context, size)
    return _soaker.run_for(seconds)
