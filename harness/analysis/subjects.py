"""What a page is about: each card in each run or file, under a short name."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from harness.analysis.breakeven import BreakEven, break_evens
from harness.analysis.inputs import Inputs
from harness.analysis.table import IDENTITY
from harness.runs.records import Card
from harness.runs.store import Run


@dataclass(eq=False)
class Subject:
    """Runs of one card share a name unless their driver, label, math mode or folder differs."""

    name: str
    details: list[str]  # what may tell it from its namesakes, the most telling first
    started: str
    rows: pd.DataFrame
    stored: tuple[Run, Card] | None = None

    # pandas takes milliseconds for each slice of a wide table, which adds up over many cards.
    @cached_property
    def figures(self) -> list[Any]:
        """The verified rows, as named tuples."""
        return [row for row in self.rows.itertuples() if row.status == "ok"]

    @cached_property
    def break_evens(self) -> list[BreakEven]:
        return break_evens(self.rows[self.rows.status == "ok"])

    @property
    def when(self) -> str:
        return self.started[:16].replace("T", " ")


def _stored(run: Run, card: Card, rows: pd.DataFrame) -> Subject:
    options = run.header.options
    drivers = "/".join(dict.fromkeys(side.driver for side in card.sides.values()))
    details = [options.label, "", f"driver {drivers}", f"{options.math} math", f"card {card.index}"]
    details += [run.path.resolve().parent.name]
    return Subject(card.name, details, run.header.started, rows[rows.card == card.index], (run, card))


def _foreign(rows: pd.DataFrame) -> Subject:
    row = next(rows.itertuples())
    name = f"{row.device} ({row.architecture})" if row.run == "reference" else row.device
    details = [row.label, row.origin, row.driver and f"driver {row.driver}", "", f"card {row.card}", row.run]
    return Subject(name, details, row.started, rows)


def subjects_of(inputs: Inputs) -> list[Subject]:
    """Stored runs in order of time, then the other files in the order given."""
    tables = {name: rows for name, rows in inputs.table.groupby("run", sort=False)}  # noqa: C416
    found = []
    for run in sorted(inputs.runs, key=lambda run: run.header.started):
        rows = tables.pop(run.header.id, inputs.table[:0])
        found += [_stored(run, card, rows) for card in run.header.cards]
    for rows in tables.values():
        # In a run's CSV the CPU's rows belong to the card that they were measured against.
        keys = ["card"] if rows.started.iloc[0] else ["card", "device", "driver", "origin", "label"]
        found += [_foreign(own) for _, own in rows.groupby(keys, sort=False)]
    for details in zip(*(s.details for s in found), strict=True):
        namesakes = defaultdict(set)
        for s, detail in zip(found, details, strict=True):
            namesakes[s.name].add(detail)
        for s, detail in zip(found, details, strict=True):
            if detail and len(namesakes[s.name]) > 1:
                s.name = f"{s.name}, {detail}"
    return found


def latest(subjects: Sequence[Subject]) -> pd.DataFrame:
    """One table with the latest of each figure under each name, which is in the column `subject`.

    A single round, which has no interval, does not displace an earlier figure that has one.
    """
    table = pd.concat([s.rows.assign(subject=s.name) for s in subjects], ignore_index=True)
    ranked = table.sort_values("rounds", key=lambda rounds: rounds != 1, kind="stable")
    return ranked.drop_duplicates(["subject", "backend", "unit", *IDENTITY], keep="last").sort_index()


def fullest(subjects: Sequence[Subject], benchmark: str) -> Iterator[tuple[Subject, list[Any]]]:
    """For each name, the verified rows of the latest run with the most of them. A curve never mixes runs."""
    best: dict[str, tuple[Subject, list[Any]]] = {}
    for s in subjects:
        rows = [row for row in s.figures if row.benchmark == benchmark]
        if len(rows) >= (len(best[s.name][1]) if s.name in best else 1):
            best[s.name] = s, rows
    yield from best.values()
