"""What every chart shares: colours, a frame that fits a phone, and the table behind it."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from harness.report.console import Letters
from harness.runs.figure import Figure
from harness.runs.records import NAMES
from harness.sizes import format_size, number

# Okabe and Ito's colours, which stay apart in each kind of colour blindness. Markers repeat the distinction,
# and CUDA's is larger so that it still shows where OpenCL's lies on it.
LOOKS = {"cuda": ("#0072b2", "o", 6), "opencl": ("#e69f00", "s", 3), "cpu": ("#777777", "^", 4)}
OTHER = ("#cc79a7", "D", 4)
INK, FAINT = "#1b1f24", "#57606a"
WIDTH, LINE = 4.4, 0.155  # inches
STYLE: Any = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,
    "text.color": INK,
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": FAINT,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e8eb",
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "lines.markersize": 4,
    "legend.fontsize": 8.5,
}


@dataclass
class Chart:
    """`draw` gets an Axes for each panel. Without it, there is only the table."""

    title: str
    subtitle: str
    table: list[dict[str, str]]
    draw: Callable[..., None] | None
    notes: list[str] = field(default_factory=list)
    panels: Sequence[float] = (2.3,)  # their heights in inches
    left: float = 0.85  # room for the vertical axis


class Footnotes(Letters):
    """The caveats of one chart. They are drawn into it, so that a saved image keeps them."""

    def mark(self, notes: Sequence[str]) -> str:
        return f" [{self.of(notes)}]" if notes else ""

    @property
    def lines(self) -> list[str]:
        return [f"[{letter}] {short(note, 130)}" for note, letter in self.items()]


def colour(backend: str) -> str:
    return LOOKS.get(backend, OTHER)[0]


def api(backend: str) -> str:
    return NAMES.get(backend, backend or "API unknown")


def look(backend: str) -> dict[str, Any]:
    style = zip(("color", "marker", "markersize"), LOOKS.get(backend, OTHER), strict=True)
    return dict(style, label=short(api(backend), 16))


def short(text: str, most: int = 56) -> str:
    """One line that XML can hold. The middle goes, as names differ at their ends."""
    text = "".join(c if c.isprintable() else "\ufffd" for c in " ".join(text.split()))
    return text if len(text) <= most else f"{text[: most // 2]}…{text[-(most // 2 - 1) :]}"


def conditions(rows: Sequence[Figure], sized: bool = True) -> str:
    """The size, method and math mode of these rows, and plainly so if they are not all alike."""
    facts = {
        "size {}": [format_size(row.size) for row in rows if row.size and sized],
        "{}": [row.method for row in rows],
        "{} math": [row.math for row in rows],
    }
    found = {form: list(dict.fromkeys(filter(None, values))) for form, values in facts.items()}
    return ", ".join(
        form.format(" and ".join(values)) + (" (not alike)" if len(values) > 1 else "")
        for form, values in found.items()
        if values
    )


def unit_label(row: Figure) -> str:
    return f"{row.unit}, lower is better" if row.is_time else row.unit


def cells(row: Figure) -> dict[str, str]:
    """For the table behind a chart."""
    return {
        "API": api(row.backend),
        "value": f"{number(row.value)} {row.unit}" if row.value > 0 else row.status,
        "95% interval": "" if math.isnan(row.low) else f"{number(row.low)} to {number(row.high)}",
        "of peak": "" if math.isnan(row.peak_share) else f"{row.peak_share:.0%}",
        "size": format_size(row.size) if row.size else "",
        "method": row.method,
        "math": row.math,
        "configuration": row.config,
        "notes": row.flags,
    }


def tick(value: float) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:g}"


def logarithmic(axis: Axis, low: float, high: float) -> None:
    """Plain numbers, and enough of them on an axis that spans little."""
    steps = (1,) if high > 300 * low else (1, 3) if high > 30 * low else (1, 2, 5)
    axis.set_major_locator(LogLocator(subs=steps, numticks=7 if len(steps) == 1 else 20))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: tick(value)))


def _wrapped(texts: Iterable[str], width: int) -> list[str]:
    return [line for text in texts for line in textwrap.wrap(short(text, 5 * width), width)]


def _columns(labels: Sequence[str]) -> int:
    """The most that a legend has room for. It fills one column after the other."""
    for count in range(len(labels), 1, -1):
        if sum(7 + max(column) for column in np.array_split(list(map(len, labels)), count)) <= 68:
            return count
    return 1


def _figure(chart: Chart) -> Canvas:
    """Laid out by arithmetic: Matplotlib's layout engines would draw each chart twice."""
    assert chart.draw
    title, subtitle = _wrapped([short(chart.title, 130)], 47), _wrapped([chart.subtitle], 66)
    notes = _wrapped(chart.notes, 70)
    figure = Canvas()
    # Offsets are in inches from the top, as the height depends on the legend, which depends on the drawing.
    panels: list[Axes] = [figure.add_axes((0, 0, 1, 1)) for _ in chart.panels]
    chart.draw(*panels)
    keys = {label: handle for axes in panels for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    columns = _columns(list(keys))
    heading = 0.08 + 0.19 * len(title)
    legend = heading + LINE * len(subtitle) + 0.04
    top = legend + 0.18 * math.ceil(len(keys) / columns) + 0.1
    bottom = top + sum(chart.panels) + 0.15 * (len(panels) - 1) + 0.5
    height = bottom + 0.135 * len(notes) + 0.06
    figure.set_size_inches(WIDTH, height)
    for axes, tall in zip(panels, chart.panels, strict=True):
        axes.set_position((chart.left / WIDTH, 1 - (top + tall) / height, 0.96 - chart.left / WIDTH, tall / height))
        top += tall + 0.15

    def write(lines: list[str], offset: float, step: float, **style: Any) -> None:
        for place, line in enumerate(lines, 1):
            figure.text(0.02, 1 - (offset + step * (place - 0.25)) / height, line, **style)

    write(title, 0.06, 0.19, size=10.5, weight="bold")
    write(subtitle, heading, LINE, size=8.5, color=FAINT)
    write(notes, bottom, 0.135, size=8, color=FAINT)
    if keys:
        spacing: Any = {"borderpad": 0, "borderaxespad": 0, "labelspacing": 0.35, "columnspacing": 1.2}
        where: Any = {"loc": "upper left", "bbox_to_anchor": (0.02, 1 - legend / height)}
        figure.legend(keys.values(), keys, ncols=columns, frameon=False, handletextpad=0.4, **where, **spacing)
    return figure


def render(chart: Chart, formats: Sequence[str]) -> dict[str, bytes]:
    """The chart in each format, "svg" or "png", whatever the user's matplotlibrc says."""
    images = {}
    with mpl.rc_context(), warnings.catch_warnings():
        mpl.rcdefaults()
        mpl.rcParams.update(STYLE)
        # The browser has fonts for the scripts that Matplotlib's lacks.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = _figure(chart)
        for kind in formats:
            figure.savefig(file := io.BytesIO(), format=kind, dpi=200, metadata={"Date": None})
            images[kind] = file.getvalue()
    return images
