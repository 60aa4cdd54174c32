"""The frame of a chart with a line for each figure: text in columns, and beside it a scale."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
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
    middle = (low * high) ** 0.5 if axes.get_xscale() == "log" else (low + high) / 2
    texts = [*((x, height + 0.95, text) for x, text in ticks.items()), (middle, height + 2, label)]
    write(axes, texts, size=8.5, ha="center")


def column(axes: Axes, x: float, texts: Iterable[tuple[float, str]], **style: Any) -> None:
    """`x` is in inches from the picture's edge. Each text comes with the middle of its line."""
    where = blended_transform_factory(axes.figure.dpi_scale_trans, axes.transData)
    write(axes, ((x, y + BASELINE, text) for y, text in texts), transform=where, **{"size": 8.5} | style)


def strokes(axes: Axes, ends: Sequence[tuple[float, float, float, float]], **style: Any) -> None:
    """From (x, y, x, y), as one line with gaps."""
    if ends:
        xs = [x for a, _, b, _ in ends for x in (a, b, float("nan"))]
        ys = [y for _, a, _, b in ends for y in (a, b, float("nan"))]
        style.setdefault("color", INK)
        axes.plot(xs, ys, solid_capstyle="butt", **style)


def marks(axes: Axes, points: Sequence[tuple[float, float]], marker: str, **style: Any) -> None:
    if points:
        style.setdefault("color", INK)
        axes.plot(*zip(*points, strict=True), linestyle="", marker=marker, clip_on=False, **style)


def boxes(axes: Axes, spans: Sequence[tuple[float, float, float]], half: float = 0.4, **style: Any) -> None:
    """From (y, left, right)."""
    shapes(axes, [[(a, y - half), (b, y - half), (b, y + half), (a, y + half)] for y, a, b in spans], **style)


def shapes(axes: Axes, outlines: Sequence[Any], **style: Any) -> None:
    """All of one length. One path draws many times faster than a collection."""
    if outlines:
        path = Path.make_compound_path_from_polys(np.array(outlines, dtype=float))
        axes.add_artist(PathPatch(path, **{"linewidth": 0} | style))


def swatch(axes: Axes, label: str, colour: str, **style: Any) -> None:
    """A key in the legend."""
    axes.plot([], [], "s", color=colour, markersize=8, markeredgewidth=0, label=label, **style)
