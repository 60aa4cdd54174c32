"""The things that are compared: each card, as one API saw it in one run or file."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from harness.analysis.changes import environment
from harness.analysis.inputs import Inputs
from harness.errors import InputError
from harness.runs.records import NAMES


@dataclass(eq=False)
class Series:
    rows: list[Any]  # of the summary table, as named tuples
    facts: dict[str, str] = field(default_factory=dict)  # its environment, if it has a stored run
    number: int = 0
    name: str = ""
    runs: int = 1

    @property
    def about(self) -> Any:
        return self.rows[0]

    @property
    def api(self) -> str:
        backend: str = self.about.backend
        return NAMES.get(backend, backend)


def split(inputs: Inputs) -> list[Series]:
    groups = defaultdict(list)
    for row in inputs.table.astype(object).itertuples(index=False):
        groups[row.run, row.card, row.device, row.backend, row.driver, row.origin, row.label].append(row)
    facts = {(run.header.id, c.index): environment(run, c) for run in inputs.runs for c in run.header.cards}
    return [Series(rows, {} if key[3] == "cpu" else facts.get(key[:2], {})) for key, rows in groups.items()]


def _details(series: Series, by_driver: bool) -> list[str]:
    """What may tell a series from its namesakes, the most telling first."""
    row = series.about
    details = [row.label, row.origin, row.driver, row.started[:10] or row.run]
    return [*("" if by_driver or row.run == "reference" else text for text in details), f"#{series.number}"]


def christen(series: Sequence[Series], by_driver: bool = False) -> None:
    """Number the series, and give each the shortest name that tells it from the others."""
    for number, s in enumerate(series, 1):
        kind = f"({s.about.architecture})" if s.about.run == "reference" else s.api
        s.number, s.name = number, f"{s.about.device} {kind} {s.about.driver if by_driver else ''}".strip()
    for details in zip(*(_details(s, by_driver) for s in series), strict=True):
        namesakes = defaultdict(set)
        for s, detail in zip(series, details, strict=True):
            namesakes[s.name].add(detail)
        for s, detail in zip(series, details, strict=True):
            if len(namesakes[s.name]) > 1:
                s.name = f"{s.name} {detail}".strip()


def matching(series: Sequence[Series], text: str) -> list[Series]:
    """The series with this number or name, or else those whose description holds every word."""
    wanted = text.casefold().strip()
    if exact := [s for s in series if wanted in (str(s.number), s.name.casefold())]:
        return exact
    described = {
        s: " ".join([s.name, s.api, s.about.driver, s.about.label, s.about.architecture, s.about.origin])
        for s in series
    }
    # Whole words go first, so that "A10" is not taken for "A100".
    for pattern in (r"(?<!\w){}(?!\w)", "{}"):
        words = [re.compile(pattern.format(re.escape(word)), re.IGNORECASE) for word in text.split()]
        if found := [s for s in series if all(word.search(described[s]) for word in words)]:
            return found
    file = Path(wanted)
    if found := [s for s in series if s.about.run.casefold() in (wanted, file.name, file.stem)]:
        return found
    raise InputError(f"no card matches {text!r}; there are {listed(series)}")


def listed(series: Sequence[Series]) -> str:
    return ", ".join(f"{s.number} {s.name}" for s in series[:8]) + (", ..." if len(series) > 8 else "")
