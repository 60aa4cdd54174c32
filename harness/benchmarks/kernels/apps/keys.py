"""Application kernels that count, sum and sort integers.

Each is a pipeline of several launches, in which a work-group takes one span of the input, a tile at a time. `scan` and
`sort` also have a path by warps, with WARP=32. There each tile has its own work-group, so GROUPS is 0. With WARP=1 they
take the portable path, but sum within a work-group through OpenCL's sub-groups, whatever size those have.
"""

from collections.abc import Container, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from harness.benchmarks.kernels.common import LONGEST_ARRAY, PERIOD, app, random_words
from harness.declare.arguments import Input, Output, Scratch
from harness.declare.benchmark import Benchmark
from harness.declare.launch import Grid, Stage
from harness.model.launch import Config
from harness.model.metrics import APPS, About
from harness.sizes import ceil_div

MOST_GROUPS = 16384
BINS = 256
DIGIT_BITS = 4  # that one pass of the sort orders the keys by
DIGITS = 2**DIGIT_BITS
BY_SUB_GROUPS, BY_WARPS = 1, 32  # values of WARP, which the configurations of older runs lack
PATHS = (0, BY_SUB_GROUPS, BY_WARPS)
ONLY_WITHOUT_WARPS = {"WARP": (0, BY_SUB_GROUPS)}  # so that a card with warps runs the same algorithm on both APIs
REVISED = About(group=APPS, revision=1)  # in revision 0, no card took the path by warps

# The pairs of WG and GRAIN that the paths by warps take.
SCAN_TILES = ((256, 8), (512, 8), (256, 16))
SORT_TILES = ((256, 6), (256, 8))
# Each tile's state has a cache line to itself. With the states side by side, the scan takes a fifth longer on an H200.
STATE_SPACING = 16  # in 64-bit words


class Spans(NamedTuple):
    """How an input is shared out among work-groups."""

    groups: int
    grid: Grid
    arguments: list[np.generic]  # the kernel's `n` and `span`


def _spans(n: int, tile: int, config: Config, local_words: int) -> Spans:
    """Share n elements among at most GROUPS work-groups, so that each has a whole number of tiles."""
    span = ceil_div(n, tile * config["GROUPS"]) * tile
    groups = ceil_div(n, span)
    return Spans(groups, Grid(groups, config["WG"], 4 * local_words), [np.uint32(n), np.uint32(span)])


def _tiles(n: int, items: int, grain: int) -> int:
    return ceil_div(n, 4 * items * grain)


def _most_tiles(n: int, shapes: Iterable[tuple[int, int]]) -> int:
    return max(_tiles(n, *shape) for shape in shapes)


def _is_by_warps(config: Config) -> bool:
    return config.get("WARP") == BY_WARPS


def _is_valid(n: int, config: Config, shapes_by_warps: Container[tuple[int, int]]) -> bool:
    """Return whether the values of a configuration of `scan` or `sort` all belong to the same path."""
    if n >= LONGEST_ARRAY:
        return False
    if _is_by_warps(config):
        return not config["GROUPS"] and (config["WG"], config["GRAIN"]) in shapes_by_warps
    return config["GROUPS"] > 0 and config["GRAIN"] <= 4


def _histogram_data(n: int, rng: Generator, equal_share: float) -> dict[str, Any]:
    block = rng.integers(0, BINS, min(n, 16 * PERIOD), np.uint8)
    block[rng.random(len(block), np.float32) < equal_share] = block[0]

    def counts() -> Any:
        repeats, rest = divmod(n, len(block))
        return repeats * np.bincount(block, minlength=BINS) + np.bincount(block[:rest], minlength=BINS)

    return {"in": block, "counts": counts}


def _histogram_stages(n: int, config: Config) -> list[Stage]:
    if n >= LONGEST_ARRAY:
        return []
    local_words = BINS * config["COPIES"] + 1  # a driver may keep one word for itself
    spans = _spans(n, 16 * config["WG"], config, local_words)
    return [
        Stage("clear_counts", ["counts"], Grid(16, 16)),
        Stage("histogram", ["in", "counts", *spans.arguments], spans.grid),
    ]


def _histogram(variant: str, equal_share: float) -> Benchmark:
    """Return the histogram of bytes of which `equal_share` have one value, and so contend for one bin."""
    return app("histogram")(
        name="histogram",
        summary="Histogram of bytes by atomics, on even and on skewed data",
        variant=variant,
        arguments={"in": Input(np.uint8), "counts": Output(np.uint32, lambda n: BINS)},
        data=partial(_histogram_data, equal_share=equal_share),
        stages=_histogram_stages,
        work=lambda n: n,
        unit="GB/s",
        peak="memory",
        sizes=(2**28,),
        # With any other number of GROUPS, the time differs from process to process by 2% to 12%.
        space={"WG": (512, 1024, 256, 64, 16), "COPIES": (16, 32, 4), "GROUPS": (256,)},
        library="cupy.histogram",
    )


histograms = [_histogram("even", equal_share=0), _histogram("skewed", equal_share=0.9)]


def _scan_data(n: int, rng: Generator) -> dict[str, Any]:
    block = random_words(rng, n) | 1
    if n > len(block):  # if the block adds up to zero, its prefix sums repeat with it
        block[-1:] -= block.sum(dtype=np.uint32)
    return {"in": block, "out": np.cumsum(block, dtype=np.uint32)}


def _portable_stage(config: Config) -> partial[Stage]:
    return partial(Stage, needs="sub_groups" if config.get("WARP") == BY_SUB_GROUPS else "")


def _scan_by_spans(n: int, config: Config, source: str = "in", target: str = "out") -> list[Stage]:
    items, grain = config["WG"], config["GRAIN"]
    local_words = items * (grain + 2) * 17 // 16  # with a word of padding for every 16
    spans = _spans(n, 4 * items * grain, config, local_words)
    stage = _portable_stage(config)
    return [
        stage("sum_spans", [source, "sums", *spans.arguments], spans.grid),
        stage("scan_spans", [source, "sums", target, *spans.arguments], spans.grid),
    ]


def _scan_by_warps(n: int, config: Config) -> list[Stage]:
    items = config["WG"]
    tiles = _tiles(n, items, config["GRAIN"])
    stage = partial(Stage, defines={"SPACING": STATE_SPACING}, needs="warps")
    return [
        stage("clear_states", ["sums", np.uint32(tiles)], Grid(ceil_div(tiles + 1, items), items)),
        stage("scan_tiles", ["in", "sums", "out", np.uint32(n)], Grid(tiles, items)),
    ]


def _scan_stages(n: int, config: Config) -> list[Stage]:
    if not _is_valid(n, config, SCAN_TILES):
        return []
    return _scan_by_warps(n, config) if _is_by_warps(config) else _scan_by_spans(n, config)


def _sums_length(n: int) -> int:
    """Return room for a sum of each span, or for the ticket counter and each tile's state."""
    return max(MOST_GROUPS, 2 * STATE_SPACING * (1 + _most_tiles(n, SCAN_TILES)))


scan = app("scan")(
    name="scan",
    summary="Prefix sum (running total) of 32-bit integers",
    arguments={"in": Input(np.uint32), "out": Output(np.uint32), "sums": Scratch(np.uint32, _sums_length)},
    data=_scan_data,
    stages=_scan_stages,
    work=lambda n: 8 * n,
    unit="GB/s",
    peak="memory",
    sizes=(2**26,),
    space={
        "WG": (256, 512, 128, 64, 16),
        "GRAIN": (4, 2, 8, 16),
        "GROUPS": (MOST_GROUPS, 4096, 1024, 0),
        "WARP": PATHS,
    },
    lean=ONLY_WITHOUT_WARPS,
    about=REVISED,
    library="cupy.cumsum",
)


def _sort_data(n: int, rng: Generator) -> dict[str, Any]:
    keys = rng.bit_generator.random_raw(ceil_div(n, 2)).view(np.uint32)[:n]  # each raw number has 64 bits
    return {"in": keys, "out": lambda: np.sort(keys)}


def _sort_by_spans(n: int, config: Config) -> list[Stage]:
    """Return eight passes, each of which counts the digits, sums the counts and moves the keys."""
    items = config["WG"]
    tile = 4 * items * config["GRAIN"]
    spans = _spans(n, tile, config, local_words=tile + 19 * items + DIGITS)
    summing = _scan_by_spans(DIGITS * spans.groups, config, source="counts", target="ends")
    stage = _portable_stage(config)

    stages = []
    source = "in"
    for number in range(32 // DIGIT_BITS):
        target = "out" if number % 2 else "spare"  # in turn, so that the last pass writes to `out`
        scalars = [*spans.arguments, np.uint32(DIGIT_BITS * number)]
        stages.append(stage("count_digits", [source, "counts", *scalars], spans.grid))
        stages += summing
        stages.append(stage("move_keys", [source, "ends", target, *scalars], spans.grid))
        source = target
    return stages


def _sort_by_warps(n: int, config: Config) -> list[Stage]:
    """Return four such passes, by a byte each."""
    items = config["WG"]
    tiles = _tiles(n, items, config["GRAIN"])
    grid = Grid(tiles, items)
    stage = partial(Stage, needs="warps")

    stages = []
    source = "in"
    for byte, target in enumerate(["spare", "out", "spare", "out"]):
        scalars = [np.uint32(n), np.uint32(byte)]
        stages.append(stage("count_bytes", [source, "counts", *scalars], grid))
        stages.append(stage("sum_counts", ["counts", "sums", np.uint32(tiles)], Grid(BINS, items)))
        stages.append(stage("move_by_byte", [source, "counts", "sums", target, *scalars], grid))
        source = target
    return stages


def _sort_stages(n: int, config: Config) -> list[Stage]:
    if not _is_valid(n, config, SORT_TILES):
        return []
    return _sort_by_warps(n, config) if _is_by_warps(config) else _sort_by_spans(n, config)


DIGIT_COUNTS = Scratch(np.uint32, lambda n: DIGITS * MOST_GROUPS)

sort = app("sort")(
    name="sort",
    summary="Radix sort of random 32-bit integers",
    arguments={
        "in": Input(np.uint32),
        "out": Output(np.uint32),
        "spare": Scratch(np.uint32),
        "counts": Scratch(np.uint32, lambda n: max(DIGITS * MOST_GROUPS, BINS * _most_tiles(n, SORT_TILES))),
        "ends": DIGIT_COUNTS,
        "sums": DIGIT_COUNTS,
    },
    data=_sort_data,
    repeat=False,
    stages=_sort_stages,
    work=lambda n: n,
    unit="Gkeys/s",
    sizes=(2**24,),
    space={
        "WG": (256, 128, 64, 16),
        "GRAIN": (4, 2, 6, 8),
        "GROUPS": (1024, 256, 4096, 0),
        "WARP": PATHS,
    },
    lean=ONLY_WITHOUT_WARPS,
    about=REVISED,
    library="cupy.sort",
)
