"""A comparison for the terminal and as Markdown: a table for each figure."""

import math
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from harness.analysis.compare import Block, Cell, Comparison, titles
from harness.analysis.series import Series
from harness.report.console import Letters, out, say
from harness.report.markdown import escape, flat, table
from harness.report.terminal.columns import Columns
from harness.sizes import number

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
    tables = [
        (title, [_line(s, cell, letters) for s, cell in block.cells.items()])
        for block, title in zip(blocks, titles(blocks), strict=True)
    ]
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
        details = [
            row.architecture,
            f"{series.runs} runs to {row.started[:10] or row.run}" if series.runs > 1 else source,
        ]
        details += [row.label] if series.runs == 1 and row.label not in series.name else []
    return [*_named(series), series.driver, ", ".join(filter(None, details))]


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


def print_comparison(comparison: Comparison, blocks: Sequence[Block]) -> None:
    page = _page(comparison, blocks)
    columns = Columns(CARD_HEADINGS, page.cards, LEFT)
    out.out(columns.format([CARD_HEADINGS]), style="dim")
    out.out(columns.format(page.cards))
    columns = Columns(page.headings, [row for _, rows in page.tables for row in rows], LEFT)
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
