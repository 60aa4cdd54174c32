"""Figures side by side. A ratio between unlike measurements is withheld, or carries the reason."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from harness.analysis.changes import differences
from harness.analysis.history import by_driver, lineage
from harness.analysis.inputs import Inputs
from harness.analysis.series import Series, christen, listed, matching, split
from harness.analysis.stats import Interval, differs, ratio
from harness.analysis.table import estimate_of
from harness.errors import InputError
from harness.importers.rows import UNVERIFIED
from harness.runs.records import TIME_UNITS
from harness.sizes import format_size

NO_RATIO = Interval(math.nan, math.nan, math.nan)
# A figure is set against one of another size only in a benchmark with at most this many sizes.
FEW_SIZES = 8
# A comparison of at most this many figures is shown whole.
FEW_BLOCKS = 12

# "rough" is a ratio with no interval, or between unlike measurements; "" is no ratio.
Verdict = Literal["baseline", "same", "faster", "slower", "rough", ""]
Sources = dict[tuple[str, str, str], dict[str, str]]


@dataclass
class Cell:
    """`speed` is above 1 where the figure beats the baseline's, for times too."""

    row: Any
    verdict: Verdict = ""
    speed: Interval = NO_RATIO
    notes: list[str] = field(default_factory=list)


@dataclass
class Block:
    """One figure on every card that has it. `about` is the row that names it."""

    about: Any
    cells: dict[Series, Cell] = field(default_factory=dict)


@dataclass
class Comparison:
    series: list[Series]
    blocks: list[Block]
    differences: dict[str, dict[str, list[int]]]  # for each fact and value, the numbers of the series
    stepwise: bool  # each driver is set against the one before it


def compare(
    inputs: Inputs,
    baseline: str | None = None,
    benchmarks: Sequence[str] = (),
    device: str | None = None,
    history: bool = False,
) -> Comparison:
    """Without `baseline`, each figure is set against the first card that has it."""
    series = by_driver(split(inputs)) if history else split(inputs)
    if not series:
        raise InputError("the input holds no figures to compare; a soak test opens with `show` or `report`")
    christen(series, history)
    if device is not None:
        series = matching(series, device)
    preferred = series if baseline is None else matching(series, baseline)
    if baseline is not None and len({s.about.device for s in preferred}) > 1:
        raise InputError(f"--baseline {baseline!r} matches several cards: {listed(preferred)}")

    sources: Sources = defaultdict(dict)
    for row in (row for s in series for row in s.rows if row.source):
        sources[row.run, row.benchmark, row.variant][row.backend] = row.source
    stepwise = history and baseline is None
    blocks, candidates = _blocks(series, benchmarks), set(preferred)
    for block in blocks:
        measured = {s: cell for s, cell in block.cells.items() if not math.isnan(cell.row.value)}
        base = next((cell for s, cell in measured.items() if s in candidates), None)
        earlier: dict[tuple[Any, ...], Cell] = {}
        for s, cell in measured.items():
            if stepwise:
                base, earlier[lineage(s)] = earlier.get(lineage(s), cell), cell
            if base is None:
                cell.notes.append("no ratio: the baseline has no such figure")
            elif base is not cell:
                _judge(cell, base.row, sources)
            elif len(measured) > 1:
                cell.verdict, cell.speed = "baseline", NO_RATIO._replace(value=1)
    return Comparison(series, blocks, _differences(series), stepwise)


def _blocks(series: Sequence[Series], benchmarks: Sequence[str]) -> list[Block]:
    groups: dict[tuple[str, ...], dict[Series, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for s in series:
        for row in s.rows:
            groups[row.benchmark, row.variant, row.metric, row.library, row.unit][s].append(row)
    present = {name: place for place, name in enumerate(dict.fromkeys(key[0] for key in groups))}
    if unknown := [name for name in benchmarks if name not in present]:
        raise InputError(f"no figures of benchmark {unknown[0]!r}; there are {', '.join([*present][:30])}")
    keys = sorted((key for key in groups if not benchmarks or key[0] in benchmarks), key=lambda k: present[k[0]])
    return [block for key in keys for block in _line_up(groups[key])]


def _line_up(group: dict[Series, list[Any]]) -> list[Block]:
    """Rows meet at their own size where they can, and otherwise at the nearest. Unknown counts as large."""
    by_size: dict[int, list[Block]] = defaultdict(list)
    for s in sorted(group, key=lambda s: (-len(group[s]), not group[s][0].size)):
        # Rows with an exact match choose first.
        exact = {row: [b.about.method == row.method for b in by_size.get(row.size, [])[:FEW_SIZES]] for row in group[s]}
        for row in sorted(group[s], key=lambda row: (not any(exact[row]), not exact[row])):
            sizes = list(by_size) if len(by_size) <= FEW_SIZES else [row.size]
            free = [block for size in sizes for block in by_size[size][:FEW_SIZES] if s not in block.cells]
            block = min(free, key=lambda b: _distance(row, b.about), default=None)
            if block is None:
                by_size[row.size].append(block := Block(row))
            notes = [flag for flag in row.flags.split("; ") if flag]
            if row.status == UNVERIFIED:
                notes.append(f"unverified, from {row.origin}")
            elif row.status != "ok" and row.reason:
                notes.append(row.reason)
            if row.size not in (0, block.about.size):
                notes.append(f"measured at size {format_size(row.size)}")
            block.cells[s] = Cell(row, notes=notes)
    blocks = [block for size in sorted(by_size) for block in by_size[size]]
    for block in blocks:
        block.cells = dict(sorted(block.cells.items(), key=lambda item: item[0].number))
    return blocks


def _distance(row: Any, other: Any) -> tuple[float, bool]:
    return abs(math.log((row.size or 2**60) / (other.size or 2**60))), row.method != other.method


def _judge(cell: Cell, base: Any, sources: Sources) -> None:
    row = cell.row
    time = row.unit in TIME_UNITS
    if time and row.size and base.size and row.size != base.size:
        cell.notes.append("no ratio: times for different sizes")
        return
    if row.benchmark.startswith("leibniz") and row.origin != base.origin:
        cell.notes.append("no ratio: the sources may count a Leibniz term's operations differently")
        return
    top, bottom = (base, row) if time else (row, base)
    speed = ratio(estimate_of(top), estimate_of(bottom))
    unlike = _unlike(row, base, sources)
    real = differs(speed, row.method, row.resolution)
    if unlike or real is None:
        cell.verdict, cell.speed = "rough", NO_RATIO._replace(value=speed.value)
        cell.notes += unlike or ["no interval: a single measurement, so the difference may be noise"]
    else:
        cell.verdict, cell.speed = ("faster" if speed.value > 1 else "slower") if real else "same", speed
    if base.status == UNVERIFIED and row.status != UNVERIFIED:
        cell.notes.append("the baseline is unverified")


def _unlike(row: Any, base: Any, sources: Sources) -> list[str]:
    reasons = []
    if row.size != base.size:
        reasons.append("different size from the baseline" if row.size and base.size else "size unknown, and may differ")
    if row.method != base.method:
        reasons.append(f"different method: {row.method} against {base.method}")
    if row.origin == base.origin:
        if row.math != base.math:
            reasons.append(f"different math mode: {row.math or 'unknown'} against {base.math or 'unknown'}")
        # Each API has its own source, so two runs are compared on the APIs that they share.
        ours, theirs = (sources[r.run, r.benchmark, r.variant] for r in (row, base))
        if any(ours[api] != theirs[api] for api in ours.keys() & theirs.keys()):
            reasons.append("different kernel source")
    elif row.method == base.method:
        reasons.append(f"different origin: {row.origin} against {base.origin}")
    return reasons


def _differences(series: Sequence[Series]) -> dict[str, dict[str, list[int]]]:
    known = [s for s in series if s.facts]
    found: dict[str, dict[str, list[int]]] = {}
    for fact, values in differences([s.facts for s in known]).items():
        for s, value in zip(known, values, strict=True):
            found.setdefault(fact, {}).setdefault(value or "none", []).append(s.number)
    return found


def headline(blocks: Sequence[Block]) -> list[Block]:
    """The figures that most people come for: no sweeps, one FFT shape, and latency when busy."""
    shapes = [b for b in blocks if b.about.benchmark == "fft" and b.about.metric == "device"]
    shape = max(shapes, key=lambda b: len(b.cells)).about.variant if shapes else None

    def leads(row: Any) -> bool:
        if row.benchmark == "fft" and shapes:
            return bool(row.variant == shape and row.metric == "device")
        if row.benchmark == "latency":
            return not row.variant and row.metric in ("round_trip", "queued_to_start", "time")
        return math.isnan(row.x) and not row.benchmark.startswith("clpeak_")

    chosen = [block for block in blocks if leads(block.about)]
    return chosen if chosen and len(blocks) > FEW_BLOCKS else list(blocks)
