"""What a fleet's summary keeps of each host's run: little enough for a thousand of them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from harness.analysis.findings import title
from harness.analysis.gate import Judged, Thresholds, figures, judge
from harness.errors import FAILED
from harness.runs.records import DEVICE_TIMER, NAMES, TIME_UNITS, Measurement, Trial
from harness.runs.store import Run

MOST_VERDICTS = 3  # kept for each host


class Reading(NamedTuple):
    """A verified figure of one card. Those that agree in `model`, `api`, `driver` and `like` can be compared."""

    host: str
    card: int
    model: str
    api: str
    driver: str
    like: str
    figure: str
    unit: str
    value: float
    speed: float  # the logarithm; higher is faster, for times too
    spread: float
    rounds: int
    config: str
    threshold: float  # in percent
    busy: bool
    flags: str


@dataclass
class Host:
    name: str
    status: str = "ok"  # or failed, refused, lost, crashed, hung, damaged
    reason: str = ""
    readings: list[Reading] = field(default_factory=list)
    gate: int | None = None  # `check`'s exit code
    tally: Counter[str] = field(default_factory=Counter)
    verdicts: list[Judged] = field(default_factory=list)  # the worst


def place(judged: Judged) -> str:
    """Names a row of a check, alike on the host and in the client."""
    return repr((judged.card.index, *judged.before.slot))


def _readings(host: str, run: Run, thresholds: Thresholds) -> list[Reading]:
    cards, readings = {card.index: card for card in run.header.cards}, []
    for index, found in figures(run).items():
        card = cards[index]
        for figure in found:
            row, first = figure.row, figure.rounds[0]
            if row.status != "ok" or first.informative:
                continue
            # A figure by the host's clock is as much the CPU's as the card's.
            cpu = run.header.environment.get("cpu") if row.method != DEVICE_TIMER else ""
            build = card.ecc, card.sides[row.backend].compute_units, cpu
            like = repr((*figure.slot, row.size, row.method, row.math, row.source, row.unit, first.work, *build))
            speed = math.log(row.value) * (-1 if row.unit in TIME_UNITS else 1)
            where = host, index, card.name, NAMES[row.backend], row.driver, like, title(row), row.unit
            how = row.config, thresholds.of(card, figure), bool(card.busy), row.flags
            readings.append(Reading(*where, row.value, speed, row.spread, row.rounds, *how))
    return readings


def assess(
    name: str, run: Run, baseline: Run | None, thresholds: Thresholds, looks: int, retuned: Mapping[str, str]
) -> Host:
    host = Host(name, readings=_readings(name, run, thresholds))
    failures = [r for r in run.records if isinstance(r, Measurement | Trial) and r.status in FAILED]
    if failures:
        first, others = failures[0], len({r.benchmark for r in failures}) - 1
        host.status = "failed"
        host.reason = f"card {first.card}, {first.benchmark} on {NAMES[first.backend]}, {first.status}: {first.reason}"
        host.reason += f" (and {others} more benchmarks)" if others else ""
    elif not run.complete:
        host.status, host.reason = "damaged", "its run is cut short"
    if baseline:
        check = judge(baseline, run, thresholds, looks)
        host.gate, host.tally = check.exit_code, Counter(j.verdict for j in check.rows)
        host.verdicts = check.having("broken", "slower", "incomparable", "inconclusive")[:MOST_VERDICTS]
        for j in host.verdicts:
            j.retuned = retuned.get(place(j), "")
    return host


def readings_of(hosts: Sequence[Host]) -> pd.DataFrame:
    return pd.DataFrame([reading for host in hosts for reading in host.readings], columns=Reading._fields)


def exit_code(hosts: Sequence[Host], gated: bool) -> int:
    """As in `check`, a failure that the baseline has too is no regression, and only all incomparable is 2."""

    def code(host: Host) -> int:
        if host.gate is not None:
            return 3 if host.gate == 2 else host.gate
        return {"ok": 3 if gated else 0, "refused": 2}.get(host.status, 1)

    if all(host.gate == 2 for host in hosts):
        return 2
    return min(set(map(code, hosts)) - {0}, default=0)
