"""A stored run as a tidy table, one figure a row. Every output starts from this table."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain
from statistics import median
from typing import Any

import pandas as pd

from harness.analysis.stats import Estimate, estimate, interval
from harness.errors import FAILED
from harness.runs.records import TIME_UNITS, Card, Declared, Measurement, Power, figure, format_config
from harness.runs.store import Run

# What a figure is. Two rows give a ratio only if they agree in all of these, and in `math`.
IDENTITY = ["benchmark", "variant", "size", "metric", "method", "library"]

TEXT, COUNT, NUMBER = "", 0, math.nan
COLUMNS: dict[str, Any] = {
    "device": TEXT,
    "backend": TEXT,
    "driver": TEXT,
    "benchmark": TEXT,
    "size": COUNT,
    "metric": TEXT,
    "method": TEXT,
    "value": NUMBER,
    "unit": TEXT,
    "status": TEXT,
    "variant": TEXT,
    "library": TEXT,
    "low": NUMBER,
    "high": NUMBER,
    "spread": NUMBER,
    "p99": NUMBER,
    "max": NUMBER,
    "rounds": COUNT,
    "samples": COUNT,
    "rejected": COUNT,
    "config": TEXT,
    "math": TEXT,
    "peak": NUMBER,
    "peak_share": NUMBER,
    "x": NUMBER,
    "error": NUMBER,
    "bound_us": NUMBER,
    "resolution": NUMBER,
    "clock_mhz": NUMBER,
    "memory_mhz": NUMBER,
    "temperature_c": NUMBER,
    "watts": NUMBER,
    "per_watt": NUMBER,
    "flags": TEXT,
    "reason": TEXT,
    "architecture": TEXT,
    "card": COUNT,
    "source": TEXT,
    "run": TEXT,
    "started": TEXT,
    "label": TEXT,
    "origin": TEXT,
}


def frame(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """Rows as a table with every column: absent text is empty, a count 0 and a number NaN."""
    filled = [COLUMNS | {name: value for name, value in row.items() if value is not None} for row in rows]
    return pd.DataFrame(filled, columns=list(COLUMNS))


def estimate_of(row: Any) -> Estimate:
    return Estimate(row.value, row.spread, row.rounds)


def rounds_of(run: Run) -> dict[tuple[Any, ...], list[Measurement]]:
    """A run's measurements by card, backend and IDENTITY."""
    groups = defaultdict(list)
    for m in run.all(Measurement):
        groups[m.card, m.backend, m.benchmark, m.variant, m.size, m.metric, m.method, m.library].append(m)
    return groups


def summarize(run: Run) -> pd.DataFrame:
    header = run.header
    cards = {card.index: card for card in header.cards}
    declared = {(d.benchmark, d.variant): d for d in run.all(Declared)}
    power = {(p.card, p.backend, p.benchmark, p.variant, p.size): p for p in run.all(Power)}
    common = {
        "run": header.id,
        "started": header.started,
        "label": header.options.label,
        "origin": "gpu-harness",
    }
    rows = []
    for key, rounds in rounds_of(run).items():
        first = rounds[0]
        card = cards[first.card]
        side = None if first.backend == "cpu" else card.sides[first.backend]
        about = declared.get((first.benchmark, first.variant)) or declared.get((first.benchmark, ""))
        row: dict[str, Any] = common | dict(zip(["card", "backend", *IDENTITY], key, strict=True))
        row |= {"unit": first.unit, "config": format_config(first.config), "math": first.math}
        row["device"] = card.name if side else header.environment.get("cpu", "CPU")
        if side:
            row |= {"driver": side.driver, "architecture": card.architecture}
        if side and about and not first.library:
            row |= {
                "source": about.hashes.get(side.backend),
                "x": about.x,
                "peak": card.peaks.get(about.peak),
            }
        row |= _outcome(rounds)
        if row["status"] == "ok":
            row["peak_share"] = row["value"] / row["peak"] if row.get("peak") else None
            row |= _telemetry(rounds) | {"flags": "; ".join(_flags(rounds, card, row["peak_share"]))}
            if drawn := power.get(key[:5]):
                row |= {"watts": drawn.watts, "per_watt": drawn.value / drawn.watts}
        rows.append(row)
    return frame(rows)


def _outcome(rounds: list[Measurement]) -> dict[str, Any]:
    """One failed round fails the figure: a result that is wrong now and then is wrong."""
    good = [m for m in rounds if m.status == "ok"]
    failed = [m for status in FAILED for m in rounds if m.status == status]
    row: dict[str, Any] = {"rejected": sum(m.rejected for m in rounds)}
    if failed or not good:
        worst = (failed or rounds)[0]
        return row | {"status": worst.status, "reason": worst.reason}
    first = good[0]
    middle = estimate([figure(median(m.samples), m.work, m.unit) for m in good])
    row |= middle._asdict() | interval(middle)._asdict()
    row |= {"status": "ok", "reason": first.reason, "samples": sum(len(m.samples) for m in good)}
    row["error"] = max((m.error for m in good if m.error is not None), default=None)
    row["bound_us"] = max((m.bound_us for m in good if m.bound_us is not None), default=None)
    row["resolution"] = row["bound_us"] and row["bound_us"] / 1e6 / median(first.samples)
    if first.unit in TIME_UNITS:
        samples = sorted(chain.from_iterable(m.samples for m in good))
        row["p99"] = figure(samples[math.ceil(0.99 * len(samples)) - 1], first.work, first.unit)
        row["max"] = figure(samples[-1], first.work, first.unit)
    return row


def _telemetry(rounds: list[Measurement]) -> dict[str, float]:
    readings = [m.sensors for m in rounds if m.sensors]
    return {
        name: median(values)
        for name in ("clock_mhz", "memory_mhz", "temperature_c")
        if (values := [value for r in readings if (value := getattr(r, name)) is not None])
    }


def _flags(rounds: list[Measurement], card: Card, share: float | None) -> list[str]:
    first = rounds[0]
    throttle = sorted({reason for m in rounds if m.sensors for reason in m.sensors.throttle})
    flags = {
        f"throttled ({', '.join(throttle)})": bool(throttle),
        "above peak": share is not None and share > 1,
        "fits in cache": 0 < first.footprint <= 2 * card.cache,
        "size reduced": first.wanted_size > first.size,
    }
    return [flag for flag, raised in flags.items() if raised]
