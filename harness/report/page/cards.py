"""Charts with a line for each card and API: throughput, and latency."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import FuncFormatter, MaxNLocator

from harness.analysis.compare import Block, compare, headline
from harness.analysis.subjects import Subject, grouped
from harness.analysis.table import rounds_of
from harness.report.page.chart import (
    FAINT,
    INK,
    Chart,
    Footnotes,
    api,
    cells,
    colour,
    conditions,
    logarithmic,
    short,
    tick,
    unit_label,
)
from harness.runs.figure import UNVERIFIED, Figure
from harness.runs.records import in_unit
from harness.sizes import number

ROW = 0.175  # inches
STAGES = {"queued_to_submit": 0.25, "submit_to_start": 0.6, "start_to_end": 1.0}  # and their opacity
SPREAD = {"round_trip": "Launch to completion", "call_to_start": "Launch to first instruction"}


class Lines:
    """Each card's name, and under it a line for each of its rows. Names get the whole width."""

    def __init__(self, rows: Sequence[Figure], gap: float = 1) -> None:
        self.rows = rows
        self.names: list[tuple[float, str]] = []
        self.ys: list[float] = []
        y = 0.0
        for name, own in groupby(rows, lambda row: row.device):
            self.names.append((y + 0.8, name))
            y += 1
            for _ in own:
                self.ys.append(y + gap / 2)
                y += gap
            y += 0.25
        self.height = y

    def chart(self, heading: str, subtitle: str, table: list[dict[str, str]], draw: Any, notes: list[str]) -> Chart:
        def framed(axes: Axes) -> None:
            axes.set(ylim=(self.height, 0), yticks=[])
            axes.spines.left.set_visible(False)
            axes.grid(axis="x")
            for y, name in self.names:
                axes.text(0, y, short(name), transform=axes.get_yaxis_transform())
            for backend in dict.fromkeys(row.backend for row in self.rows):
                axes.plot([], [], "s", color=colour(backend), markersize=8, label=short(api(backend), 16))
            draw(axes)

        return Chart(heading, subtitle, table, framed, notes, [self.height * ROW], left=0.15)


def _by_card(rows: Sequence[Figure], subjects: Sequence[Subject]) -> list[Figure]:
    order = [subject.name for subject in subjects]
    return sorted(rows, key=lambda row: (order.index(row.device), row.backend))


def _boxes(axes: Axes, boxes: Sequence[tuple[float, float, float]], **style: Any) -> None:
    """From (y, left, right). One collection draws many times faster than `barh`."""
    corners = [[(a, y - 0.4), (b, y - 0.4), (b, y + 0.4), (a, y + 0.4)] for y, a, b in boxes]
    axes.add_collection(PolyCollection(corners, **style))


def _linear(axes: Axes, end: float, label: str) -> None:
    axes.set(xlim=(0, end), xlabel=label)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: tick(value)))


def _bars(block: Block, subjects: Sequence[Subject]) -> Chart:
    notes = {cell.figure: cell.notes for cell in block.cells.values()}
    rows, about = _by_card([*notes], subjects), block.about
    lines, footnotes = Lines(rows), Footnotes()
    labels = [(number(row.value) or row.status) + footnotes.mark(notes[row]) for row in rows]

    def draw(axes: Axes) -> None:
        placed = list(zip(lines.ys, rows, strict=True))
        # An interval from few rounds can be huge. It runs off the chart rather than squeeze the bars.
        tips = [np.nanmax([row.value, np.minimum(row.high, 1.3 * row.value), 0]) for row in rows]
        end = np.nanmax([*tips, *(row.peak for row in rows)])
        room = 1 - min(0.6, 0.02 * max(map(len, labels)) + 0.02)
        _linear(axes, end / room or 1, unit_label(about))
        for status, style in (("ok", {}), (UNVERIFIED, {"hatch": "////", "edgecolor": "white", "linewidth": 0})):
            if chosen := [(y, row) for y, row in placed if row.status == status]:
                colours = [colour(row.backend) for _, row in chosen]
                _boxes(axes, [(y, 0, row.value) for y, row in chosen], facecolors=colours, **style)
        if any(row.status == UNVERIFIED for row in rows):
            axes.fill([], [], facecolor=FAINT, edgecolor="white", hatch="////", label="unverified")
        if spans := [(y, row.low, min(row.high, 1.3 * row.value)) for y, row in placed if row.low > 0]:
            axes.hlines(*zip(*spans, strict=True), color=INK, linewidth=1.2, label="95% interval")
        if cut := [(1.3 * row.value, y) for y, row in placed if row.high > 1.3 * row.value]:
            axes.plot(*zip(*cut, strict=True), ">", color=INK)
        if peaks := [(row.peak, y) for y, row in placed if row.peak > 0]:
            axes.plot(*zip(*peaks, strict=True), "|", color=INK, markersize=12, markeredgewidth=1.5, label="peak")
        for (y, row), tip, label in zip(placed, tips, labels, strict=True):
            crowded = tip < row.peak < tip + (0.02 * len(label) + 0.02) * end / room
            axes.text((row.peak if crowded else tip) + 0.02 * end, y + 0.27, label, size=8.5)

    table = [{"card": row.device} | cells(row) | {"notes": "; ".join(notes[row])} for row in rows]
    base = next((cell.figure for cell in block.cells.values() if cell.verdict == "baseline"), None)
    caveats = footnotes.lines
    if base and any("baseline" in note or "against" in note for note in caveats):
        caveats.append(f"The baseline is {base.device} on {api(base.backend)}.")
    return lines.chart(about.title, conditions([about]), table, draw, caveats)


def bars(subjects: Sequence[Subject]) -> Iterator[tuple[Figure, Chart]]:
    """Each main figure that no other chart shows. `subjects` are from `latest`."""
    for block in headline(compare(subjects).blocks) if any(s.figures for s in subjects) else []:
        elsewhere = block.about.view != "rates" or not math.isnan(block.about.x)
        if not block.about.is_answer and any(
            cell.figure.value > 0 and not (elsewhere and s.subject.run) for s, cell in block.cells.items()
        ):
            yield block.about, _bars(block, subjects)


def _distribution(rows: list[Figure], taken: list[list[float]]) -> Chart:
    about, lines = rows[0], Lines(rows, gap=1.3)

    def draw(axes: Axes) -> None:
        low, high = min(map(min, taken)) / 1.3, max(map(max, taken)) * 1.1
        end = high * max(high / low, 3) ** 0.2
        edges = np.geomspace(low, high, 70)
        shapes = []
        for y, row, values in zip(lines.ys, rows, taken, strict=True):
            counts = np.histogram(values, edges)[0]
            half = np.repeat(0.58 * np.sqrt(counts / counts.max()), 2)
            xs = np.repeat(edges, 2)[1:-1]
            shapes.append(np.column_stack([[*xs, *xs[::-1]], [*(y - half), *(y + half[::-1])]]))
            axes.text(1, y + 0.27, number(row.value), size=8.5, ha="right", transform=axes.get_yaxis_transform())
        axes.add_collection(PolyCollection(shapes, facecolors=[colour(row.backend) for row in rows], linewidth=0))
        axes.plot([row.value for row in rows], lines.ys, "o", color=INK, markerfacecolor="white", label="median")
        axes.plot([row.p99 for row in rows], lines.ys, "x", color=INK, label="99th pct.")
        axes.set(xscale="log", xlim=(low, end), xlabel=f"{about.unit}, log scale")
        logarithmic(axes.xaxis, low, end)

    table = [
        {"card": row.device} | cells(row) | {"p99": number(row.p99), "max": number(row.max), "n": str(row.samples)}
        for row in rows
    ]
    heading = ", ".join(filter(None, [SPREAD[about.metric], about.variant]))
    return lines.chart(heading, f"{conditions(rows)}; every sample of every round", table, draw, [])


def _timeline(stages: list[list[Figure]]) -> Chart:
    """`stages` has the three rows of each card and API."""
    rows = [own[0] for own in stages]
    lines = Lines(rows)
    ends = np.cumsum([[0, *(row.value for row in own)] for own in stages], axis=1)

    def draw(axes: Axes) -> None:
        _linear(axes, ends.max() * 1.18, "us since the launch was queued")
        for place, (metric, alpha) in enumerate(STAGES.items()):
            boxes = list(zip(lines.ys, ends[:, place], ends[:, place + 1], strict=True))
            _boxes(axes, boxes, facecolors=[colour(row.backend) for row in rows], alpha=alpha, edgecolor="white")
            axes.plot([], [], "s", color=INK, alpha=alpha, markersize=8, mew=0, label=metric.replace("_", " "))
        for y, end in zip(lines.ys, ends[:, -1], strict=True):
            axes.text(end + 0.02 * ends.max(), y + 0.27, number(end), size=8.5)

    table = [{"card": row.device, "stage": row.metric} | cells(row) for own in stages for row in own]
    heading = ", ".join(filter(None, ["Launch timeline", rows[0].variant]))
    note = "Each driver puts its stamps elsewhere, so the APIs do not compare."
    return lines.chart(heading, f"{conditions(rows)}; medians", table, draw, [note])


def latency(subjects: Sequence[Subject]) -> Iterator[Chart]:
    """`subjects` are from `latest`."""
    good = _by_card([f for s in subjects for f in s.verified if f.view in ("delays", "stamps")], subjects)
    runs = {s.source: s.run for s in subjects if s.run and any(f.metric in SPREAD for f in s.figures)}
    samples = {
        (f.run, f.card, f.slot): [in_unit(t, m.work, m.unit) for m in rounds if m.status == "ok" for t in m.samples]
        for run in runs.values()
        for f, rounds in rounds_of(run).items()
        if f.metric in SPREAD
    }
    for rows in grouped((f for f in good if f.metric in SPREAD and f.run in runs), lambda f: f.what).values():
        yield _distribution(rows, [samples[f.run, f.card, f.slot] for f in rows])
    for rows in grouped((f for f in good if f.metric in STAGES), lambda f: f.variant).values():
        found = ({f.metric: f for f in own} for own in grouped(rows, lambda f: (f.device, f.backend, f.run)).values())
        if whole := [[own[metric] for metric in STAGES] for own in found if len(own) == len(STAGES)]:
            yield _timeline(whole)
