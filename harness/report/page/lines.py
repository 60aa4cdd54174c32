"""The frame of a chart with a line for each figure: text in columns, and beside it a scale."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.transforms import blended_transform_factory

from harness.report.page.chart import FAINT, INK, PALE
from harness.report.page.text import write

ROW = 0.165  # inches
BASELINE = 0.26  # rows, from the middle of a line


def scale(axes: Axes, height: float, ticks: Mapping[float, str], label: str) -> None:
    """Once the limits across are set. `height` is in rows. Matplotlib's own axes take ten times as long."""
    axes.set_axis_off()
    axes.set_ylim(height, 0)
    low, high = axes.get_xlim()
    strokes(axes, [(x, 0, x, height) for x in ticks], color=PALE, linewidth=0.8, zorder=0)
    strokes(axes, [(low, height, high, height)], color=FAINT, linewidth=1.6)
    for x, text in ticks.items():
        write(axes, x, height + 0.95, text, size=8.5, ha="center")
    write(axes, 0.5, height + 2, label, size=8.5, ha="center", transform=axes.get_yaxis_transform())


def column(axes: Axes, x: float, texts: Iterable[tuple[float, str]], **style: Any) -> None:
    """`x` is in inches from the picture's edge. Each text comes with the middle of its line."""
    where = blended_transform_factory(axes.figure.dpi_scale_trans, axes.transData)
    for y, text in texts:
        write(axes, x, y + BASELINE, text, transform=where, **{"size": 8.5} | style)


def strokes(axes: Axes, ends: Sequence[tuple[float, float, float, float]], **style: Any) -> None:
    """From (x, y, x, y), as one line with gaps."""
    if ends:
        xs = [x for a, _, b, _ in ends for x in (a, b, float("nan"))]
        ys = [y for _, a, _, b in ends for y in (a, b, float("nan"))]
        axes.plot(xs, ys, solid_capstyle="butt", **{"color": INK} | style)


def marks(axes: Axes, points: Sequence[tuple[float, float]], marker: str, **style: Any) -> None:
    if points:
        axes.plot(*zip(*points, strict=True), linestyle="", marker=marker, clip_on=False, **{"color": INK} | style)


def boxes(axes: Axes, spans: Sequence[tuple[float, float, float]], half: float = 0.4, **style: Any) -> None:
    """From (y, left, right). One collection draws many times faster than `barh`."""
    corners = [[(a, y - half), (b, y - half), (b, y + half), (a, y + half)] for y, a, b in spans]
    axes.add_collection(PolyCollection(corners, **{"linewidth": 0} | style), autolim=False)


def swatch(axes: Axes, label: str, colour: str, **style: Any) -> None:
    """A key in the legend."""
    axes.plot([], [], "s", color=colour, markersize=8, markeredgewidth=0, label=label, **style)
