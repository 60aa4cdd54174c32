"""From which size a device beats the CPU."""

from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from harness.analysis.difference import FLOORS, weigh
from harness.analysis.subjects import grouped
from harness.runs.figure import Figure
from harness.sizes import format_size

Curve = dict[tuple[int, str], Figure]  # by size and variant


class BreakEven(NamedTuple):
    """`resident` and `with_transfers` are the device's figures at the size from which it wins."""

    benchmark: str
    curve: str
    resident: Figure | None
    with_transfers: Figure | None
    sentence: str
    brief: str

    def __str__(self) -> str:
        return f"{self.benchmark} {self.curve}".strip() + f": {self.sentence}"


def fastest(figures: Iterable[Figure], metric: str, on_cpu: bool) -> Curve:
    chosen = (f for f in figures if f.ok and f.metric == metric and (f.backend == "cpu") == on_cpu)
    return {(f.size, f.variant): f for f in sorted(chosen, key=lambda f: -f.value)}


def _size(f: Figure) -> str:
    return f.point or f"{format_size(f.size)} elements"


def _wins(device: Curve, cpu: Curve) -> tuple[Figure | None, str]:
    """The last unbroken stretch of sizes at which the device is faster: its first figure, and in words."""
    sizes = sorted(device.keys() & cpu.keys())

    def wins(key: tuple[int, str]) -> bool:
        found = weigh(device[key], cpu[key])
        return found.word == "faster" or (found.word == "rough" and found.speed.value > 1 + FLOORS["host"])

    stretches = [list(keys) for won, keys in groupby(sizes, wins) if won]
    if not stretches:
        return None, "at no size measured"
    first, last = device[stretches[-1][0]], device[stretches[-1][-1]]
    if stretches[-1][-1] != sizes[-1]:
        return first, f"at {_size(first)}" if first is last else f"only from {_size(first)} to {_size(last)}"
    if stretches[-1] == sizes:
        return first, f"at {_size(first)}" if first is last else f"at every size measured, from {_size(first)}"
    return first, f"from {_size(first)} up"


def break_evens(figures: Iterable[Figure]) -> list[BreakEven]:
    """The device's fastest implementation against the CPU's fastest, for one card in one run."""
    found = []
    for key, group in grouped(
        (f for f in figures if f.view == "against_cpu"), lambda f: (f.benchmark, f.curve)
    ).items():
        cpu = fastest(group, "call", on_cpu=True)
        resident, whole = (fastest(group, metric, on_cpu=False) for metric in ("call", "end_to_end"))
        if cpu.keys() & resident.keys():
            (alone, where), (moved, where_moved) = _wins(resident, cpu), _wins(whole, cpu)
            sentence = f"on resident data the device clearly beats the CPU {where}; with transfers, {where_moved}"
            name = f"{key[0].upper()} ({key[1]})" if key[1] else key[0]
            brief = f"{name} beats the CPU {where}" + (", transfers included" if where == where_moved else "")
            brief += "" if where == where_moved else f"; with transfers, {where_moved}"
            if not alone and not moved:
                sentence = "the device does not clearly beat the CPU at the sizes measured"
                brief = f"{name} does not clearly beat the CPU at the sizes measured"
            found.append(BreakEven(*key, alone, moved, sentence, brief))
    return found
