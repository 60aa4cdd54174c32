"""Plain columns of text."""

import textwrap
from collections.abc import Container, Iterator, Sequence

from rich.cells import cell_len

from harness.report.console import out
from harness.report.markdown import flat


class Columns:
    """One set of widths for many tables. Rich's tables are too slow for the lines of hundreds of runs."""

    def __init__(self, headings: Sequence[str], rows: Sequence[Sequence[str]], left: Container[str]) -> None:
        self.left = [heading in left for heading in headings]
        self.widths = [max(map(cell_len, set(column))) for column in zip(headings, *rows, strict=True)]
        self.widths = [min(width, out.width) for width in self.widths]
        self.gap = "  " if sum(self.widths) + 2 * (len(headings) - 1) <= out.width else " "
        while sum(self.widths) + len(self.gap) * (len(headings) - 1) > out.width:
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
            yield self.gap.join(parts).rstrip()
