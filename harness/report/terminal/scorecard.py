"""What `compare` opens with, for the terminal and as Markdown."""

import textwrap

from harness.analysis.scorecard import Scorecard
from harness.report import scorecard as text
from harness.report.console import out, paragraph, say
from harness.report.markdown import escape, flat, table
from harness.report.scorecard import Table
from harness.report.terminal.columns import Columns

LEFT = ("card", "generation", "best of each generation")
MOST_GENERATIONS = 6  # side by side


def _print(shown: Table, style: str) -> None:
    top, units = zip(*(heading.partition("\n")[::2] for heading in shown.headings), strict=True)
    used = [place for place in range(len(top)) if any(row[place] for row in shown.rows)]
    top, units, *rows = (tuple(row[place] for place in used) for row in [top, units, *shown.rows])
    columns = Columns(top, [units, *rows], LEFT)
    out.out(columns.format([top, units] if any(units) else [top]), style="bold")
    out.out(columns.format(rows))
    if shown.notes:
        paragraph(flat(" ".join(shown.notes)), style)


def print_scorecard(card: Scorecard) -> None:
    _print(text.scores(card), "dim")
    for line in text.failures(card):
        paragraph(flat(line), "red")
    if leads := text.leads(card):
        say("\nLargest real differences", "bold")
        for lead in leads:
            say(textwrap.fill(flat(str(lead)), out.width, subsequent_indent="  "))
    headings, rows, notes = text.generations(card)
    for first in range(1, len(headings), MOST_GENERATIONS):
        top, *part = ([row[0], *row[first : first + MOST_GENERATIONS]] for row in [headings, *rows])
        say()
        _print(Table(top, part, [] if headings[first + MOST_GENERATIONS :] else notes), "")


def markdown(card: Scorecard) -> str:
    def whole(shown: Table) -> str:
        headings = [heading.replace("\n", ", ") for heading in shown.headings]
        return f"{table(headings, shown.rows, LEFT)}\n\n{escape(' '.join(shown.notes))}" if shown.rows else ""

    leads = "\n".join(f"- {escape(str(lead))}" for lead in text.leads(card))
    parts = [whole(text.scores(card)), *map(escape, text.failures(card))]
    parts += [leads and f"#### Largest real differences\n\n{leads}", whole(text.generations(card))]
    return "\n\n".join(filter(None, parts))
