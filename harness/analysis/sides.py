"""CUDA beside OpenCL, on one card in one run."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from harness.analysis.difference import Difference, difference
from harness.runs.figure import Figure


class Pair(NamedTuple):
    """One figure at one size by one method. Either side may be absent."""

    cuda: Figure | None
    opencl: Figure | None

    @property
    def figures(self) -> list[Figure]:
        return [figure for figure in self if figure]

    @property
    def first(self) -> Figure:
        return self.figures[0]

    @property
    def difference(self) -> Difference:
        """Of CUDA from OpenCL."""
        both = [figure for figure in self.figures if figure.ok]
        return difference(*both) if len(both) == 2 else Difference("")


def pairs(figures: Iterable[Figure]) -> list[Pair]:
    found: dict[object, dict[str, Figure]] = defaultdict(dict)
    for f in figures:
        if f.backend != "cpu":
            found[f.run, f.card, f.what, f.size, f.method][f.backend] = f
    return [
        Pair(sides.get("cuda"), sides.get("opencl")) for sides in found.values() if sides.keys() & {"cuda", "opencl"}
    ]
