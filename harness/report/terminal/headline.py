"""The main figures of one card, in as few lines as there is room for."""

import math

from rich.text import Text

from harness.analysis.breakeven import fastest
from harness.analysis.sides import Pair, pairs
from harness.analysis.subjects import grouped
from harness.errors import FAILED
from harness.report.console import plain
from harness.report.terminal.tables import figure_cell, print_table, ratio_cell, share_cell
from harness.runs.figure import Figure
from harness.runs.records import DRIVER, NAMES
from harness.sizes import number

DELAYS = ("round_trip", "call_to_start", "submit_to_start", "launch_interval")
FFT_LINES = 6


def _main_rates(figures: list[Figure]) -> list[Pair]:
    """Of each kernel its largest size, and any other with a gap. A sweep has no main figure, so it keeps them all."""
    rates = [f for f in figures if f.view == "rates" and not f.library and f.group != DRIVER]
    steady = [f for f in rates if f.noise != "unsteady" and f.status != "skipped"]
    found = []
    for own in grouped(pairs(steady), lambda pair: pair.first.what).values():
        largest = max(own, key=lambda pair: pair.first.size)
        found += [pair for pair in own if pair is largest or pair.difference.real or _failed(pair)]
    return found


def _failed(pair: Pair) -> bool:
    return any(f.status in FAILED for f in pair.figures)


def _weight(pair: Pair) -> tuple[bool, float, bool]:
    """What goes last when lines must go: failures, then the largest gaps, then the headline figures."""
    gap = abs(math.log(pair.difference.speed.value)) if pair.difference.real else 0
    return _failed(pair), gap, pair.first.headline


def _line(pair: Pair, figures: list[Figure]) -> list[Text]:
    f = pair.first
    name = f.title if f.is_kernel else ", ".join(filter(None, [f.metric.replace("_", " "), f.variant]))
    shares = share_cell(pair).plain.split("\n")[0]
    return [plain(f.sized(name, figures)), plain(f.unit), *map(figure_cell, pair), ratio_cell(pair), plain(shares)]


def _rivals(figures: list[Figure]) -> None:
    """For each size, the fastest on the device against the fastest on the CPU, as the caller sees them."""
    for benchmark, own in grouped((f for f in figures if f.view == "against_cpu"), lambda f: f.benchmark).items():
        cpu, resident, whole = (
            fastest(own, "call", True),
            fastest(own, "call", False),
            fastest(own, "end_to_end", False),
        )
        library = fastest((f for f in own if f.library), "device", False)
        kernels = fastest((f for f in own if not f.library), "device", False)
        lines = []
        for key in list(grouped(own, lambda f: (f.size, f.variant)))[-FFT_LINES:]:
            times = [found[key].value if key in found else math.nan for found in (library, kernels, resident, cpu)]
            gains = [times[-1] / found[key].value if key in found else math.nan for found in (resident, whole)]
            name = next(f.variant.removesuffix(" single") or f.extent for f in own if (f.size, f.variant) == key)
            lines.append(list(map(plain, [name, *map(number, times), *(number(gain) for gain in gains)])))
        libraries = " or ".join(dict.fromkeys(f.library or NAMES[f.backend] for f in library.values()))
        print_table([f"{benchmark}, us", f">{libraries}", ">kernels", ">best call", ">CPU", ">x CPU", ">+copy"], lines)


def show_headline(figures: list[Figure], fewer: int = 0) -> None:
    """`fewer` lines are left out of the kernels' table."""
    rates = _main_rates(figures)
    kept = sorted(rates, key=_weight, reverse=True)[: max(len(rates) - fewer, 3)]
    warm = grouped((f for f in figures if f.view in ("delays", "stamps") and not f.variant), lambda f: f.metric)
    delays = [
        Pair(*(next((f for f in own if f.backend == api), None) for api in ("cuda", "opencl")))
        for metric in DELAYS
        if (own := warm.get(metric))
    ]
    lines = [_line(pair, figures) for pair in rates if pair in kept]
    for pair in delays:
        lines.append(_line(pair, figures))
        lines[-1][4] = lines[-1][4] if len({f.method for f in pair.figures}) == 1 else plain("")
    if lines:
        print_table(["", "unit", ">CUDA", ">OpenCL", ">ratio", ">peak"], lines)
    _rivals(figures)
