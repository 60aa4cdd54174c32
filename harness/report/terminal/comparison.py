"""A comparison for the terminal, as Markdown, and as a wide table."""

import math
import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import pandas as pd
from rich.cells import cell_len

from harness.analysis.compare import Block, Cell, Comparison
from harness.analysis.series import Series
from harness.errors import InputError
from harness.importers.outputs import NAMING
from harness.report.console import Letters, out, say
from harness.report.markdown import escape, flat, table
from harness.runs.figure import Figure
from harness.sizes import number

MOST_CELLS = 2_000_000
HEADINGS = ["#", "card", "value", "speed", "interval", "peak", "per W", "notes"]
CARD_HEADINGS = ["#", "card", "driver", "from"]
LEFT = ("card", "notes", "driver", "from")


@dataclass
class Page:
    """What the terminal and Markdown both show, as plain text."""

    cards: list[list[str]]
    headings: list[str]
    tables: list[tuple[str, list[list[str]]]]
    lists: dict[str, list[tuple[str, str]]]
    closing: list[str]


def _page(comparison: Comparison, blocks: Sequence[Block]) -> Page:
    letters = Letters()
    titles = Counter(_title(block.about) for block in blocks)
    tables = []
    for block in blocks:
        title = _title(block.about)
        title += f", by {block.about.method}" if titles[title] > 1 else ""
        tables.append((title, [_line(s, cell, letters) for s, cell in block.cells.items()]))
    used = [i for i in range(len(HEADINGS)) if i < 3 or any(r[i] for _, rows in tables for r in rows)]
    changes = [
        (f"{fact}:", "; ".join(f"{value} (#{_ranges(numbers)})" for value, numbers in values.items()))
        for fact, values in comparison.differences().items()
    ]
    closing = []
    if HEADINGS.index("speed") in used:
        against = "the driver before" if comparison.stepwise else "the baseline"
        closing.append(f"Speed is against {against}: above 1x is faster, for times too.")
        closing.append('"noisy" is too noisy to tell. "~" marks a rough ratio, and its notes say why.')
    if hidden := len(comparison.blocks) - len(blocks):
        closing.append(f"Left out: {hidden} more, which --all or --benchmark NAME shows.")
    return Page(
        [_card(s) for s in comparison.series],
        [HEADINGS[i] for i in used],
        [(title, [[row[i] for i in used] for row in rows]) for title, rows in tables],
        {"What differs": changes, "Notes": [(f"{letter}:", note) for note, letter in letters.items()]},
        closing,
    )


def _named(series: Series) -> list[str]:
    return [str(series.number), series.name.removesuffix(f" #{series.number}")]


def _card(series: Series) -> list[str]:
    row = series.about
    details = [row.label, row.origin]
    if row.run != "reference":
        source = row.started[:16].replace("T", " ") or f"{row.origin}, {row.run}"
        details = [row.architecture, f"{series.runs} runs to {source[:10]}" if series.runs > 1 else source]
        details += [row.label] if series.runs == 1 and row.label not in series.name else []
    return [*_named(series), row.driver, ", ".join(filter(None, details))]


def _title(row: Figure) -> str:
    metric = "" if row.is_kernel else row.metric
    size = f"size {row.extent}" if row.size and not (row.point and row.variant) else ""
    return ", ".join(filter(None, [row.benchmark, row.variant, row.library, metric, size])) + f" ({row.unit})"


def _line(series: Series, cell: Cell, letters: Letters) -> list[str]:
    row, speed = cell.figure, cell.speed
    times = f"{number(speed.value)}x"
    return [
        *_named(series),
        number(row.value) or row.status,
        {"faster": times, "slower": times, "rough": f"~{times}"}.get(cell.verdict, cell.verdict),
        "" if math.isnan(speed.low) else f"{number(speed.low)}-{number(speed.high)}",
        "" if math.isnan(row.peak_share) else f"{row.peak_share:.0%}",
        number(row.per_watt),
        letters.of(cell.notes),
    ]


def _ranges(numbers: Sequence[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


class _Columns:
    """One set of widths for many tables. Rich's tables are too slow for the lines of hundreds of runs."""

    def __init__(self, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        self.left = [heading in LEFT for heading in headings]
        self.widths = [max(map(cell_len, set(column))) for column in zip(headings, *rows, strict=True)]
        self.widths = [min(width, out.width) for width in self.widths]
        while sum(self.widths) + 2 * (len(headings) - 1) > out.width:
            widest = max(range(len(headings)), key=lambda i: self.widths[i] * self.left[i])
            if self.widths[widest] <= 8:
                break
            self.widths[widest] -= 1

    def format(self, rows: Sequence[Sequence[str]]) -> str:
        return "\n".join(line for row in rows for line in self._lines(row))

    def _lines(self, row: Sequence[str]) -> Iterator[str]:
        cells = [
            [text] if cell_len(text) <= width else textwrap.wrap(text, width * len(text) // cell_len(text) or 1)
            for text, width in zip(map(flat, row), self.widths, strict=True)
        ]
        for depth in range(max(map(len, cells))):
            parts = []
            for cell, width, left in zip(cells, self.widths, self.left, strict=True):
                text = cell[depth] if depth < len(cell) else ""
                gap = " " * (width - cell_len(text))
                parts.append(text + gap if left else gap + text)
            yield "  ".join(parts).rstrip()


def print_comparison(comparison: Comparison, blocks: Sequence[Block]) -> None:
    page = _page(comparison, blocks)
    columns = _Columns(CARD_HEADINGS, page.cards)
    out.out(columns.format([CARD_HEADINGS]), style="dim")
    out.out(columns.format(page.cards))
    columns = _Columns(page.headings, [row for _, rows in page.tables for row in rows])
    lines = math.inf
    for title, rows in page.tables:
        say()
        if lines > 24:
            out.out(columns.format([page.headings]), style="dim")
            lines = 0
        say(flat(title), "bold")
        out.out(columns.format(rows))
        lines += len(rows) + 2
    for title, entries in page.lists.items():
        if entries:
            say(f"\n{title}", "bold")
            for entry in entries:
                out.out(textwrap.fill(flat(" ".join(entry)), out.width, subsequent_indent="   "))
    if page.closing:
        say("\n" + "\n".join(page.closing), "dim")


def markdown(comparison: Comparison, blocks: Sequence[Block]) -> str:
    page = _page(comparison, blocks)
    parts = [table(CARD_HEADINGS, page.cards, LEFT)]
    for title, rows in page.tables:
        parts += [f"#### {escape(title)}", table(page.headings, rows, LEFT)]
    for title, entries in page.lists.items():
        if entries:
            parts += [f"#### {title}", "\n".join(f"- {escape(' '.join(entry))}" for entry in entries)]
    return "\n\n".join(parts + [escape(line) for line in page.closing])


def wide_table(comparison: Comparison) -> pd.DataFrame:
    """A row for each figure and a column for each card and API, then each column's ratios and notes."""
    extras = ["speed", "low", "high", "verdict", "peak_share", "per_watt", "notes"]
    headings = [*NAMING, *(s.name for s in comparison.series)]
    headings += [f"{s.name}: {extra}" for s in comparison.series for extra in extras]
    if len(headings) * len(comparison.blocks) > MOST_CELLS:
        raise InputError(f"the CSV would pass the limit of {MOST_CELLS:,} cells: use --benchmark or --device")
    rows = []
    for block in comparison.blocks:
        values, details = [], []
        for s in comparison.series:
            if cell := block.cells.get(s):
                row = cell.figure
                verdict = row.status if math.isnan(row.value) else cell.verdict
                values.append(row.value)
                details += [*cell.speed, verdict, row.peak_share, row.per_watt, "; ".join(cell.notes)]
            else:
                values.append(math.nan)
                details += [math.nan] * len(extras)
        rows.append([*(getattr(block.about, name) for name in NAMING), *values, *details])
    return pd.DataFrame(rows, columns=headings)
