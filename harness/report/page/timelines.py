"""Charts over time: a soak test, and a card's history over drivers."""

import math
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from harness.analysis.compare import Cell, compare, headline
from harness.analysis.history import lives
from harness.analysis.soak import timeline, verdict
from harness.analysis.subjects import Subject, grouped, tell_apart
from harness.errors import FAILED
from harness.report.page.chart import (
    INK,
    Chart,
    Footnotes,
    api,
    cells,
    colour,
    conditions,
    look,
    named,
    tick,
    unit_label,
)
from harness.report.page.text import short
from harness.runs.figure import OURS, Figure
from harness.runs.records import Soak
from harness.sizes import number

MOST_POINTS = 150
MOST_DRIVERS = 24
READINGS = {"temperature_c": "°C", "gbps": "GB/s", "gflops": "GFLOP/s", "errors": "errors"}


def spells_of(subject: Subject) -> pd.DataFrame | None:
    """Its soak test, if it is one."""
    if not subject.run or not any(s.card == subject.card.index for s in subject.run.all(Soak)):
        return None
    spells = timeline(subject.run)
    return spells[spells.card == subject.card.index]


def soaked(subject: Subject) -> list[Figure]:
    """A soak test has no figures. These say where it ran, and stand for it in links."""
    where: dict[str, Any] = {
        "run": subject.source,
        "card": subject.card.index,
        "device": subject.name,
        "started": subject.started,
    }
    return [Figure(**where, origin=OURS, backend=name, driver=s.driver) for name, s in subject.card.sides.items()]


def _from_zero(axes: Axes, top: float, label: str, whole: bool = False) -> None:
    axes.set(ylim=(-0.06 * top, 1.15 * top), ylabel=short(label, 30))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=whole))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: tick(value)))
    axes.grid(axis="y")


def _soak(subject: Subject, spells: pd.DataFrame) -> Chart:
    # A crash or a hang has no wrong result, and counts as one error.
    counted = spells.assign(errors=spells.wrong.clip(lower=spells.status.isin(FAILED).astype(int)))
    step = math.ceil(len(spells) / MOST_POINTS)
    merging = {"seconds": "max", "temperature_c": "max", "gbps": "median", "gflops": "median", "errors": "sum"}
    points = counted.groupby([counted.groupby("backend").cumcount() // step, "backend"]).agg(merging)
    points = points.reset_index("backend").sort_values("seconds")
    shown = [name for name in READINGS if points[name].notna().any()]
    unit, seconds = ("minutes", 60) if points.seconds.max() > 180 else ("seconds", 1)

    def draw(*panels: Axes) -> None:
        for axes, name in zip(panels, shown, strict=True):
            _from_zero(axes, max(points[name].max(), 1), READINGS[name], whole=name == "errors")
            axes.set_xlim(0, 1.02 * points.seconds.max() / seconds or 1)
            axes.tick_params(labelbottom=axes is panels[-1])
            if name == "temperature_c":
                axes.plot(points.seconds / seconds, points[name], color=INK)
                axes.set_ylim(points[name].min() - 5, points[name].max() + 5)
                continue
            for backend, own in points.groupby("backend"):
                axes.plot(own.seconds / seconds, own[name], **look(backend), markevery=1 + len(own) // 20, lw=1)
        panels[-1].set_xlabel(unit)

    table = [
        {"after": named(f"{row.seconds:.0f} s", api(row.backend))}
        | {READINGS[name]: str(row.errors) if name == "errors" else number(getattr(row, name)) for name in shown}
        for row in points.itertuples()
    ]
    notes = [f"A point merges {step} readings: top temperature, median speed, sum of errors."] if step > 1 else []
    heading = f"{subject.name}: soak test, {subject.when}"
    return Chart(heading, next(verdict(spells)), table, draw, soaked(subject), notes, [0.8] * len(shown))


def soak(subjects: Sequence[Subject]) -> Iterator[list[Chart]]:
    for subject in reversed(subjects):
        if (spells := spells_of(subject)) is not None:
            yield [_soak(subject, spells)]


def _history(name: str, lines: dict[str, list[Cell]]) -> Chart:
    """`lines` has each API's cells in order of time. A driver that was returned to gets a second place."""
    places: dict[tuple[str, int], str] = {}
    steps = []
    for line in lines.values():
        for place, cell in enumerate(line):
            visit = sum(earlier.figure.driver == cell.figure.driver for earlier in line[:place])
            places.setdefault((cell.figure.driver, visit), cell.figure.started)
            steps.append(((cell.figure.driver, visit), cell))
    order = sorted(places, key=places.__getitem__)[-MOST_DRIVERS:]
    shown = [(order.index(place), cell) for place, cell in steps if place in order]
    about, footnotes = shown[-1][1].figure, Footnotes()
    marks = [footnotes.mark(cell.notes) for _, cell in shown]

    def draw(axes: Axes) -> None:
        top = max(cell.figure.value for _, cell in shown if cell.figure.value > 0)
        _from_zero(axes, top, unit_label(about))
        for backend in lines:
            own = [(x, cell) for x, cell in shown if cell.figure.backend == backend]
            xs, rows = [x for x, _ in own], [cell.figure for _, cell in own]
            axes.plot(xs, [row.value for row in rows], **look(backend), linestyle="")
            axes.vlines(xs, [row.low for row in rows], [row.high for row in rows], color=colour(backend))
            for (x, before), (next_x, now) in pairwise(own):
                style = "-" if now.verdict in ("same", "faster", "slower") else ":"
                axes.plot([x, next_x], [before.figure.value, now.figure.value], style, color=colour(backend), lw=1.2)
        for (x, cell), mark in zip(shown, marks, strict=True):
            if mark:
                y, rise = (cell.figure.value, 0.05) if cell.figure.value > 0 else (0, 0.1)
                text = mark if cell.figure.value > 0 else cell.figure.status + mark
                axes.text(
                    x, y + top * (rise if cell.figure.backend == "cuda" else rise - 0.15), text, size=8, ha="center"
                )
        ticks = sorted(range(len(order))[:: -math.ceil(len(order) / 4)])
        axes.set_xticks(ticks, [short(order[x][0], 13) for x in ticks])
        axes.set(xlim=(-0.5, len(order) - 0.5), xlabel="driver, in order of time")

    table = [
        {"under": named(cell.figure.driver, api(cell.figure.backend))}
        | cells(cell.figure)
        | {"driver": "", "against the one before": cell.verdict.replace("baseline", ""), "notes": "; ".join(cell.notes)}
        for _, cell in steps
    ]
    notes = footnotes.lines
    if any(cell.verdict in ("rough", "noisy") for _, cell in shown):
        notes.append("A dotted step is too noisy to tell, or not like for like.")
    measured = [cell.figure for _, cell in shown if cell.figure.value > 0]
    heading, figures = f"{name}: {about.title}", [cell.figure for _, cell in shown]
    return Chart(heading, conditions(measured), table, draw if measured else None, figures, notes, [1.7])


def _steady(lines: dict[str, list[Cell]]) -> bool:
    every = [cell for line in lines.values() for cell in line]
    return not any(cell.verdict in ("slower", "faster") or cell.figure.status in FAILED for cell in every)


def history(subjects: Sequence[Subject]) -> Iterator[list[Chart]]:
    """Each card that went through several drivers, with the figures that changed first."""
    found = []
    for life in lives([s for s in subjects if s.started]):
        drivers = {(f.backend, f.driver) for s in life for f in s.figures}
        if len(drivers) > len(dict(drivers)):
            found.append(life)
    last = [life[-1] for life in found]
    details = [[s.host and f"host {s.host.lstrip('~')}", f"card {s.card.index}"] for s in last]
    for name, life in zip(tell_apart([s.card.name for s in last], details, ", "), found, strict=True):
        blocks = headline(compare(life, history=True).blocks)
        figures = [grouped(block.cells.values(), lambda cell: cell.figure.backend) for block in blocks]
        yield [_history(name, lines) for lines in sorted(figures, key=_steady) if max(map(len, lines.values())) > 1]
