"""Read bandwidth at strides and at misaligned addresses. Both are curves, which are measured only on request."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from harness.benchmarks.kernels.common import PERIOD, SMALL_GROUPS, pair, random_words, round_up
from harness.benchmarks.kernels.memory import PAST_CACHE_SIZE
from harness.declare.arguments import Input, Output, Scalar
from harness.declare.benchmark import Benchmark
from harness.declare.launch import Grid
from harness.model.metrics import About
from harness.sizes import ceil_div

LOADS = 16  # by each work-item
# The work-items are a multiple of this. It keeps each load's alignment, and spreads the loads over the channels.
ITEM_MULTIPLE = 3 * 32


def _gather(stride: int, offset: int) -> partial[Benchmark]:
    """Return `Benchmark` for reading every `stride`-th of n words, from word `offset` on. Only those words count."""

    def items(n: int) -> int:
        return round_up(ceil_div(n, LOADS * stride), ITEM_MULTIPLE)

    def words(n: int) -> int:
        return items(n) * LOADS * stride + offset

    def data(n: int, rng: Generator) -> dict[str, Any]:
        block = random_words(rng, words(n))
        loads = np.arange(min(items(n), PERIOD)) + items(n) * np.arange(LOADS)[:, None]
        sums = block[(loads * stride + offset) % PERIOD].sum(axis=0, dtype=np.uint32)
        return {"in": block, "out": sums, "stride": stride, "offset": offset, "items": items(n)}

    return partial(
        pair("gather"),
        entry="gather",
        arguments={
            "in": Input(np.uint32, words),
            "out": Output(np.uint32, items),
            **{name: Scalar(np.uint32) for name in ("stride", "offset", "items")},
        },
        defines={"LOADS": LOADS},
        data=data,
        grid=lambda n, config: Grid(ceil_div(items(n), config["WG"]), config["WG"]),
        work=lambda n: 4 * (LOADS + 1) * items(n),
        unit="GB/s",
        peak="memory",
        sizes=(PAST_CACHE_SIZE,),
        space={"WG": (256, 128, *SMALL_GROUPS)},
    )


strides = [
    _gather(stride, 0)(
        name="strides",
        summary="Read bandwidth at strides of 4 to 256 bytes",
        variant=f"{4 * stride} B apart",
        x=4 * stride,
        about=About(group="strides", curve="bandwidth by stride", x_unit="stride in bytes"),
    )
    for stride in (1, 2, 4, 8, 16, 32, 64)
]
misaligned = [
    _gather(1, offset)(
        name="misaligned",
        summary="Read bandwidth at alignments of 4 to 128 bytes",
        variant=f"by {4 * offset} B",
        x=4 * offset,
        about=About(group="misaligned", curve="bandwidth by alignment", x_unit="alignment in bytes"),
    )
    for offset in (1, 2, 4, 8, 16, 32)
]
