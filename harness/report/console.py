"""The terminal. Names, labels and logs come from files and drivers, so nothing in them is markup."""

import math
import re

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True)


def plain(text: object, style: str = "") -> Text:
    """Text without the control characters that a terminal would obey."""
    return Text(re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", str(text)), style=style)


def say(text: object = "", style: str = "") -> None:
    out.print(plain(text, style))


def number(value: float) -> str:
    """Three significant digits or more, and nothing for NaN."""
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:#.3g}"


def new_table(*headings: str) -> Table:
    """A heading that starts with '>' is aligned right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for heading in headings:
        justify = heading.startswith(">")
        table.add_column(plain(heading.removeprefix(">")), justify="right" if justify else "left", overflow="fold")
    return table
