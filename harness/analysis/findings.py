"""What a run shows beyond its figures, in plain words."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from harness.errors import FAILED
from harness.runs.records import HOST_CLOCK, NAMES, Card, Measurement, Soak, Trial, format_config
from harness.runs.store import Run
from harness.sizes import format_size


def title(row: Any) -> str:
    """A row's short name, such as 'reduction 16M' or 'latency round_trip, after idle'."""
    if row.benchmark in ("latency", "transfer"):
        return ", ".join(filter(None, [f"{row.benchmark} {row.metric}", row.variant]))
    where = row.variant or (format_size(row.size) if row.size else "")
    detail = [row.library, row.metric] if row.benchmark in ("fft", "offload") else []
    return " ".join(filter(None, [row.benchmark, where, *detail]))


def failed(run: Run) -> bool:
    """Whether anything was wrong, crashed or hung, if only in one configuration."""
    return any(isinstance(r, Measurement | Trial | Soak) and r.status in FAILED for r in run.records)


def _listed(rows: list[Any]) -> str:
    """Which rows these are, briefly."""
    names = list(dict.fromkeys(map(title, rows)))
    if len(names) > 3:
        names = list(dict.fromkeys(row.benchmark for row in rows))
        names = [f"{len(rows)} figures of {', '.join(names)}"]
    return f"{', '.join(names)} on {' and '.join(dict.fromkeys(NAMES[row.backend] for row in rows))}"


def problems(run: Run, card: Card, table: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """The status and a sentence for each row without a figure, and for configurations that failed."""
    causes = defaultdict(list)
    for row in table[table.status != "ok"].itertuples():
        causes[row.status, row.reason].append(row)
    for (status, reason), rows in causes.items():
        yield status, f"{_listed(rows)}: {reason}"

    measured = {(row.backend, row.benchmark) for row in table[table.status.isin(FAILED)].itertuples()}
    trials = defaultdict(list)
    for t in run.all(Trial):
        if t.card == card.index and t.status in FAILED and (t.backend, t.benchmark) not in measured:
            trials[t.status, t.benchmark, t.backend].append(t)
    for (status, benchmark, backend), (first, *more) in trials.items():
        others = f" and {len(more)} more" if more else ""
        where = f"{benchmark} on {NAMES[backend]} with {format_config(first.config)}{others}"
        yield status, f"{where}, which could not win: {first.reason}"


def cautions(table: pd.DataFrame) -> Iterator[str]:
    """Flags on verified figures, and samples that were rejected."""
    flagged = defaultdict(list)
    for row in table[table.status == "ok"].itertuples():
        for flag in filter(None, row.flags.split("; ")):
            flagged[flag].append(row)
        if row.method == HOST_CLOCK and (row.metric in ("bandwidth", "throughput", "time", "device")):
            flagged["timed by the host's clock, as the device's timer is absent or wrong"].append(row)
    for flag, rows in flagged.items():
        yield f"{flag}: {_listed(rows)}"
    if rejecting := list(table[table.rejected > 0].itertuples()):
        yield f"impossible samples rejected ({sum(row.rejected for row in rejecting)}): {_listed(rejecting)}"


def observations(table: pd.DataFrame) -> Iterator[str]:
    """The DP:SP ratios, and a start delay that is longer than the kernel. `table` has one card of one run."""
    good = table[table.status == "ok"]
    figures = {(row.backend, row.benchmark, row.variant, row.metric): row for row in good.itertuples()}
    apis = list(dict.fromkeys(good.backend))
    for note, noted in good[good.reason != ""].groupby("reason", sort=False):
        yield f"{', '.join(dict.fromkeys(noted.benchmark))}: {note}"
    for name, single, double in (("Leibniz", "leibniz_sp", "leibniz_dp"), ("multiply-add", "fp32", "fp64")):
        found = {api: [figures.get((api, b, "", "throughput")) for b in (single, double)] for api in apis}
        if ratios := [f"1:{sp.value / dp.value:.1f} on {NAMES[api]}" for api, (sp, dp) in found.items() if sp and dp]:
            yield f"DP:SP in {name} is {', '.join(ratios)}"
    if len(calls := good[(good.benchmark == "offload") & (good.backend == "cpu")]):
        yield (
            f"offload: the CPU's times include its OpenCL driver's launch, up to {calls.value.min():.0f} us, "
            "so a plain loop is faster on small arrays"
        )
    for api in apis:
        delay, kernel = (figures.get((api, "latency", "fresh buffers", m)) for m in ("queued_to_start", "start_to_end"))
        if delay and kernel and delay.value > kernel.value:
            yield (
                f"{NAMES[api]}: on fresh buffers the kernel waits {delay.value:.1f} us to start, "
                f"longer than the {kernel.value:.1f} us that it runs"
            )
