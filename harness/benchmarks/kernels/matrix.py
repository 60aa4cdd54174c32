"""The peak rate of NVIDIA's matrix units. Each tile adds up one product of small whole numbers again and again."""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from harness.benchmarks.kernels.common import pair
from harness.declare.arguments import Input, Output, Scalar
from harness.declare.benchmark import Benchmark
from harness.declare.launch import Grid
from harness.declare.sources import builtin
from harness.model.metrics import About
from harness.sizes import ceil_div

STEPS = 1024  # how often each product is added
ROW_BYTES = 32  # in a row of either factor, whatever its type
DISTINCT_TILES = 61  # after this many the tiles repeat
VALUES = np.array([-3, -2, -1, 1, 2, 3])
# The bits of those values in each type. NumPy has no bf16 and no fp8.
ENCODED: dict[str, NDArray[Any]] = {
    "fp16": VALUES.astype(np.float16),
    "bf16": (VALUES.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16),
    "tf32": VALUES.astype(np.float32),
    "int8": VALUES.astype(np.int8),
    "fp8": np.array([0xC4, 0xC0, 0xB8, 0x38, 0x40, 0x44], np.uint8),  # E4M3
}
# The macro that selects each type in the kernels.
MACROS = {"fp16": "HALF", "bf16": "BFLOAT", "tf32": "TENSOR_FLOAT", "int8": "INTEGER", "fp8": "QUARTER"}


def _shared_fields(type_name: str, height: int, width: int) -> dict[str, Any]:
    """Return the fields of a declaration whose tiles have this shape. Its size counts the sums of all tiles."""
    encoded = ENCODED[type_name]
    depth = ROW_BYTES // encoded.itemsize
    is_integer = type_name == "int8"

    def tiles(n: int) -> int:
        return ceil_div(n, height * width)

    def data(n: int, rng: Generator, steps: int = STEPS) -> dict[str, Any]:
        count = min(tiles(n), DISTINCT_TILES)
        a_choices = rng.integers(0, len(VALUES), (count, height, depth))
        b_choices = rng.integers(0, len(VALUES), (count, width, depth))
        return {
            "as": encoded[a_choices].view(np.uint32),
            "bs": encoded[b_choices].view(np.uint32),
            "cs": lambda: steps * VALUES[a_choices] @ VALUES[b_choices].swapaxes(1, 2),
            "zero": 0,
            "tiles": tiles(n),
        }

    return {
        "name": "matrix",
        "summary": "Peak rate of NVIDIA's tensor cores, in five number types",
        "about": About(group="matrix"),
        "arguments": {
            "as": Input(np.uint32, lambda n: tiles(n) * height * ROW_BYTES // 4),
            "bs": Input(np.uint32, lambda n: tiles(n) * width * ROW_BYTES // 4),
            "cs": Output(np.int32 if is_integer else np.float32, lambda n: tiles(n) * height * width),
        },
        "data": data,
        "work": lambda n: 2 * STEPS * depth * tiles(n) * height * width,
        "unit": "GOP/s" if is_integer else "GFLOP/s",
        "sizes": (2**25,),
    }


def _mma(type_name: str) -> Benchmark:
    """Return the benchmark of `mma.sync` in one type. Each warp has a tile of 32x32, so a work-item has 32 sums."""
    fields = _shared_fields(type_name, 32, 32)
    fields["arguments"] |= {"zero": Scalar(np.uint32), "tiles": Scalar(np.uint32)}
    return pair("matrix")(
        **fields,
        variant=type_name,
        needs="mma_fp8" if type_name == "fp8" else "mma",
        defines={"STEPS": STEPS, MACROS[type_name]: 1},
        grid=lambda n, config: Grid(ceil_div(n, 32 * config["WG"]), config["WG"]),
        space={"WG": (128, 64, 256, 512)},
    )


# Hopper's own instruction, which only CUDA reaches. Each block of 128 threads has a tile of 64x128.
wgmma = Benchmark(
    **_shared_fields("fp16", 64, 128),
    variant="fp16 wgmma",
    cuda=builtin("wgmma", "cuda"),
    entry="wgmma",
    needs="wgmma",
    options="-arch=sm_90a",
    defines={"STEPS": STEPS},
    repeat=True,
    grid=lambda n, config: Grid(ceil_div(n, 64 * 128), 128),
)
matrix = [*(_mma(type_name) for type_name in ENCODED), wgmma]
