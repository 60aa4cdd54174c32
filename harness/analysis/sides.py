"""CUDA beside OpenCL, on one card in one run."""

from collections import defaultdict
from typing import Any, NamedTuple

import pandas as pd

from harness.analysis.stats import Interval, differs, ratio
from harness.analysis.table import IDENTITY, estimate_of

ALPHA = 0.01  # stricter than usual, since a run has some dozens of pairs


class Pair(NamedTuple):
    """Rows of the table that agree in IDENTITY, so in size and method too. Either may be absent."""

    cuda: Any
    opencl: Any

    @property
    def rows(self) -> list[Any]:
        return [row for row in self if row is not None]

    @property
    def ratio(self) -> Interval | None:
        """CUDA's figure over OpenCL's."""
        if [row.status for row in self.rows] != ["ok", "ok"]:
            return None
        return ratio(estimate_of(self.cuda), estimate_of(self.opencl), ALPHA)

    @property
    def differs(self) -> bool | None:
        return differs(self.ratio, self.cuda.method, self.cuda.resolution) if self.ratio else None


def pairs(table: pd.DataFrame) -> list[Pair]:
    """`table` has the rows of one card in one run."""
    found: dict[tuple[Any, ...], dict[str, Any]] = defaultdict(dict)
    for row in table[table.backend != "cpu"].itertuples():
        found[tuple(getattr(row, name) for name in IDENTITY)][row.backend] = row
    return [Pair(rows.get("cuda"), rows.get("opencl")) for rows in found.values()]
