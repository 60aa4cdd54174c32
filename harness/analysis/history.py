"""A card's runs in order of time, merged into one series for each driver that it went through."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from harness.analysis.series import Series
from harness.analysis.stats import estimate, interval
from harness.errors import FAILED

# With fewer runs than this, their scatter gives no useful interval, and the last run speaks for the driver.
ENOUGH_RUNS = 3


def lineage(series: Series) -> tuple[Any, ...]:
    about = series.about
    return about.device, about.card if about.started else 0, about.backend, about.origin


def by_driver(series: Sequence[Series]) -> list[Series]:
    lines = defaultdict(list)
    for s in series:
        if s.about.backend != "cpu":
            lines[lineage(s)].append(s)
    return [
        _merged(list(period))
        for line in lines.values()
        for _, period in groupby(sorted(line, key=lambda s: s.about.started), key=lambda s: s.about.driver)
    ]


def _merged(period: list[Series]) -> Series:
    figures = defaultdict(list)
    for row in (row for s in period for row in s.rows):
        figures[row.benchmark, row.variant, row.size, row.metric, row.method, row.library].append(row)
    return Series([_over_runs(rows) for rows in figures.values()], period[-1].facts, runs=len(period))


def _over_runs(rows: list[Any]) -> Any:
    """Rounds of one run share that day's luck, so here one run is one sample."""
    if failed := [row for row in rows if row.status in FAILED]:
        return failed[-1]._replace(reason=f"{len(failed)} of {len(rows)} runs: {failed[-1].reason}")
    good = [row for row in rows if row.status == "ok"]
    last = (good or rows)[-1]
    values = [row.value for row in good if (row.math, row.source) == (last.math, last.source)]
    if len(values) < ENOUGH_RUNS:
        return last
    middle = estimate(values)
    share = last.peak_share * middle.value / last.value
    return last._replace(**middle._asdict() | interval(middle)._asdict(), peak_share=share)
