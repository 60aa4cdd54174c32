"""Tables as CSV that is safe to open in a spreadsheet."""

from pathlib import Path

import pandas as pd

from harness.files import save

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _inert(cell: object) -> object:
    if isinstance(cell, bool):  # a spreadsheet would translate True
        return int(cell)
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(FORMULA_STARTS) else cell


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """A cell or heading that begins like a formula gets a leading apostrophe."""
    safe = table.map(_inert).rename(columns=_inert)
    save(path, safe.to_csv(index=False, float_format="%.7g").encode())
