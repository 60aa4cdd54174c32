"""From which size a device beats the CPU, in `fft` and `offload`."""

from itertools import groupby
from typing import Any, NamedTuple

import pandas as pd

from harness.analysis.stats import differs, ratio
from harness.analysis.table import estimate_of
from harness.runs.records import HOST_CLOCK
from harness.sizes import format_size


class BreakEven(NamedTuple):
    """`resident` and `with_transfers` are the device's rows at the size from which it wins, or None."""

    benchmark: str
    family: str
    resident: Any
    with_transfers: Any
    sentence: str

    def __str__(self) -> str:
        return f"{self.benchmark} {self.family}".strip() + f": {self.sentence}"


def family(variant: str) -> str:
    """Transforms that differ only in size."""
    if len(variant.split()) < 2:
        return variant
    kind, *shape, precision = variant.split()
    return f"{'real 2-D' if kind == 'real' else 'complex batched' if len(shape) > 1 else 'complex 1-D'}, {precision}"


def fastest(rows: pd.DataFrame) -> dict[tuple[int, str], Any]:
    """The fastest verified row for each size and variant."""
    ordered = rows[rows.status == "ok"].sort_values("value", ascending=False)
    return {(row.size, row.variant): row for row in ordered.itertuples()}


def _size(row: Any) -> str:
    return " ".join(row.variant.split()[1:-1]) or f"{format_size(row.size)} elements"


def _wins(device: dict[tuple[int, str], Any], cpu: dict[tuple[int, str], Any]) -> tuple[Any, str]:
    """The last unbroken stretch of sizes at which the device is really faster: its first row, and in words."""
    sizes = sorted(device.keys() & cpu.keys())

    def wins(key: tuple[int, str]) -> bool:
        speedup = ratio(estimate_of(cpu[key]), estimate_of(device[key]))
        return speedup.value > 1.05 and differs(speedup, HOST_CLOCK) is not False

    stretches = [list(keys) for won, keys in groupby(sizes, wins) if won]
    if not stretches:
        return None, "at no size measured"
    first, last = device[stretches[-1][0]], device[stretches[-1][-1]]
    if stretches[-1][-1] != sizes[-1]:
        return first, f"at {_size(first)}" if first is last else f"only from {_size(first)} to {_size(last)}"
    if stretches[-1] == sizes:
        return first, f"at {_size(first)}" if first is last else f"at every size measured, from {_size(first)}"
    return first, f"from {_size(first)} up"


def break_evens(table: pd.DataFrame) -> list[BreakEven]:
    """The device's fastest implementation against the CPU's fastest. `table` has one card of one run."""
    found = []
    rows = table[table.benchmark.isin(["fft", "offload"])]
    for (benchmark, name), group in rows.groupby([rows.benchmark, rows.variant.map(family)], sort=False):
        cpu = fastest(group[(group.backend == "cpu") & (group.metric == "call")])
        resident, whole = (
            fastest(group[(group.backend != "cpu") & (group.metric == m)]) for m in ("call", "end_to_end")
        )
        if cpu.keys() & resident.keys():
            (alone, where), (moved, where_moved) = _wins(resident, cpu), _wins(whole, cpu)
            sentence = f"on resident data the device clearly beats the CPU {where}; with transfers, {where_moved}"
            if not alone and not moved:
                sentence = "the device does not clearly beat the CPU at the sizes measured"
            found.append(BreakEven(benchmark, name, alone, moved, sentence))
    return found
