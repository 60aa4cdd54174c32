"""From which size a device beats the CPU, in `fft` and `offload`."""

from typing import Any, NamedTuple

import pandas as pd

from harness.analysis.stats import differs, ratio
from harness.analysis.table import estimate_of
from harness.runs.records import HOST_CLOCK
from harness.sizes import format_size


class BreakEven(NamedTuple):
    """Each figure is the device's row at the size from which it always wins, or None if it does not."""

    benchmark: str
    family: str
    resident: Any
    with_transfers: Any
    smallest: int

    def __str__(self) -> str:
        def at(row: Any) -> str:
            if row is None:
                return "at no size measured"
            size = " ".join(row.variant.split()[1:-1]) or f"{format_size(row.size)} elements"
            return f"from {size}" + (" (the smallest measured)" if row.size == self.smallest else "")

        what = f"{self.benchmark} {self.family}".strip()
        if self.resident is None and self.with_transfers is None:
            return f"{what}: the device does not beat the CPU at the sizes measured"
        resident, whole = at(self.resident), at(self.with_transfers)
        return f"{what}: the device beats the CPU {resident} on resident data, and {whole} with transfers"


def family(variant: str) -> str:
    """Transforms that differ only in size."""
    if not variant:
        return ""
    kind, *shape, precision = variant.split()
    return f"{'real 2-D' if kind == 'real' else 'complex batched' if len(shape) > 1 else 'complex 1-D'}, {precision}"


def fastest(rows: pd.DataFrame) -> dict[tuple[int, str], Any]:
    """The fastest verified row for each size and variant."""
    ordered = rows[rows.status == "ok"].sort_values("value", ascending=False)
    return {(row.size, row.variant): row for row in ordered.itertuples()}


def _first_win(device: dict[tuple[int, str], Any], cpu: dict[tuple[int, str], Any]) -> Any:
    winner = None
    for key in sorted(device.keys() & cpu.keys(), reverse=True):
        speedup = ratio(estimate_of(cpu[key]), estimate_of(device[key]))
        if speedup.value < 1.05 or differs(speedup, HOST_CLOCK) is False:
            break
        winner = device[key]
    return winner


def break_evens(table: pd.DataFrame) -> list[BreakEven]:
    """The device's fastest implementation against the CPU's fastest. `table` has one card of one run."""
    found = []
    rows = table[table.benchmark.isin(["fft", "offload"])]
    for (benchmark, name), group in rows.groupby([rows.benchmark, rows.variant.map(family)], sort=False):
        cpu = fastest(group[(group.backend == "cpu") & (group.metric == "call")])
        resident, whole = (
            fastest(group[(group.backend != "cpu") & (group.metric == m)]) for m in ("call", "end_to_end")
        )
        if shared := cpu.keys() & resident.keys():
            found.append(BreakEven(benchmark, name, _first_win(resident, cpu), _first_win(whole, cpu), min(shared)[0]))
    return found
